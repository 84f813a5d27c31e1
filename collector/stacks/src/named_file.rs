//! A copy or the debug file of a binary that was recorded elsewhere.

use std::path::Path;

use object::Object;

use crate::binary::Elf;
use crate::kept_file::Use;
use crate::open::{open_regular, parse, path_of};
use crate::symbolizer::{ElfNames, FrameName};

/// How much a file can tell, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Exports,
    Symbols,
    Lines,
}

/// It stays on the thread that made it.
pub struct NamedFile {
    pub detail: Detail,
    names: ElfNames,
    /// `names` reads its descriptors.
    _elf: Elf,
}

impl NamedFile {
    /// `None` unless it is an ELF file with a build id.
    pub fn build_id(path: &Path) -> Option<Vec<u8>> {
        parse(&path_of(&open_regular(path)?), |file| Some(file.build_id().ok()??.to_vec()))
    }

    /// A build id as files and servers spell it.
    pub fn hex(build_id: &[u8]) -> String {
        build_id.iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// `None` unless it has this build id.
    pub fn open(path: &Path, build_id: &[u8]) -> Option<Self> {
        let elf = Elf::new(open_regular(path)?, path, Path::new("/"), Vec::new(), Use::Afterwards)?;
        let detail_of = |path: &Path| {
            parse(path, |file| {
                let lines = file.has_debug_symbols().then_some(Detail::Lines);
                lines.or(file.symbol_table().map(|_| Detail::Symbols))
            })
        };
        let detail = elf.symbol_paths().iter().filter_map(|path| detail_of(path)).max();
        let (detail, names) = (detail.unwrap_or(Detail::Exports), ElfNames::new(&elf, true));
        (elf.build_id() == build_id).then_some(Self { detail, names, _elf: elf })
    }

    /// The function at an address that the linker chose, and then each that was inlined there.
    pub fn frames(&mut self, address: u64) -> Option<Vec<FrameName>> {
        self.names.frames(address)
    }
}
