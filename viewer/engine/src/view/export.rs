//! The recording, or the selection, as a file to download.

use std::io::{self, Write};

use ringscope_analysis::profile::{Selection, Weight, default_weight, weigh};
use ringscope_export as export;
use ringscope_model::Model;
use serde::{Deserialize, Serialize};

use super::Scope;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExportFormat {
    Rscope,
    Chrome,
    Folded,
    Pprof,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Export {
    pub format: ExportFormat,
    pub scope: Scope,
}

impl Export {
    pub fn write(&self, model: &Model, out: &mut dyn Write) -> io::Result<()> {
        let profile = |weight| {
            let profile = weigh(model, &Selection::new(self.scope.filter(model), weight));
            let none = || io::Error::other("There are no sampled stacks to export here.");
            Some(profile).filter(|it| !it.stacks.is_empty()).ok_or_else(none)
        };
        // A timeline keeps all its tracks: the others explain the selected ones.
        let time = Scope { range: self.scope.range, tracks: Vec::new() }.filter(model);
        match self.format {
            ExportFormat::Rscope => export::write_rscope(model, &time, out),
            ExportFormat::Chrome => export::write_chrome(model, &time, out),
            ExportFormat::Folded => {
                export::write_folded(model, &profile(default_weight(model, None))?, out)
            }
            ExportFormat::Pprof => {
                let profile = profile(Weight::OnCpu)?;
                export::write_pprof(model, &profile, Weight::OnCpu, time.window(model), out)
            }
        }
    }
}
