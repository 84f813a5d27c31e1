//! What the user chose in a panel, and what has to outlast a look at another one.

use std::any::Any;
use std::collections::HashMap;

use ringscope_analysis::diff::Digest;
use ringscope_analysis::profile::{Transform, Weight};
use ringscope_engine::view::{FirstView, Scope};
use ringscope_model::{FunctionId, LabelId, SampledEventId};

use super::shared::Shared;

/// What `use_kept` has been given, by its keys.
pub type Choices = HashMap<String, Box<dyn Any>>;

/// What can be exported, as it was when the dialog opened.
pub struct ExportOffer {
    /// Each with its title, the narrowest first.
    pub parts: Vec<(String, Scope)>,
    pub first_view: FirstView,
}

#[derive(Clone, Default, PartialEq)]
pub struct ProfileSettings {
    pub view: ProfileView,
    pub inverted: bool,
    /// `None` until the user chooses one.
    pub weight: Option<Weight>,
    pub event: Option<SampledEventId>,
    pub region: Option<LabelId>,
    pub transforms: Vec<Transform>,
    pub picked: Option<FunctionId>,
    /// The file and the line, if the function was picked by one of its lines.
    pub picked_line: Option<(String, u32)>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum ProfileView {
    #[default]
    Flame,
    Tree,
    Functions,
    Lines,
    Source,
}

#[derive(Clone, PartialEq)]
pub struct Baseline {
    pub name: String,
    /// `None` while it is read.
    pub digest: Option<Result<Shared<Digest>, String>>,
}
