//! A recording as the Compare panel needs it.

use ringscope_analysis::diff::Digest;
use ringscope_model::Model;
use serde::{Deserialize, Serialize};

use super::Query;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetDigest;

impl Query for GetDigest {
    type Answer = Digest;

    fn answer(&self, model: &Model) -> Digest {
        Digest::new(model)
    }
}
