//! A decoded timeline that stands alone. `schema/excerpt.fbs` documents the fields.

pub use crate::generated::excerpt_generated::{
    CpuCountT as CpuCount, Departure, DetailColumnsT as DetailColumns, EarlierNameT as EarlierName,
    ExcerptT as Excerpt, FieldKind, NamedCountT as NamedCount, OwnerKind,
    RowColumnsT as RowColumns, RowContentsT as RowContents, RowKind, SavedCodeKind,
    SavedCommandLineT as SavedCommandLine, SavedCostT as SavedCost, SavedCounterT as SavedCounter,
    SavedCpuPlaceT as SavedCpuPlace, SavedCpuRunT as SavedCpuRun, SavedCpuT as SavedCpu,
    SavedDiagnosticKind, SavedDiagnosticT as SavedDiagnostic,
    SavedEventSettingsT as SavedEventSettings, SavedFlowT as SavedFlow, SavedFrameT as SavedFrame,
    SavedGapReason, SavedGapT as SavedGap, SavedHostT as SavedHost, SavedLabelKind,
    SavedLabelT as SavedLabel, SavedLaneT as SavedLane, SavedMeasure,
    SavedProcessT as SavedProcess, SavedRangeT as SavedRange, SavedSampleT as SavedSample,
    SavedShareT as SavedShare, SavedSourceT as SavedSource, SavedSpanT as SavedSpan,
    SavedStackT as SavedStack, SavedStateT as SavedState, SavedThreadT as SavedThread,
    SavedThrottlingT as SavedThrottling, SavedTimerT as SavedTimer, SavedTrackKind,
    SavedTrackT as SavedTrack, SavedUnit, SavedWaitEvidenceT as SavedWaitEvidence,
    SavedWaitT as SavedWait, StateKind, WaitEvidenceKind,
};
pub use crate::generated::json_excerpt_generated::{
    JsonExcerptRunT as JsonExcerptRun, JsonExcerptT as JsonExcerpt,
};
use crate::generated::{excerpt_generated, json_excerpt_generated};
use crate::payload::impl_payload;
use crate::varint;

impl_payload!(Excerpt, excerpt_generated::Excerpt<'_>, EXCERPT);
impl_payload!(JsonExcerpt, json_excerpt_generated::JsonExcerpt<'_>, JSON_EXCERPT);

/// A table, written like a struct. Fields that are left out have their defaults.
#[macro_export]
macro_rules! table {
    ($table:ident { $($field:ident $(: $value:expr)?),* $(,)? }) => {{
        let mut table = $table::default();
        $(table.$field = $crate::table!(@value $field $($value)?);)*
        table
    }};
    (@value $field:ident) => { $field };
    (@value $field:ident $value:expr) => { $value };
}

/// One field of [`DetailColumns`], or one item of a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SavedField<'a> {
    pub name: &'a str,
    pub kind: FieldKind,
    pub number: u64,
    pub text: &'a str,
}

impl DetailColumns {
    /// Adds an entry, which has the next `field_count` fields. Returns its index.
    pub fn push(&mut self, label: u32, cpu: Option<u32>, field_count: usize) -> u32 {
        self.labels.push(label);
        self.cpus.push(cpu.map_or(0, |cpu| cpu.wrapping_add(1)));
        self.field_counts.push(field_count as u32);
        self.labels.len() as u32 - 1
    }

    pub fn push_field(&mut self, field: SavedField<'_>) {
        self.field_kinds.push(field.kind);
        varint::put(&mut self.field_numbers, field.number);
        for text in [field.name, field.text] {
            varint::put(&mut self.text_lengths, text.len() as u64);
            self.text.push_str(text);
        }
    }

    /// The label, the CPU's number and the count of fields of each entry.
    pub fn entries(&self) -> impl Iterator<Item = (u32, Option<u32>, u32)> {
        let columns = self.labels.iter().zip(&self.cpus).zip(&self.field_counts);
        columns.map(|((&label, cpu), &count)| (label, cpu.checked_sub(1), count))
    }

    /// Those of all entries, as far as the columns agree.
    pub fn fields(&self) -> impl Iterator<Item = SavedField<'_>> {
        let (mut numbers, mut lengths) = (&self.field_numbers[..], &self.text_lengths[..]);
        let mut rest = &self.text[..];
        let fields = self.field_kinds.iter().map_while(move |&kind| {
            let mut take_text = || {
                let text;
                (text, rest) =
                    rest.split_at_checked(varint::take(&mut lengths)?.try_into().ok()?)?;
                Some(text)
            };
            let (name, text) = (take_text()?, take_text()?);
            Some(SavedField { name, kind, number: varint::take(&mut numbers)?, text })
        });
        fields.fuse()
    }

    pub fn len_bytes(&self) -> usize {
        let field_bytes =
            self.field_kinds.len() + self.field_numbers.len() + self.text_lengths.len();
        3 * size_of_val(&self.labels[..]) + field_bytes + self.text.len()
    }
}
