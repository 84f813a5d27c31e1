//! Excerpts: the frames of `export --format rscope`, to a model that may hold other files too.
//!
//! Every id is looked up, and none is trusted. What is of a newer version, or refers to something
//! that is missing, is counted and skipped.

mod contents;
mod definitions;
mod ids;
mod json;
mod rows;
mod tables;

use ids::ExcerptIds;
use json::Migration;
use ringscope_model::DiagnosticKind;
use ringscope_protocol::excerpt::Excerpt;
use ringscope_protocol::frame::{Frame, FrameError, FrameKind};
use rows::RowReader;

use crate::formats::rscope::{FrameContext, FrameReader, note_broken};

#[derive(Default)]
pub(crate) struct ExcerptReader {
    migration: Migration,
    ids: ExcerptIds,
    rows: RowReader,
}

impl FrameReader for ExcerptReader {
    fn reads(&self, kind: FrameKind) -> bool {
        matches!(kind, FrameKind::EXCERPT | FrameKind::JSON_EXCERPT)
    }

    fn read(
        &mut self,
        frame: &Frame<'_>,
        context: &mut FrameContext<'_>,
    ) -> Result<(), FrameError> {
        let (mut excerpt, mut skipped): (Excerpt, u64) = match frame.header.kind {
            FrameKind::JSON_EXCERPT => self.migration.migrate(context.decode(frame)?),
            _ => (context.decode(frame)?, 0),
        };
        let (model, source) = (&mut *context.model, context.source);
        self.ids.origin = context.clock.time(excerpt.origin_ns);
        skipped += definitions::define_all(&mut excerpt, &mut self.ids, source, model);
        skipped += self.rows.read(&excerpt, &self.ids, model);
        if skipped > 0 {
            let message =
                "items of an exported recording are of a newer version, or lack what they refer to";
            note_broken(model, source, DiagnosticKind::Undecodable, skipped, message);
        }
        Ok(())
    }
}
