//! What `.eh_frame` says of code: where functions without a symbol lie, and where they have no frame.

use std::ops::Range;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, EhFrame, LittleEndian, UnwindContext, UnwindSection,
};
use object::{Object, ObjectSection};

use crate::open::Parsed;

#[derive(Default)]
pub struct Frames {
    bytes: Vec<u8>,
    bases: BaseAddresses,
    /// In order, each with the offset of its entry.
    extents: Vec<(Range<u64>, usize)>,
}

impl Frames {
    pub fn new(elf: &Parsed<'_>) -> Option<Self> {
        let section = elf.section_by_name(".eh_frame")?;
        let (bytes, bases) = (
            section.data().ok()?.to_vec(),
            BaseAddresses::default().set_eh_frame(section.address()),
        );
        let frames = EhFrame::new(&bytes, LittleEndian);
        let (mut entries, mut extents) = (frames.entries(&bases), Vec::new());
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(partial) = entry
                && let Ok(entry) = partial.parse(EhFrame::cie_from_offset)
            {
                extents.push((entry.initial_address()..entry.end_address(), entry.offset()));
            }
        }
        extents.sort_unstable_by_key(|(extent, _)| extent.start);
        Some(Self { bytes, bases, extents })
    }

    pub fn extent_at(&self, address: u64) -> Option<Range<u64>> {
        self.entry_at(address).map(|(extent, _)| extent.clone())
    }

    /// Whether the stack pointer is at `address` what it was at the function's entry. `None` if the
    /// table does not say, as that of assembly code often does not follow the stack.
    pub fn is_unwound_at(&self, address: u64, is_x86: bool, moves_stack: bool) -> Option<bool> {
        let (frames, offset) = (EhFrame::new(&self.bytes, LittleEndian), self.entry_at(address)?.1);
        let entry =
            frames.fde_from_offset(&self.bases, offset.into(), EhFrame::cie_from_offset).ok()?;
        let at_entry = match is_x86 {
            true => CfaRule::RegisterAndOffset { register: gimli::X86_64::RSP, offset: 8 },
            false => CfaRule::RegisterAndOffset { register: gimli::AArch64::SP, offset: 0 },
        };
        let mut context = UnwindContext::new();
        let mut rows = entry.rows(&frames, &self.bases, &mut context).ok()?;
        let (mut is_unwound, mut follows_stack) = (None, false);
        while let Some(row) = rows.next_row().ok()? {
            follows_stack |= *row.cfa() != at_entry;
            is_unwound = is_unwound.or(row.contains(address).then(|| *row.cfa() == at_entry));
        }
        is_unwound.filter(|_| follows_stack || !moves_stack)
    }

    fn entry_at(&self, address: u64) -> Option<&(Range<u64>, usize)> {
        let after = self.extents.partition_point(|(extent, _)| extent.start <= address);
        self.extents[..after].last().filter(|(extent, _)| extent.contains(&address))
    }
}
