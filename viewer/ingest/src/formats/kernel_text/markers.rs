//! What programs write to `trace_marker`, in the form that Android's atrace made common.

use ringscope_model::store::BlobId;
use ringscope_model::time::TimeNs;
use ringscope_model::{
    LabelId, LabelKind, Model, Owner, StrId, ThreadId, TrackId, TrackKind, Unit,
};
use rustc_hash::FxHashMap;

use crate::formats::async_spans::AsyncSpans;
use crate::kernel::Tasks;

#[derive(Clone, Copy)]
pub(in crate::formats) struct Marker {
    pub pid: Option<u32>,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    Begin(LabelId),
    End,
    Counter(StrId, f64),
    AsyncBegin(AsyncKey, LabelId),
    AsyncEnd(AsyncKey),
    Instant(LabelId),
}

/// A process, a name and a cookie.
type AsyncKey = (Option<u32>, StrId, i64);

#[derive(Default)]
pub(super) struct Markers {
    spans: FxHashMap<ThreadId, TrackId>,
    counters: FxHashMap<(Owner, StrId), TrackId>,
    async_spans: AsyncSpans<AsyncKey>,
}

impl Marker {
    /// Any other text is an instant with that name.
    pub fn parse(model: &mut Model, text: &str) -> Self {
        Self::parse_atrace(model, text).unwrap_or_else(|| Self {
            pid: None,
            kind: Kind::Instant(model.label(LabelKind::Mark, "mark", text)),
        })
    }

    fn parse_atrace(model: &mut Model, text: &str) -> Option<Self> {
        let mut parts = text.splitn(3, '|');
        let (letter, pid) = (parts.next()?, parts.next().and_then(|pid| pid.parse().ok()));
        if letter == "E" {
            return Some(Self { pid, kind: Kind::End });
        }
        let rest = parts.next()?;
        let mut fields = rest.split('|');
        let (name, number) = (fields.next()?, fields.next());
        let kind = match letter {
            "B" => Kind::Begin(model.label(LabelKind::Region, "", rest)),
            "I" | "N" => Kind::Instant(model.label(LabelKind::Mark, "mark", rest)),
            "C" => Kind::Counter(model.strings.intern(name), number?.trim().parse().ok()?),
            "S" | "F" | "G" | "H" => {
                let (names, cookie) = rest.rsplit_once('|')?;
                let key = (pid, model.strings.intern(name), cookie.trim().parse().ok()?);
                let span_name = names.rsplit('|').next()?;
                match letter {
                    "S" | "G" => {
                        Kind::AsyncBegin(key, model.label(LabelKind::Region, "", span_name))
                    }
                    _ => Kind::AsyncEnd(key),
                }
            }
            _ => return None,
        };
        Some(Self { pid, kind })
    }

    /// What it is drawn as among its thread's events, if at all.
    pub fn instant_label(&self) -> Option<LabelId> {
        if let Kind::Instant(label) = self.kind { Some(label) } else { None }
    }
}

impl Markers {
    pub fn apply(
        &mut self,
        model: &mut Model,
        tasks: &mut Tasks,
        (time, thread): (TimeNs, ThreadId),
        marker: &Marker,
        details: Option<BlobId>,
    ) {
        let mut process = |model: &mut Model| {
            let pid = marker.pid.filter(|&pid| pid != 0);
            let leader = pid.map_or(thread, |pid| tasks.thread_at(model, pid, pid, time));
            model.threads[leader].process
        };
        match marker.kind {
            Kind::Begin(label) => {
                let add = || model.add_track(TrackKind::Spans, Owner::Thread(thread), "Spans");
                let track = *self.spans.entry(thread).or_insert_with(add);
                model.enter_span(track, time, label, details);
            }
            Kind::End => {
                if let Some(&track) = self.spans.get(&thread) {
                    model.tracks[track].leave(time);
                }
            }
            Kind::Counter(name, value) => {
                let owner = Owner::Process(process(model));
                let track = *self.counters.entry((owner, name)).or_insert_with(|| {
                    let kind = TrackKind::Counter { unit: Unit::Count, cumulative: false };
                    let name = model.strings[name].to_owned();
                    model.add_track(kind, owner, &name)
                });
                model.tracks[track].push_number(time, value);
            }
            Kind::AsyncBegin(key, label) => {
                let pool = (process(model), label);
                self.async_spans.begin(model, time, key, pool, details);
            }
            Kind::AsyncEnd(key) => drop(self.async_spans.end(model, time, &key)),
            Kind::Instant(_) => {}
        }
    }

    /// Returns how many spans were still open.
    pub fn finish(&mut self, model: &mut Model, end: TimeNs) -> u64 {
        let open = self.spans.values().map(|&track| model.tracks[track].abandon_open_spans(end));
        open.sum::<usize>() as u64 + self.async_spans.finish(model, end)
    }
}
