//! `report summary`, for the page.

use serde::{Deserialize, Serialize};

use super::Query;
use crate::model::Model;
use crate::report::{self, Filter, SummaryReport};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetSummary;

impl Query for GetSummary {
    type Answer = SummaryReport;

    fn answer(&self, model: &Model) -> SummaryReport {
        report::summary(model, &Filter::default())
    }
}
