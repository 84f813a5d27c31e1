//! What the user asks of a report.

use ringscope_model::Model;

use crate::filter::Filter;
use crate::late;
use crate::profile::{Selection, Weight, default_weight};

/// Each report reads the parts that concern it. The default is all of the recording.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub filter: Filter,
    pub late: late::Options,
    pub samples: SampleChoice,
    pub profile: ProfileParts,
    /// A terminal leaves out the rows of a profile with a smaller share.
    pub percent_limit: Option<f64>,
}

/// Which samples count, and for how much.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SampleChoice {
    pub event: Option<String>,
    pub weight: Option<Weight>,
}

/// What a profile gives beside the functions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ProfileParts {
    pub tree: bool,
    /// The tree's roots are the functions that ran.
    pub inverted: bool,
    pub lines: bool,
    /// The functions are ordered by their own weight.
    pub by_self: bool,
}

/// The recording lacks what was asked for.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RequestError {
    #[error("this report is about one thread; name it, as with --thread NAME or --thread TID")]
    NoThreadNamed,
    #[error("no thread {0} lived in that part of the recording; `report sched` lists the threads")]
    NoSuchThread(String),
    #[error("the recording has no stacks for time off the CPU; record with --off-cpu")]
    NoOffCpuStacks,
    #[error("`{wanted}` was not sampled; the recording has [{}]", sampled.join(", "))]
    EventNotSampled { wanted: String, sampled: Vec<String> },
}

impl SampleChoice {
    pub fn selection(
        &self,
        model: &Model,
        filter: &Filter,
        default: Weight,
    ) -> Result<Selection, RequestError> {
        let events = model.samples.events();
        let weight = self.weight.unwrap_or(default);
        if matches!(weight, Weight::OffCpu | Weight::Wall)
            && !events.values().any(|event| event.measure.is_off_cpu())
        {
            return Err(RequestError::NoOffCpuStacks);
        }
        let mut selection = Selection::new(filter.clone(), weight);
        if let Some(wanted) = &self.event {
            let found = events.iter().find(|(_, event)| model.strings[event.name] == **wanted);
            let Some((id, event)) = found else {
                let sampled = events.values().map(|it| model.strings[it.name].to_owned()).collect();
                return Err(RequestError::EventNotSampled { wanted: wanted.clone(), sampled });
            };
            selection.event = Some(id);
            if event.measure.is_off_cpu() && self.weight.is_none() {
                selection.weight = Weight::OffCpu;
            }
        }
        if self.weight.is_none() && selection.weight == Weight::Samples {
            selection.weight = default_weight(model, selection.event);
        }
        Ok(selection)
    }
}
