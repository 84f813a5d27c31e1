//! `report summary`, for the page.

use ringscope_analysis::report::{self, Filter, SummaryReport};
use ringscope_model::Model;
use serde::{Deserialize, Serialize};

use super::Query;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetSummary;

impl Query for GetSummary {
    type Answer = SummaryReport;

    fn answer(&self, model: &Model) -> SummaryReport {
        report::summary(model, &Filter::default())
    }
}
