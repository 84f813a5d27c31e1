//! Spans that the recorder pairs itself. `schema/spans.fbs` documents the fields.

use crate::generated::spans_generated as wire;
use crate::payload::impl_payload;
use crate::varint::{self, signed_from_zigzag, zigzag_from_signed};

pub use wire::{
    SpanFieldT as SpanField, SpanSiteT as SpanSite, SpanTrackT as SpanTrack, SpansT as Spans,
};

impl_payload!(Spans, wire::Spans<'_>, SPANS);

/// The fields of a system call's site.
pub const RESOURCE_FIELD: &str = "resource";
pub const ERROR_FIELD: &str = "error";
/// The `result_name` of a call that moves data.
pub const BYTES_FIELD: &str = "bytes";

/// One value of each column of a [`Spans`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SpanRow {
    pub track: u32,
    pub site: u32,
    pub depth: u32,
    pub is_unclosed: bool,
    pub start_ns: u64,
    pub end_ns: u64,
    pub result: i64,
}

impl Spans {
    /// `previous_end_ns` is that of the row before, or `start_ns`.
    pub fn push(&mut self, row: &SpanRow, previous_end_ns: u64) {
        let pause_ns = row.start_ns.wrapping_sub(previous_end_ns) as i64;
        varint::put(&mut self.track_indexes, row.track.into());
        varint::put(&mut self.site_indexes, row.site.into());
        varint::put(&mut self.depths, u64::from(row.depth) << 1 | u64::from(row.is_unclosed));
        varint::put(&mut self.pauses_ns, zigzag_from_signed(pause_ns));
        varint::put(&mut self.lengths_ns, row.end_ns.saturating_sub(row.start_ns));
        varint::put(&mut self.results, zigzag_from_signed(row.result));
    }

    /// Ends with the shortest column.
    pub fn rows(&self) -> impl Iterator<Item = SpanRow> {
        let mut columns = [
            &self.track_indexes,
            &self.site_indexes,
            &self.depths,
            &self.pauses_ns,
            &self.lengths_ns,
            &self.results,
        ]
        .map(Vec::as_slice);
        let mut end_ns = self.start_ns;
        std::iter::from_fn(move || {
            let [track, site, depth, pause, len_ns, result] = columns.each_mut().map(varint::take);
            let start_ns = end_ns.wrapping_add_signed(signed_from_zigzag(pause?));
            end_ns = start_ns.saturating_add(len_ns?);
            Some(SpanRow {
                track: track?.try_into().ok()?,
                site: site?.try_into().ok()?,
                depth: (depth? >> 1).try_into().ok()?,
                is_unclosed: depth? & 1 != 0,
                start_ns,
                end_ns,
                result: signed_from_zigzag(result?),
            })
        })
    }
}
