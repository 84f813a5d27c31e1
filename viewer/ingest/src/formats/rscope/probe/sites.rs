//! The names that steps refer to by number.

use ringscope_model::store::BlobId;
use ringscope_model::{CALLER_FIELD, CALLER_FILE_FIELD, CONTINUED_FIELD};
use ringscope_model::{FieldValue, LabelId, LabelKind, Model};
use ringscope_protocol::frame::FrameError;
use ringscope_protocol::probe::{self, MAX_SITES, Site};
use rustc_hash::FxHashMap;

/// The ways in which a site can be used.
#[derive(Clone, Copy)]
pub(super) enum Usage {
    Span,
    Point,
    /// A span whose entry is not in the recording.
    Continued,
}

#[derive(Default)]
pub(super) struct ProbeSites {
    defined: FxHashMap<u32, Site>,
    /// By id and [`Usage`]. All steps of a site share one set of details.
    used: Vec<Uses>,
    /// The same for ids far beyond those defined, so that one of them cannot make `used` long.
    strays: FxHashMap<u32, Uses>,
}

type Uses = [Option<(LabelId, BlobId)>; 3];

impl ProbeSites {
    pub fn define(&mut self, page: probe::Sites) -> Result<(), FrameError> {
        if u64::from(page.first_id) + page.sites.len() as u64 > MAX_SITES.into() {
            return Err(FrameError::Malformed("too many names of regions and functions"));
        }
        for (id, site) in (page.first_id..).zip(page.sites) {
            // It may have been used before, if its first definition was damaged.
            if self.defined.insert(id, site).is_none() {
                self.used.get_mut(id as usize).into_iter().for_each(|used| *used = [None; _]);
                self.strays.remove(&id);
            }
        }
        Ok(())
    }

    #[inline]
    pub fn get(
        &mut self,
        id: u32,
        usage: Usage,
        is_call: bool,
        model: &mut Model,
    ) -> (LabelId, BlobId) {
        let known = self.used.get(id as usize).and_then(|used| used[usage as usize]);
        known.unwrap_or_else(|| self.first_use(id.min(MAX_SITES), usage, is_call, model))
    }

    #[cold]
    fn first_use(
        &mut self,
        id: u32,
        usage: Usage,
        is_call: bool,
        model: &mut Model,
    ) -> (LabelId, BlobId) {
        let uses = if id as usize <= 2 * self.defined.len() {
            self.used.resize(self.used.len().max(id as usize + 1), [None; _]);
            &mut self.used[id as usize]
        } else {
            self.strays.entry(id).or_default()
        };
        *uses[usage as usize].get_or_insert_with(|| {
            let kind = match usage {
                _ if is_call => LabelKind::Function,
                Usage::Point => LabelKind::Mark,
                Usage::Span | Usage::Continued => LabelKind::Region,
            };
            let site = self.defined.get(&id);
            let (category, name) = site.map_or(("", "[unknown]"), |it| (&it.category, &it.name));
            let label = model.label(kind, category, name);
            let mut fields = site.map_or_else(Vec::new, call_fields);
            if let Usage::Continued = usage {
                let reason = "it began before the recording, or in the parent process";
                fields.push((CONTINUED_FIELD, FieldValue::Text(reason.to_owned())));
            }
            (label, model.details.add(label, None, &fields))
        })
    }
}

fn call_fields(site: &Site) -> Vec<(&'static str, FieldValue)> {
    let Some(caller) = &site.caller else { return Vec::new() };
    vec![
        ("offset", FieldValue::Address(site.offset)),
        (CALLER_FIELD, FieldValue::Text(caller.clone())),
        (CALLER_FILE_FIELD, FieldValue::Text(site.caller_file.clone().unwrap_or_default())),
        ("caller_offset", FieldValue::Address(site.caller_offset)),
    ]
}
