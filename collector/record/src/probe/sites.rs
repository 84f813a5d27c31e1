//! Gives each region, mark and place of a call a number for the whole recording.

use ringscope_probe::collector::{Code, Kind, Segment};
use ringscope_protocol::probe::{self, MAX_SITES, Site};
use rustc_hash::FxHashMap;

use super::functions::FunctionNames;
use super::totals::Totals;

/// Sites are defined in pages, so that a checkpoint has few frames to repeat.
const PAGE_SITES: usize = 256;
/// Stands for a name that could not be read, or that came after the limit.
const UNKNOWN_SITE: u32 = 0;
const UNKNOWN_CALL: u32 = 1;
/// More places find more calls without a search; fewer stay in the CPU's cache.
const RECENT_CALL_BITS: u32 = 12;

pub struct Sites {
    pub functions: FunctionNames,
    sites: Vec<Site>,
    labels: FxHashMap<(String, String), u32>,
    /// By the file and offset of the function and of its caller.
    calls: FxHashMap<[(usize, u64); 2], u32>,
    defined_len: usize,
}

impl Sites {
    pub fn new(functions: FunctionNames) -> Self {
        let mut unknown = [Site::default(), Site::default()];
        unknown.iter_mut().for_each(|site| site.name = "[unknown]".to_owned());
        unknown[UNKNOWN_CALL as usize].caller = Some("[unknown]".to_owned());
        let (labels, calls) = Default::default();
        Self { functions, sites: unknown.into(), labels, calls, defined_len: 0 }
    }

    pub fn get(&self, id: u32) -> &Site {
        &self.sites[id as usize]
    }

    /// The pages that have changed since the last call, each with its number.
    pub fn take_new_pages(&mut self) -> impl Iterator<Item = (u64, probe::Sites)> {
        let defined_len = std::mem::replace(&mut self.defined_len, self.sites.len());
        let changed = if defined_len < self.sites.len() { &self.sites[..] } else { &[] };
        changed.chunks(PAGE_SITES).enumerate().skip(defined_len / PAGE_SITES).map(
            |(number, sites)| {
                let mut page = probe::Sites::default();
                (page.first_id, page.sites) = ((number * PAGE_SITES) as u32, sites.to_vec());
                (number as u64, page)
            },
        )
    }

    fn label(&mut self, category: String, name: String) -> Option<u32> {
        let key = (category, name);
        if let Some(&id) = self.labels.get(&key) {
            return Some(id);
        }
        let mut site = Site::default();
        (site.category, site.name) = key.clone();
        let id = self.add(site)?;
        self.labels.insert(key, id);
        Some(id)
    }

    fn call(&mut self, pid: u32, codes: [Code; 2]) -> Option<u32> {
        let places = codes.map(|code| self.functions.place(pid, code));
        if let Some(&id) = self.calls.get(&places) {
            return Some(id);
        }
        let [(file, name), (caller_file, caller)] =
            places.map(|place| self.functions.describe(place));
        let mut site = Site::default();
        (site.category, site.name, site.offset) = (file, name, places[0].1);
        (site.caller_file, site.caller, site.caller_offset) =
            (Some(caller_file), Some(caller), places[1].1);
        let id = self.add(site)?;
        self.calls.insert(places, id);
        Some(id)
    }

    fn add(&mut self, site: Site) -> Option<u32> {
        let id = Some(self.sites.len() as u32).filter(|&id| id < MAX_SITES)?;
        self.sites.push(site);
        Some(id)
    }
}

/// What the number in a record of the region lane stands for.
#[derive(Clone, Copy)]
pub enum Meaning {
    Site(u32),
    /// An index into the process's [`Totals`].
    Gauge(usize),
}

impl Meaning {
    #[inline]
    pub fn site(self) -> u32 {
        match self {
            Self::Site(site) => site,
            Self::Gauge(_) => UNKNOWN_SITE,
        }
    }
}

/// The meanings of the numbers in one program's records.
#[derive(Default)]
pub struct Vocabulary {
    /// By the id of the definition.
    labels: Vec<Option<Meaning>>,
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
    ) -> Meaning {
        let known = self.labels.get(id as usize).copied().flatten();
        known
            .or_else(|| self.new_label(id as usize, segment, totals, sites))
            .unwrap_or(Meaning::Site(UNKNOWN_SITE))
    }

    #[cold]
    fn new_label(
        &mut self,
        id: usize,
        segment: &Segment,
        totals: &mut Totals,
        sites: &mut Sites,
    ) -> Option<Meaning> {
        let definition = segment.definition(id)?;
        let meaning = match definition.kind {
            Kind::Gauge => Meaning::Gauge(totals.index_of(&definition)),
            _ => Meaning::Site(
                sites.label(definition.category, definition.name).unwrap_or(UNKNOWN_SITE),
            ),
        };
        self.labels.resize(self.labels.len().max(id + 1), None);
        self.labels[id] = Some(meaning);
        Some(meaning)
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
