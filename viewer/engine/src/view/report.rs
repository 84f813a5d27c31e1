//! Any report, laid out.

use ringscope_analysis::report::{self, Request};
use ringscope_analysis::table::Layout;
use ringscope_model::Model;
use serde::{Deserialize, Serialize};

use super::Query;
use super::scope::Scope;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetReport {
    /// Of one of [`report::REPORTS`].
    pub name: String,
    pub scope: Scope,
}

impl Query for GetReport {
    /// The layout, or why there is none.
    type Answer = Result<Layout, String>;

    fn answer(&self, model: &Model) -> Self::Answer {
        let kind = report::find(&self.name).ok_or("there is no such report")?;
        let request = Request { filter: self.scope.filter(model), ..Request::default() };
        let report = (kind.run)(model, &request).map_err(|error| error.to_string())?;
        Ok(report.layout(model, &request))
    }
}
