//! The kernel function tracer's entries, in whatever format they come.

use ringscope_model::store::BlobId;
use ringscope_model::{CALLER_FIELD, CALLER_FILE_FIELD};
use ringscope_model::{FieldValue, Label, LabelId, LabelKind, Model, StrId};
use rustc_hash::FxHashMap;

use crate::kernel::KernelEvent;

const MODULE: &str = "kernel";

/// All calls from one place on one CPU share their details.
#[derive(Default)]
pub(crate) struct KernelCalls(FxHashMap<(LabelId, StrId, Option<u32>), BlobId>);

impl KernelCalls {
    /// Makes `event` a call of `function`. `caller` is empty if it is not known.
    pub fn describe(
        &mut self,
        model: &mut Model,
        event: &mut KernelEvent,
        cpu: Option<u32>,
        [function, caller]: [StrId; 2],
    ) {
        let category = model.strings.intern(MODULE);
        let label =
            model.labels.intern(Label { kind: LabelKind::Function, category, name: function });
        let details = *self.0.entry((label, caller, cpu)).or_insert_with(|| {
            let fields = [(CALLER_FIELD, &model.strings[caller]), (CALLER_FILE_FIELD, MODULE)]
                .map(|(field, text)| (field, FieldValue::Text(text.to_owned())));
            model.details.add(label, cpu, if caller == StrId::default() { &[] } else { &fields })
        });
        (event.label, event.details) = (Some(label), Some(details));
    }
}

/// The function and its caller in `vfs_read <-ksys_read`, which has two dashes outside the kernel.
pub(crate) fn parse(model: &mut Model, text: &str) -> [StrId; 2] {
    let (function, caller) = text.split_once("<-").unwrap_or((text, ""));
    [function, caller].map(|text| {
        let name = text.trim_start_matches(['-', ' ']).split([' ', '(', '+']).next();
        model.strings.intern(name.unwrap_or_default())
    })
}
