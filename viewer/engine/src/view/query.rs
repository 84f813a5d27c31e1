//! What every question of the page is.

use ringscope_model::Model;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A question with its kind of answer. Ids in it may come from a URL, and so be of no recording.
pub trait Query: Clone + PartialEq + Serialize + DeserializeOwned + 'static {
    type Answer: Serialize + DeserializeOwned + 'static;

    /// The worker does nothing else meanwhile, so this should take a few frames at most.
    fn answer(&self, model: &Model) -> Self::Answer;

    fn name() -> &'static str {
        std::any::type_name::<Self>()
    }
}
