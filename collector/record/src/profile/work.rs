//! What is sent to the namer.

use ringscope_protocol::profile::{SampledEvent, StackSample};
use ringscope_stacks::{Ending, Place};

use crate::entry::Cut;
use crate::waits::Evidence;

pub enum Work {
    Events(Vec<SampledEvent>),
    Unwound {
        samples: Vec<UnwoundSample>,
        waits: Vec<UnwoundWait>,
        lost_waits: u64,
    },
    /// No sample of the target that is still to come from a perf ring is older.
    Watermark(u64),
    Cut(Cut),
    Finish,
}

pub struct Stack {
    /// Innermost first.
    pub places: Vec<Place>,
    pub ending: Ending,
}

pub struct UnwoundSample {
    /// All but its stack.
    pub row: StackSample,
    pub stack: Stack,
}

pub struct UnwoundWait {
    /// Without its raw stacks.
    pub wait: Evidence,
    pub stack: Option<Stack>,
    pub waker_stack: Option<Stack>,
}

impl UnwoundWait {
    pub fn stacks(&self) -> impl Iterator<Item = &Stack> {
        self.stack.iter().chain(&self.waker_stack)
    }
}

impl Work {
    /// About the memory that it takes.
    pub fn len_bytes(&self) -> usize {
        let Self::Unwound { samples, waits, lost_waits } = self else { return 0 };
        let stacks =
            samples.iter().map(|it| &it.stack).chain(waits.iter().flat_map(|it| it.stacks()));
        let places: usize = stacks.map(|stack| stack.places.capacity()).sum();
        size_of_val(&samples[..])
            + size_of_val(&waits[..])
            + places * size_of::<Place>()
            + usize::from(*lost_waits > 0)
    }
}
