//! Guesses which process wrote a line, since the text formats do not say.
//!
//! The line's time less its `t_abs` is when its process began, which tells processes apart well.
//! A line without those goes to the running process that spoke last.

use crate::formats::trace2::event::Trace2Event;

/// The processes that are remembered. Those that ended longest ago make room.
const MAX_KNOWN: usize = 256;
/// Sids hold their ancestors', so they must not nest without end.
const MAX_DEPTH: u32 = 32;

pub(in crate::formats::trace2) struct Lineage {
    /// When the timeline starts by the wall clock, if that is known.
    pub wall_start_ns: Option<i64>,
    /// What turns a time of day on the first day into a wall-clock time.
    pub zone_ns: Option<i64>,
    /// The one that spoke last is last.
    known: Vec<SeenProcess>,
    count: u64,
}

struct SeenProcess {
    sid: String,
    depth: u32,
    origin_ns: Option<i64>,
    last_ns: Option<i64>,
    has_started: bool,
    has_ended: bool,
    /// The ids of the children that it waits for.
    children: Vec<i64>,
}

impl Lineage {
    pub fn new(wall_start_ns: Option<i64>) -> Self {
        Self { wall_start_ns, zone_ns: None, known: Vec::new(), count: 0 }
    }

    /// Gives a sid for the event. `own_sid` is its last part, if that is known.
    pub fn identify(
        &mut self,
        event: &Trace2Event<'_>,
        depth: Option<u32>,
        own_sid: Option<&str>,
    ) -> String {
        let origin_ns = event.wall_ns.zip(event.duration_ns("t_abs")).map(|(now, age)| now - age);
        let index = match own_sid {
            _ if event.kind == "version" => None,
            Some(own_sid) => self.known.iter().rposition(|known| known.sid.ends_with(own_sid)),
            None => self.find(event, depth, origin_ns),
        };
        let mut known = match index {
            Some(index) => self.known.remove(index),
            None => self.begin(event.wall_ns, depth, own_sid),
        };
        (known.origin_ns, known.last_ns) = (
            known.origin_ns.or(origin_ns).or(event.wall_ns.filter(|_| event.kind == "start")),
            event.wall_ns,
        );
        let child = event.integer("child_id");
        match &*event.kind {
            "start" => known.has_started = true,
            "atexit" | "signal" => known.has_ended = true,
            "child_start" if known.children.len() < MAX_KNOWN => known.children.extend(child),
            "child_exit" | "child_ready" => known.children.retain(|&id| Some(id) != child),
            _ => {}
        }
        let sid = known.sid.clone();
        self.known.push(known);
        sid
    }

    fn find(
        &self,
        event: &Trace2Event<'_>,
        depth: Option<u32>,
        origin_ns: Option<i64>,
    ) -> Option<usize> {
        let child = event.integer("child_id").filter(|_| event.kind != "child_start");
        let candidates = self.known.iter().enumerate().rev().filter(|(_, known)| {
            depth.is_none_or(|depth| depth.min(MAX_DEPTH) == known.depth)
                && (event.kind != "start" || !known.has_started)
        });
        let misfit = |(_, known): &(usize, &SeenProcess)| {
            let distance =
                origin_ns.map(|ns| known.origin_ns.map_or(u64::MAX, |own| own.abs_diff(ns)));
            let is_other_parent = child.is_some_and(|id| !known.children.contains(&id));
            (is_other_parent, distance, known.has_ended)
        };
        candidates.min_by_key(misfit).map(|(index, _)| index)
    }

    fn begin(
        &mut self,
        wall_ns: Option<i64>,
        depth: Option<u32>,
        own_sid: Option<&str>,
    ) -> SeenProcess {
        // In a directory, a parent's file has been read to its end before its child's begins.
        let runs = |known: &SeenProcess| !known.has_ended || known.last_ns > wall_ns;
        let parent = match depth {
            Some(depth) => {
                let above = self.known.iter().rev().filter(|known| known.depth + 1 == depth);
                above.min_by_key(|known| (!runs(known), known.children.is_empty()))
            }
            None if own_sid.is_some() => self.known.iter().rfind(|known| known.last_ns > wall_ns),
            None => self.known.iter().rfind(|known| runs(known) && !known.children.is_empty()),
        };
        let parent = parent.filter(|parent| parent.depth < MAX_DEPTH);
        self.count += 1;
        let own_sid = own_sid.map_or_else(|| self.count.to_string(), str::to_owned);
        let known = SeenProcess {
            sid: parent
                .map_or_else(|| own_sid.clone(), |parent| format!("{}/{own_sid}", parent.sid)),
            depth: depth.or(parent.map(|parent| parent.depth + 1)).unwrap_or(0).min(MAX_DEPTH),
            origin_ns: None,
            last_ns: None,
            has_started: false,
            has_ended: false,
            children: Vec::new(),
        };
        if self.known.len() >= MAX_KNOWN {
            let age = |&index: &usize| (!self.known[index].has_ended, self.known[index].last_ns);
            self.known.remove((0..self.known.len()).min_by_key(age).unwrap_or(0));
        }
        known
    }
}
