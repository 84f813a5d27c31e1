//! Icons, drawn as strokes in the colour of the text.

use yew::html::IntoEventCallback;
use yew::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Icon {
    Close,
    Down,
    Filter,
    Fold,
    Help,
    Hide,
    Moon,
    Pin,
    Plot,
    Right,
    Search,
    Sun,
    Up,
    Upload,
}

impl Icon {
    pub fn view(self) -> Html {
        html! { <svg class="icon" viewBox="0 0 16 16" aria-hidden="true"><path d={self.path()} /></svg> }
    }

    /// A button that shows only this icon. `label` is its tooltip, and what a screen reader says.
    pub fn button(self, label: &str, onclick: impl IntoEventCallback<MouseEvent>) -> Html {
        let label = AttrValue::from(label.to_owned());
        html! {
            <button class="icon-button" title={&label} aria-label={&label} onclick={onclick.into_event_callback()}>
                { self.view() }
            </button>
        }
    }

    fn path(self) -> &'static str {
        match self {
            Self::Close => "M4.5 4.5l7 7m0-7l-7 7",
            Self::Down => "M4.5 6.5L8 10l3.5-3.5",
            Self::Filter => "M2.5 4.5h11M4.5 8h7M6.5 11.5h3",
            Self::Fold => "M5 3l3 3 3-3M5 13l3-3 3 3",
            Self::Help => {
                "M8 14.5a6.5 6.5 0 100-13 6.5 6.5 0 000 13zM6.2 6.3a1.85 1.85 0 113 1.4C8.5 8.2 8 8.4 8 9.2M8 11.4v.1"
            }
            Self::Hide => "M1.5 8S4 4 8 4s6.5 4 6.5 4-2.5 4-6.5 4-6.5-4-6.5-4zM3 13.5l10-11",
            Self::Moon => "M13.5 9.5a5.8 5.8 0 11-7-7 5 5 0 007 7z",
            Self::Pin => "M5.5 2.5h5M6.2 2.5v4L4.5 9.5h7L9.8 6.5v-4M8 9.5V14",
            Self::Plot => "M2 12.5h3v-5h3v3h3v-7h3",
            Self::Right => "M6.5 4.5L10 8l-3.5 3.5",
            Self::Search => "M7 11.5a4.5 4.5 0 100-9 4.5 4.5 0 000 9zM10.3 10.3l3.2 3.2",
            Self::Sun => {
                "M8 10.8a2.8 2.8 0 100-5.6 2.8 2.8 0 000 5.6zM8 1.5v1m0 11v1M1.5 8h1m11 0h1M3.4 3.4l.7.7m7.8 7.8l.7.7m0-9.2l-.7.7m-7.8 7.8l-.7.7"
            }
            Self::Up => "M4.5 9.5L8 6l3.5 3.5",
            Self::Upload => "M8 10.5v-8M5 5.5l3-3 3 3M2.5 10v3.5h11V10",
        }
    }
}
