//! What only the recorded programs themselves can tell: callers, and the names of functions.
//!
//! A perf.data file holds addresses and copies of stacks. A host that has the programs lends them
//! as [`Binaries`]. Their answers can be [saved](SavedNames), for a viewer that has not.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use ringscope_model::{CodeKind, Host};
use ringscope_protocol::perf::{EventAttr, Sample, SideRecord};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::error::LoadError;

const MAGIC: &[u8] = b"ringscope names 1\n";

pub trait Binaries {
    /// Another recording begins. It lists these paths with their build ids.
    fn begin(&mut self, host: &Host, build_ids: &mut dyn Iterator<Item = (&[u8], &[u8])>);

    /// Takes in what is not a sample, in time order.
    fn follow(&mut self, record: &SideRecord<'_>);

    fn unwind(&mut self, sample: &Sample<'_>, attr: &EventAttr) -> Unwound;

    /// What lies at one of [`Unwound::places`].
    fn code(&mut self, place: u32) -> Code;

    /// Whether it has anywhere to look for the next.
    fn has_debug_files(&self) -> bool {
        false
    }

    /// What a debug file says is at each of these addresses of a build, as in [`Code::frames`].
    /// Nothing if there is no such file.
    fn name_addresses(&mut self, _build: &Build, _addresses: &[u64]) -> Vec<InlinedFrames> {
        Vec::new()
    }
}

pub type InlinedFrames = Vec<(String, String, u32)>;

/// A binary of a recording.
pub struct Build {
    /// In hexadecimal.
    pub id: String,
    pub module: String,
    /// False if only lines are missing.
    pub lacks_names: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Unwound {
    /// Innermost first. A number stands for the same code in all recordings.
    pub places: Vec<u32>,
    pub is_cut_short: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Code {
    /// The name of its file, without the directory.
    pub module: String,
    pub kind: CodeKind,
    /// The function, file and line, and then those of each function that was inlined there.
    pub frames: InlinedFrames,
    /// False if the function is called `module+0xoffset`.
    pub has_name: bool,
    /// As in a [`Frame`](ringscope_model::Frame).
    pub address: u64,
    pub build_id: String,
}

/// The answers that some [`Binaries`] gave. Loaded as a further input, they stand in for those.
#[derive(Default, Serialize, Deserialize)]
pub struct SavedNames {
    codes: BTreeMap<u32, Code>,
    stacks: Vec<Unwound>,
    /// Indices into `stacks`.
    samples: BTreeMap<SampleKey, u32>,
    /// By build id and address.
    addresses: BTreeMap<String, BTreeMap<u64, InlinedFrames>>,
}

/// Its time, thread and address.
type SampleKey = (u64, u32, u64);

impl SavedNames {
    /// What a server calls the input. It is no file of the user's.
    pub const INPUT_NAME: &str = "function names";

    /// Wraps `binaries` so that their answers are added to `saved`.
    pub fn gather(saved: Rc<RefCell<Self>>, binaries: Box<dyn Binaries>) -> Box<dyn Binaries> {
        Box::new(Gatherer { saved, binaries, stack_indices: FxHashMap::default() })
    }

    pub fn is_empty(&self) -> bool {
        self.samples.is_empty() && self.addresses.is_empty()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_extend(self, MAGIC.to_vec()).expect("names are plain data")
    }

    pub(crate) fn is_in(head: &[u8]) -> bool {
        head.starts_with(MAGIC)
    }

    pub(crate) fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self, LoadError> {
        postcard::from_bytes(&bytes[MAGIC.len()..]).map_err(|_| LoadError::Unreadable {
            name: name.to_owned(),
            problem: "the list of function names is damaged".to_owned(),
        })
    }
}

impl Binaries for SavedNames {
    fn begin(&mut self, _: &Host, _: &mut dyn Iterator<Item = (&[u8], &[u8])>) {}

    fn follow(&mut self, _: &SideRecord<'_>) {}

    fn unwind(&mut self, sample: &Sample<'_>, _: &EventAttr) -> Unwound {
        let index = self.samples.get(&key(sample));
        index.and_then(|&index| self.stacks.get(index as usize)).cloned().unwrap_or_default()
    }

    fn code(&mut self, place: u32) -> Code {
        self.codes.get(&place).cloned().unwrap_or_default()
    }

    fn has_debug_files(&self) -> bool {
        !self.addresses.is_empty()
    }

    fn name_addresses(&mut self, build: &Build, addresses: &[u64]) -> Vec<InlinedFrames> {
        let named = |address| self.addresses.get(&build.id)?.get(address).cloned();
        addresses.iter().map(|address| named(address).unwrap_or_default()).collect()
    }
}

struct Gatherer {
    saved: Rc<RefCell<SavedNames>>,
    binaries: Box<dyn Binaries>,
    stack_indices: FxHashMap<Unwound, u32>,
}

impl Binaries for Gatherer {
    fn begin(&mut self, host: &Host, build_ids: &mut dyn Iterator<Item = (&[u8], &[u8])>) {
        self.binaries.begin(host, build_ids);
    }

    fn follow(&mut self, record: &SideRecord<'_>) {
        self.binaries.follow(record);
    }

    fn unwind(&mut self, sample: &Sample<'_>, attr: &EventAttr) -> Unwound {
        let (unwound, mut saved) = (self.binaries.unwind(sample, attr), self.saved.borrow_mut());
        let index = *self.stack_indices.entry(unwound.clone()).or_insert_with(|| {
            saved.stacks.push(unwound.clone());
            saved.stacks.len() as u32 - 1
        });
        saved.samples.insert(key(sample), index);
        unwound
    }

    fn code(&mut self, place: u32) -> Code {
        let code = self.binaries.code(place);
        self.saved.borrow_mut().codes.insert(place, code.clone());
        code
    }

    fn has_debug_files(&self) -> bool {
        self.binaries.has_debug_files()
    }

    fn name_addresses(&mut self, build: &Build, addresses: &[u64]) -> Vec<InlinedFrames> {
        let named = self.binaries.name_addresses(build, addresses);
        for (&address, frames) in addresses.iter().zip(&named) {
            let saved = &mut self.saved.borrow_mut().addresses;
            saved.entry(build.id.clone()).or_default().insert(address, frames.clone());
        }
        named
    }
}

fn key(sample: &Sample<'_>) -> SampleKey {
    (sample.origin.time_ns.unwrap_or(0), sample.origin.tid.unwrap_or(0), sample.ip.unwrap_or(0))
}
