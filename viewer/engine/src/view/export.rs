//! The recording, or the selection, as a file to download.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::{Query, Scope};
use crate::export;
use crate::model::Model;
use crate::profile::{Selection, Weight, weigh};

/// The file is copied a few times on its way to the page, which has 4 GiB at most.
const MAX_FILE_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExportFormat {
    Rscope,
    Chrome,
    Folded,
    Pprof,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetExport {
    pub format: ExportFormat,
    pub scope: Scope,
}

impl Query for GetExport {
    /// The file, or why there is none.
    type Answer = Result<Vec<u8>, String>;

    fn answer(&self, model: &Model) -> Self::Answer {
        let mut file = BoundedFile(Vec::new());
        self.write(model, &mut file).map(|()| file.0).map_err(|error| error.to_string())
    }
}

impl GetExport {
    fn write(&self, model: &Model, out: &mut dyn Write) -> io::Result<()> {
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
            ExportFormat::Folded => export::write_folded(model, &profile(Weight::Samples)?, out),
            ExportFormat::Pprof => {
                let profile = profile(Weight::OnCpu)?;
                export::write_pprof(model, &profile, Weight::OnCpu, time.window(model), out)
            }
        }
    }
}

struct BoundedFile(Vec<u8>);

impl Write for BoundedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_FILE_BYTES {
            return Err(io::Error::other(format!(
                "The file would be over {} MiB. Select a shorter range, or use `ringscope export`.",
                MAX_FILE_BYTES >> 20
            )));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
