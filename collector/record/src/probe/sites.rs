//! Gives each region, mark and place of a call a number for the whole recording.

use ringscope_probe::collector::Code;
use ringscope_protocol::probe::{self, MAX_SITES, Site};
use rustc_hash::FxHashMap;

use super::functions::FunctionNames;

/// Sites are defined in pages, so that a checkpoint has few frames to repeat.
const PAGE_SITES: usize = 256;
/// Stands for a name that could not be read, or that came after the limit.
pub const UNKNOWN_SITE: u32 = 0;
pub const UNKNOWN_CALL: u32 = 1;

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

    pub fn label(&mut self, category: String, name: String) -> Option<u32> {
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

    pub fn call(&mut self, pid: u32, codes: [Code; 2]) -> Option<u32> {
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
