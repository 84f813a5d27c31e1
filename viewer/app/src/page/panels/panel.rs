//! What the drawer knows of a panel.

use yew::prelude::*;

use crate::page::store::State;

pub struct Panel {
    /// Names it in [`State::panel`]. Its element has the class `ID-panel`.
    pub id: &'static str,
    pub title: &'static str,
    /// Whether it has a tab. This runs for each frame, so it should only look at flags.
    pub offered: fn(&State) -> bool,
    /// Whether it describes the selected range. If not, dragging a range brings up the totals.
    pub follows_range: bool,
    pub view: fn() -> Html,
}

impl PartialEq for Panel {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}
