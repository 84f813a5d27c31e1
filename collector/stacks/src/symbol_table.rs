//! The functions of one file by its symbol table alone, which is quick to read.

use std::ops::Range;
use std::path::Path;

use object::{Object, ObjectSymbol, SymbolKind};

use crate::binary::Elf;
use crate::kept_file::Use;
use crate::open::{open_regular, parse};
use crate::symbolizer::ElfNames;

/// It has its own copy of the symbols, and stays on the thread that made it.
pub struct SymbolTable {
    names: ElfNames,
    elf: Elf,
}

impl SymbolTable {
    /// `None` unless it is an ELF file. The symbols of a separate debug file count too.
    pub fn open(path: &Path) -> Option<Self> {
        let elf = Elf::new(open_regular(path)?, path, Path::new("/"), Vec::new(), Use::Symbols)?;
        Some(Self { names: ElfNames::new(&elf, false), elf })
    }

    /// The function that holds this offset of the file.
    pub fn name_at(&mut self, offset: u64) -> Option<String> {
        let address = self.elf.address_from_offset(offset).filter(|_| self.elf.is_intact())?;
        Some(self.names.frames(address)?.swap_remove(0).function)
    }

    /// Every function, with its offsets in the file, in their order.
    pub fn functions(&mut self) -> Vec<(String, Range<u64>)> {
        let mut extents = Vec::new();
        for path in self.elf.symbol_paths() {
            parse(&path, |file| {
                let symbols = file.symbols().chain(file.dynamic_symbols());
                let functions = symbols.filter(|s| s.kind() == SymbolKind::Text && s.size() > 0);
                extents.extend(functions.map(|symbol| (symbol.address(), symbol.size())));
                Some(())
            });
        }
        extents.sort_unstable();
        extents.dedup_by_key(|(address, _)| *address);
        let function = |(address, len_bytes): (u64, u64)| {
            let offset = self.elf.offset_from_address(address)?;
            Some((self.name_at(offset)?, offset..offset.saturating_add(len_bytes)))
        };
        extents.into_iter().filter_map(function).collect()
    }
}
