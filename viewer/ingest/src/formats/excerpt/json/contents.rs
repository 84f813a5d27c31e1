//! The lines of a JSON excerpt's `contents`. These types are the released format: never change them.

use ringscope_protocol::excerpt::{
    Departure, DetailColumns, FieldKind, RowContents, RowKind, SavedCpuRun, SavedField,
    SavedSample, SavedSpan, SavedState, SavedWaitEvidence, StateKind, WaitEvidenceKind,
};
use ringscope_protocol::table;
use ringscope_protocol::varint::zigzag_from_signed;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JsonContent {
    Unknown,
    Run {
        thread: u32,
        priority: Option<i16>,
    },
    State(JsonState),
    Span {
        label: u32,
        details: Option<JsonDetails>,
        is_unclosed: bool,
    },
    Sample {
        stack: u32,
        weight: u64,
    },
    /// The bits of an `f64`.
    Number(u64),
    #[serde(rename = "clue")]
    WaitEvidence(JsonWaitEvidence),
    Event {
        thread: Option<u32>,
        details: JsonDetails,
    },
}

#[derive(Deserialize)]
pub enum JsonState {
    Running { cpu: u32, priority: Option<i16>, left: Option<JsonLeft> },
    Waiting { cpu: Option<u32>, reason: JsonWaitReason, is_whole: bool },
    Sleeping,
    Uninterruptible,
    Unknown,
}

#[derive(Deserialize)]
pub enum JsonLeft {
    Voluntarily,
    Preempted,
}

#[derive(Deserialize)]
pub enum JsonWaitReason {
    Preempted,
    Woken(Option<JsonWaker>),
}

#[derive(Deserialize)]
pub enum JsonWaker {
    Thread(u32),
    Interrupt { label: u32, cpu: u32 },
}

#[derive(Deserialize)]
pub enum JsonWaitEvidence {
    Migrated { from: u32, to: u32 },
    Io { device: Option<u32> },
    WakeupSent,
}

#[derive(Deserialize)]
pub struct JsonDetails {
    label: u32,
    cpu: Option<u32>,
    fields: Vec<(String, JsonField)>,
}

#[derive(Deserialize)]
enum JsonField {
    Signed(i64),
    Unsigned(u64),
    /// `null` was written for a number that is not finite.
    Float(Option<f64>),
    Address(u64),
    Named(i64, String),
    Text(String),
    List(Vec<JsonField>),
}

impl JsonContent {
    /// Returns the list that it went into, and its place there. Unknown time is in none, at place 0.
    pub fn add_to(self, contents: &mut RowContents) -> (Option<RowKind>, usize) {
        let (kind, place) = match self {
            Self::Unknown => return (None, 0),
            Self::Run { thread, priority } => {
                let saved = table!(SavedCpuRun { thread, priority });
                (RowKind::CpuRuns, push(&mut contents.cpu_runs, saved))
            }
            Self::State(state) => (RowKind::States, push(&mut contents.states, state.into())),
            Self::Span { label, details, is_unclosed } => {
                let details = details.map(|details| details.add_to(&mut contents.span_details));
                let saved = table!(SavedSpan { label, details, is_unclosed });
                (RowKind::Spans, push(&mut contents.spans, saved))
            }
            Self::Sample { stack, weight } => {
                (RowKind::Samples, push(&mut contents.samples, SavedSample { stack, weight }))
            }
            Self::Number(bits) => {
                (RowKind::Numbers, push(&mut contents.numbers, f64::from_bits(bits)))
            }
            Self::WaitEvidence(evidence) => {
                (RowKind::WaitEvidence, push(&mut contents.wait_evidence, evidence.into()))
            }
            Self::Event { thread, details } => {
                details.add_to(&mut contents.event_details);
                let thread = thread.map_or(0, |thread| thread.wrapping_add(1));
                (RowKind::Events, push(&mut contents.event_threads, thread))
            }
        };
        (Some(kind), place)
    }
}

fn push<T>(list: &mut Vec<T>, item: T) -> usize {
    list.push(item);
    list.len()
}

impl From<JsonState> for SavedState {
    fn from(json: JsonState) -> Self {
        match json {
            JsonState::Running { cpu, priority, left } => {
                let departure = match left {
                    None => Departure::NotSeen,
                    Some(JsonLeft::Voluntarily) => Departure::Voluntarily,
                    Some(JsonLeft::Preempted) => Departure::Preempted,
                };
                table!(SavedState { kind: StateKind::Running, cpu: Some(cpu), priority, departure })
            }
            JsonState::Waiting { cpu, reason, is_whole } => {
                let mut saved = table!(SavedState { kind: StateKind::Woken, cpu, is_whole });
                match reason {
                    JsonWaitReason::Preempted => saved.kind = StateKind::Preempted,
                    JsonWaitReason::Woken(None) => {}
                    JsonWaitReason::Woken(Some(JsonWaker::Thread(thread))) => {
                        saved.waker_thread = Some(thread);
                    }
                    JsonWaitReason::Woken(Some(JsonWaker::Interrupt { label, cpu })) => {
                        (saved.waker_interrupt, saved.waker_cpu) = (Some(label), cpu);
                    }
                }
                saved
            }
            JsonState::Sleeping => table!(SavedState { kind: StateKind::Sleeping }),
            JsonState::Uninterruptible => table!(SavedState { kind: StateKind::Uninterruptible }),
            JsonState::Unknown => table!(SavedState { kind: StateKind::Unknown }),
        }
    }
}

impl From<JsonWaitEvidence> for SavedWaitEvidence {
    fn from(json: JsonWaitEvidence) -> Self {
        match json {
            JsonWaitEvidence::Migrated { from: from_cpu, to: to_cpu } => {
                table!(SavedWaitEvidence { kind: WaitEvidenceKind::Migrated, from_cpu, to_cpu })
            }
            JsonWaitEvidence::Io { device } => {
                table!(SavedWaitEvidence { kind: WaitEvidenceKind::Io, device })
            }
            JsonWaitEvidence::WakeupSent => {
                table!(SavedWaitEvidence { kind: WaitEvidenceKind::WakeupSent })
            }
        }
    }
}

impl JsonDetails {
    fn add_to(self, columns: &mut DetailColumns) -> u32 {
        self.fields.iter().for_each(|(name, value)| value.add_to(name, columns));
        columns.push(self.label, self.cpu, self.fields.len())
    }
}

impl JsonField {
    fn add_to(&self, name: &str, columns: &mut DetailColumns) {
        let (kind, number, text) = match self {
            Self::Signed(number) => (FieldKind::Signed, zigzag_from_signed(*number), ""),
            Self::Unsigned(number) => (FieldKind::Unsigned, *number, ""),
            Self::Float(number) => (FieldKind::Float, number.unwrap_or(f64::NAN).to_bits(), ""),
            Self::Address(address) => (FieldKind::Address, *address, ""),
            Self::Named(number, text) => (FieldKind::Named, zigzag_from_signed(*number), &text[..]),
            Self::Text(text) => (FieldKind::Text, 0, &text[..]),
            Self::List(items) => (FieldKind::List, items.len() as u64, ""),
        };
        columns.push_field(SavedField { name, kind, number, text });
        if let Self::List(items) = self {
            items.iter().for_each(|item| item.add_to("", columns));
        }
    }
}
