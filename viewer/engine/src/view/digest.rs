//! A recording as the Compare panel needs it.

use serde::{Deserialize, Serialize};

use super::Query;
use crate::diff::Digest;
use crate::model::Model;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetDigest;

impl Query for GetDigest {
    type Answer = Digest;

    fn answer(&self, model: &Model) -> Digest {
        Digest::new(model)
    }
}
