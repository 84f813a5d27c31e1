//! The recording, or the selection, as a file to download.

use std::io::{self, Write};

use ringscope_analysis::profile::{Selection, Weight, default_weight, weigh};
use ringscope_analysis::report::Filter;
use ringscope_export::{self as export, FirstView, Redaction, RedactionRules, ViewerFiles};
use ringscope_model::Model;
use serde::{Deserialize, Serialize};

use super::Scope;
use crate::handover;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExportFormat {
    Html,
    Rscope,
    Chrome,
    Folded,
    Pprof,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Export {
    pub format: ExportFormat,
    pub scope: Scope,
    pub redaction: Option<RedactionRules>,
    /// For HTML.
    pub first_view: FirstView,
}

impl Export {
    /// Returns what a redaction has kept, in lines.
    pub fn write(
        &self,
        model: &Model,
        viewer: &ViewerFiles<'_>,
        out: &mut dyn Write,
    ) -> io::Result<Vec<String>> {
        let filter = match self.format {
            // A selected thread stands for its samples, whichever of its tracks was selected.
            ExportFormat::Folded | ExportFormat::Pprof => {
                let filter = self.scope.filter(model);
                if filter.thread_ids.is_empty() {
                    filter
                } else {
                    Filter { tracks: Vec::new(), ..filter }
                }
            }
            _ => handover::filter_of(model, self.scope.range, &self.scope.tracks),
        };
        let mut redaction = self.redaction.as_ref().map(|rules| Redaction::new(model, rules));
        match (self.format, redaction.as_mut()) {
            (ExportFormat::Html, redaction) => {
                export::write_html(
                    model,
                    &filter,
                    redaction,
                    (viewer, self.first_view.clone()),
                    out,
                )?;
            }
            (ExportFormat::Rscope, redaction) => {
                export::write_excerpt(model, &filter, redaction, out)?
            }
            (_, Some(redaction)) => {
                let (copy, filter) =
                    handover::redacted(model, &filter, redaction, Model::default())?;
                self.convert(&copy, &filter, out)?;
            }
            (_, None) => self.convert(model, &filter, out)?,
        }
        Ok(redaction.map(|redaction| redaction.kept().lines()).unwrap_or_default())
    }

    fn convert(&self, model: &Model, filter: &Filter, out: &mut dyn Write) -> io::Result<()> {
        let profile = |weight| {
            let profile = weigh(model, &Selection::new(filter.clone(), weight));
            let none = || io::Error::other("There are no sampled stacks to export here.");
            Some(profile).filter(|it| !it.stacks.is_empty()).ok_or_else(none)
        };
        match self.format {
            ExportFormat::Folded => {
                export::write_folded(model, &profile(default_weight(model, None))?, out)
            }
            ExportFormat::Pprof => {
                let profile = profile(Weight::OnCpu)?;
                export::write_pprof(model, &profile, Weight::OnCpu, filter.window(model), out)
            }
            _ => export::write_chrome(model, filter, out),
        }
    }
}
