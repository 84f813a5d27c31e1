//! Weights with fractions, to the whole numbers that the model keeps. All those of a file are
//! multiplied by one power of ten, so that none is rounded and their shares stay.

use ringscope_model::{DiagnosticKind, Model, format};

use crate::import::file::ImportedFile;

const MAX_FACTOR: f64 = 1e12;
/// Leaves room in the sums of the analyses.
const MAX_SCALED_SUM: f64 = 1e18;

pub(crate) struct WeightScale {
    /// The least that makes every weight so far whole.
    needed_factor: f64,
    pub sum: f64,
}

impl Default for WeightScale {
    fn default() -> Self {
        Self { needed_factor: 1.0, sum: 0.0 }
    }
}

pub(crate) fn parse(text: &str) -> Option<f64> {
    text.parse().ok().filter(|weight| (0.0..1e19).contains(weight))
}

impl WeightScale {
    pub fn include(&mut self, weight: f64) {
        let is_whole = |scaled: f64| (scaled - scaled.round()).abs() <= scaled * 1e-14;
        while self.needed_factor < MAX_FACTOR && !is_whole(weight * self.needed_factor) {
            self.needed_factor *= 10.0;
        }
        self.sum += weight;
    }

    /// What to multiply each weight by. Unless that is 1, a diagnostic says so.
    pub fn factor(&self, model: &mut Model, file: &mut ImportedFile) -> f64 {
        let mut factor = self.needed_factor;
        while factor > 1.0 && self.sum * factor > MAX_SCALED_SUM {
            factor /= 10.0;
        }
        let message =
            format!("the weights have fractions, so all are shown × {}", format::number(factor));
        file.note(model, DiagnosticKind::Limited, (factor > 1.0).into(), &message);
        factor
    }
}

/// Profiles of different factors do not count the same thing, so the factor is in the event's name.
pub(crate) fn event_name(name: &str, factor: f64) -> String {
    if factor > 1.0 { format!("{name} × {}", format::number(factor)) } else { name.to_owned() }
}
