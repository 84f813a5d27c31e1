//! Sealed bytes under a memory budget.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::time::{TIME_LIMIT_NS, TimeNs};

/// A scratch file that the host lends. Each byte is written once, in order, and read any number
/// of times.
pub trait Spill {
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    fn read_at(&mut self, offset: u64, bytes: &mut [u8]) -> io::Result<()>;
}

/// What all lanes of a model share. A clone is another handle to the same store.
#[derive(Clone)]
pub struct Store(Rc<StoreState>);

struct StoreState {
    pages: RefCell<Pages>,
    now: Cell<TimeNs>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoreUsage {
    pub resident_bytes: u64,
    pub spilled_bytes: u64,
    /// Pages read back from the spill.
    pub loads: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct PageId(u32);

struct Pages {
    budget_bytes: u64,
    spill: Option<Box<dyn Spill>>,
    pages: Vec<StoredPage>,
    /// Oldest first, which is the order in which they leave memory.
    resident: VecDeque<PageId>,
    usage: StoreUsage,
    fault: Option<String>,
}

struct StoredPage {
    bytes: Option<Rc<[u8]>>,
    spilled_at: Option<u64>,
    len_bytes: u32,
}

impl Default for Store {
    /// Keeps everything in memory.
    fn default() -> Self {
        Self::new(u64::MAX, None)
    }
}

impl Store {
    /// Sealed data beyond `budget_bytes` goes to `spill`. Without one, loading stops there.
    pub fn new(budget_bytes: u64, spill: Option<Box<dyn Spill>>) -> Self {
        let pages = Pages {
            budget_bytes,
            spill,
            pages: Vec::new(),
            resident: VecDeque::new(),
            usage: StoreUsage::default(),
            fault: None,
        };
        Self(Rc::new(StoreState { pages: RefCell::new(pages), now: Cell::new(-TIME_LIMIT_NS) }))
    }

    pub fn usage(&self) -> StoreUsage {
        self.0.pages.borrow().usage
    }

    /// Why the store can take no more, or could not give a page back.
    pub fn fault(&self) -> Option<String> {
        self.0.pages.borrow().fault.clone()
    }

    /// Where rows that are still open end for now.
    pub(crate) fn now(&self) -> TimeNs {
        self.0.now.get()
    }

    #[inline]
    pub(crate) fn set_now(&self, now: TimeNs) {
        self.0.now.set(now);
    }

    pub(super) fn put(&self, bytes: &[u8]) -> PageId {
        let mut pages = self.0.pages.borrow_mut();
        let id = PageId(pages.pages.len() as u32);
        pages.pages.push(StoredPage {
            bytes: None,
            spilled_at: None,
            len_bytes: bytes.len() as u32,
        });
        pages.keep(id, bytes.into());
        id
    }

    /// Empty if the spill fails, which [`fault`](Self::fault) then reports.
    pub(super) fn get(&self, id: PageId) -> Rc<[u8]> {
        self.0.pages.borrow_mut().load(id)
    }

    /// As [`get`](Self::get), for the last time: the page's memory is given up.
    pub(super) fn take(&self, id: PageId) -> Rc<[u8]> {
        let mut pages = self.0.pages.borrow_mut();
        let bytes = pages.load(id);
        let page = &mut pages.pages[id.0 as usize];
        let freed_bytes = page.bytes.take().map_or(0, |bytes| bytes.len() as u64);
        page.len_bytes = 0;
        pages.usage.resident_bytes -= freed_bytes;
        bytes
    }

    pub(super) fn budget_bytes(&self) -> u64 {
        self.0.pages.borrow().budget_bytes
    }
}

impl Pages {
    fn load(&mut self, id: PageId) -> Rc<[u8]> {
        let page = &self.pages[id.0 as usize];
        if let Some(bytes) = &page.bytes {
            return bytes.clone();
        }
        let (offset, spill) =
            page.spilled_at.zip(self.spill.as_mut()).expect("it left memory by the spill");
        let mut bytes = vec![0; page.len_bytes as usize];
        if let Err(error) = spill.read_at(offset, &mut bytes) {
            self.fault =
                Some(format!("the scratch file cannot be read ({error}); open the trace again"));
            return Rc::default();
        }
        let bytes: Rc<[u8]> = bytes.into();
        self.usage.loads += 1;
        self.keep(id, bytes.clone());
        bytes
    }

    fn keep(&mut self, id: PageId, bytes: Rc<[u8]>) {
        self.usage.resident_bytes += bytes.len() as u64;
        self.pages[id.0 as usize].bytes = Some(bytes);
        self.resident.push_back(id);
        while self.usage.resident_bytes > self.budget_bytes && self.fault.is_none() {
            self.fault = self.evict_oldest().err();
        }
    }

    fn evict_oldest(&mut self) -> Result<(), String> {
        let Some(spill) = &mut self.spill else {
            let budget_mib = self.budget_bytes >> 20;
            return Err(format!(
                "the trace needs more than {budget_mib} MiB of memory and there is no scratch file; \
                 open it with `ringscope view`, or open a shorter part"
            ));
        };
        let page = &mut self.pages[self.resident[0].0 as usize];
        if let (None, Some(bytes)) = (page.spilled_at, &page.bytes) {
            spill.write_at(self.usage.spilled_bytes, bytes).map_err(|error| {
                format!("the scratch file cannot be written ({error}); free some disk space")
            })?;
            page.spilled_at = Some(self.usage.spilled_bytes);
            self.usage.spilled_bytes += u64::from(page.len_bytes);
        }
        page.bytes = None;
        self.usage.resident_bytes -= u64::from(page.len_bytes);
        self.resident.pop_front();
        Ok(())
    }
}
