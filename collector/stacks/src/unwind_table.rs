//! A binary's call frame information.
//!
//! framehop gets each binary alone and at its own addresses, so one table and one cache of rules
//! serve every process that maps it.

use std::ops::Range;
use std::sync::Arc;

use framehop::aarch64::UnwinderAarch64;
use framehop::x86_64::UnwinderX86_64;
use framehop::{ExplicitModuleSectionInfo, Module, Unwinder};
use gimli::{BaseAddresses, CieOrFde, EhFrame, EhFrameHdr, LittleEndian, UnwindSection};
use object::{Object, ObjectSection, ObjectSegment};

use crate::open::Parsed;

pub(crate) type Bytes = Arc<[u8]>;

/// How a signal trampoline's entry begins in `.eh_frame`.
const SIGNAL_AUGMENTATION: &[u8] = b"zRS\0";

#[derive(Default)]
pub(crate) struct UnwindTable {
    pub x86_64: UnwinderX86_64<Bytes>,
    pub aarch64: UnwinderAarch64<Bytes>,
    eh_frame: Bytes,
    eh_frame_hdr: Bytes,
    bases: BaseAddresses,
    signal_trampolines: Vec<Range<u64>>,
}

impl UnwindTable {
    pub fn load(binary: &Parsed<'_>) -> Option<Self> {
        let section = |name| binary.section_by_name(name);
        let addresses =
            |name| section(name).map(|s| s.address()..s.address().saturating_add(s.size()));
        let bytes = |name| {
            let bytes = section(name)?.uncompressed_data().ok()?;
            Some(Bytes::from(bytes)).filter(|bytes| !bytes.is_empty())
        };
        let (eh_frame, debug_frame) = (bytes(".eh_frame"), bytes(".debug_frame"));
        // Built without unwind tables, a program has an `.eh_frame` for its start-up code alone.
        let len = |bytes: &Option<Bytes>| bytes.as_ref().map(|bytes| bytes.len());
        let is_eh_frame_larger = len(&eh_frame) >= len(&debug_frame);
        let eh_frame = eh_frame.filter(|_| is_eh_frame_larger);
        if eh_frame.is_none() && debug_frame.is_none() {
            return None;
        }
        let base = binary.segments().map(|segment| segment.address()).min()?;
        let sections = ExplicitModuleSectionInfo {
            base_svma: base,
            text_svma: addresses(".text"),
            got_svma: addresses(".got"),
            eh_frame_svma: addresses(".eh_frame"),
            eh_frame_hdr_svma: addresses(".eh_frame_hdr"),
            eh_frame_hdr: bytes(".eh_frame_hdr"),
            eh_frame,
            debug_frame,
            ..ExplicitModuleSectionInfo::default()
        };
        let start = |name| addresses(name).map_or(0, |addresses| addresses.start);
        let mut table = Self {
            eh_frame: sections.eh_frame.clone().unwrap_or_default(),
            eh_frame_hdr: sections.eh_frame_hdr.clone().unwrap_or_default(),
            bases: BaseAddresses::default()
                .set_eh_frame(start(".eh_frame"))
                .set_eh_frame_hdr(start(".eh_frame_hdr"))
                .set_text(start(".text")),
            ..Self::default()
        };
        let module = Module::new(String::new(), base..u64::MAX, base, sections);
        table.x86_64.add_module(module.clone());
        table.aarch64.add_module(module);
        table.signal_trampolines = table.find_signal_trampolines();
        Some(table)
    }

    /// Where the function around `address` begins, which even a stripped binary says.
    pub fn function_start(&self, address: u64) -> Option<u64> {
        let header =
            EhFrameHdr::new(&self.eh_frame_hdr, LittleEndian).parse(&self.bases, 8).ok()?;
        let frames = EhFrame::new(&self.eh_frame, LittleEndian);
        let entry = header.table()?.fde_for_address(
            &frames,
            &self.bases,
            address,
            EhFrame::cie_from_offset,
        );
        Some(entry.ok()?.initial_address())
    }

    pub fn is_signal_trampoline(&self, address: u64) -> bool {
        self.signal_trampolines.iter().any(|addresses| addresses.contains(&address))
    }

    fn find_signal_trampolines(&self) -> Vec<Range<u64>> {
        let mut found = Vec::new();
        if memchr::memmem::find(&self.eh_frame, SIGNAL_AUGMENTATION).is_none() {
            return found;
        }
        let frames = EhFrame::new(&self.eh_frame, LittleEndian);
        let mut entries = frames.entries(&self.bases);
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(entry) = entry
                && let Ok(entry) = entry.parse(EhFrame::cie_from_offset)
                && entry.is_signal_trampoline()
            {
                found.push(entry.initial_address()..entry.end_address());
            }
        }
        found
    }
}
