//! From the numbers in one program's records to the recording's sites and gauges.

use ringscope_probe::collector::{Kind, Segment};
use ringscope_protocol::probe::MAX_SITES;
use rustc_hash::FxHashMap;

use super::sites::{Sites, UNKNOWN_CALL, UNKNOWN_SITE};
use super::totals::Totals;

/// More places find more calls without a search; fewer stay in the CPU's cache.
const RECENT_CALL_BITS: u32 = 12;

/// What the number in a record of the region stream stands for.
#[derive(Clone, Copy)]
pub enum LabelTarget {
    Site(u32),
    /// An index into the process's [`Totals`].
    Gauge(usize),
}

impl LabelTarget {
    #[inline]
    pub fn site(self) -> u32 {
        match self {
            Self::Site(site) => site,
            Self::Gauge(_) => UNKNOWN_SITE,
        }
    }
}

/// What the numbers in one program's records stand for.
#[derive(Default)]
pub struct Vocabulary {
    /// By the id of the definition.
    labels: Vec<Option<LabelTarget>>,
    calls: FxHashMap<(u64, u64), u32>,
    /// Some of `calls`, each at the place that its hash gives. Empty until the first call.
    recent_calls: Vec<Option<(u64, u64, u32)>>,
}

impl Vocabulary {
    #[inline]
    pub fn label(
        &mut self,
        id: u64,
        segment: &Segment,
        totals: &mut Totals,
        sites: &mut Sites,
    ) -> LabelTarget {
        let known = self.labels.get(id as usize).copied().flatten();
        known
            .or_else(|| self.new_label(id as usize, segment, totals, sites))
            .unwrap_or(LabelTarget::Site(UNKNOWN_SITE))
    }

    #[cold]
    fn new_label(
        &mut self,
        id: usize,
        segment: &Segment,
        totals: &mut Totals,
        sites: &mut Sites,
    ) -> Option<LabelTarget> {
        let definition = segment.definition(id)?;
        let target = match definition.kind {
            Kind::Gauge => LabelTarget::Gauge(totals.index_of(&definition)),
            _ => LabelTarget::Site(
                sites.label(definition.category, definition.name).unwrap_or(UNKNOWN_SITE),
            ),
        };
        self.labels.resize(self.labels.len().max(id + 1), None);
        self.labels[id] = Some(target);
        Some(target)
    }

    #[inline(always)]
    pub fn recent_call(&self, function: u64, caller: u64) -> Option<u32> {
        let recent = (*self.recent_calls.get(recent_place(function, caller))?)?;
        ((recent.0, recent.1) == (function, caller)).then_some(recent.2)
    }

    pub fn call(
        &mut self,
        function: u64,
        caller: u64,
        pid: u32,
        segment: &Segment,
        sites: &mut Sites,
    ) -> u32 {
        let site = match self.calls.get(&(function, caller)) {
            Some(&site) => site,
            None => self.new_call(function, caller, pid, segment, sites),
        };
        self.recent_calls.resize(1 << RECENT_CALL_BITS, None);
        self.recent_calls[recent_place(function, caller)] = Some((function, caller, site));
        site
    }

    #[cold]
    fn new_call(
        &mut self,
        function: u64,
        caller: u64,
        pid: u32,
        segment: &Segment,
        sites: &mut Sites,
    ) -> u32 {
        if self.calls.len() >= MAX_SITES as usize {
            return UNKNOWN_CALL;
        }
        let site = sites
            .call(pid, [function, caller].map(|code| segment.code(code)))
            .unwrap_or(UNKNOWN_CALL);
        self.calls.insert((function, caller), site);
        site
    }
}

#[inline(always)]
fn recent_place(function: u64, caller: u64) -> usize {
    let mixed = (function.rotate_left(20) ^ caller).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed >> (u64::BITS - RECENT_CALL_BITS)) as usize
}
