//! What one process has mapped at one moment.

use std::ops::Range;
use std::sync::Arc;

use crate::binary::{Binary, Elf};
use crate::jit::JitCode;
use crate::jvm::Jvm;
use crate::named_code::NamedCode;
use crate::python_layout::Interpreter;

/// Executable mappings, sorted and without overlaps.
#[derive(Clone, Default)]
pub struct AddressSpace {
    regions: Vec<Region>,
    /// With its minor version; the interpreter is `None` if that is not known.
    pub(crate) python: Option<(u16, Option<Interpreter>)>,
    pub(crate) jvm: Option<Arc<Jvm>>,
}

#[derive(Clone)]
pub(crate) struct Region {
    pub addresses: Range<u64>,
    /// The offset of the first address.
    pub offset: u64,
    pub code: Code,
}

#[derive(Clone)]
pub(crate) enum Code {
    Kernel,
    Binary(Arc<Binary>),
    Jit(Arc<JitCode>),
    Named(Arc<NamedCode>),
    Unmapped,
}

/// An instruction, wherever its file was loaded.
#[derive(Clone)]
pub struct Place {
    pub(crate) code: Code,
    /// In the file, for a binary; the line, in named code; otherwise the address.
    pub(crate) offset: u64,
}

/// Equal for equal places, and holds no file open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PlaceKey(pub(crate) u64, u64);

impl Place {
    pub(crate) fn in_kernel(address: u64) -> Self {
        Self { code: Code::Kernel, offset: address }
    }

    pub(crate) fn named(code: &Arc<NamedCode>, line: u32) -> Self {
        Self { code: Code::Named(code.clone()), offset: line.into() }
    }

    pub fn key(&self) -> PlaceKey {
        let code = match &self.code {
            Code::Unmapped => return PlaceKey(0, 0),
            Code::Kernel => 1,
            Code::Binary(binary) => binary.id << 2 | 2,
            Code::Jit(jit) => jit.id << 2 | 3,
            Code::Named(named) => named.id << 2,
        };
        PlaceKey(code, self.offset)
    }

    pub fn is_in_kernel(&self) -> bool {
        matches!(self.code, Code::Kernel)
    }

    /// Its runtime named it, so it is in no file.
    pub fn is_named_by_runtime(&self) -> bool {
        matches!(self.code, Code::Named(_))
    }

    pub fn awaits_name(&self) -> bool {
        matches!(self.code, Code::Jit(_))
    }

    /// For generated code that has no name yet, what would give it one.
    pub fn naming_advice(&self) -> Option<String> {
        if let Code::Jit(code) = &self.code { Some(code.advice()) } else { None }
    }

    pub(crate) fn elf(&self) -> Option<&Elf> {
        if let Code::Binary(binary) = &self.code { binary.elf.as_ref() } else { None }
    }

    pub(crate) fn is_in_python(&self) -> bool {
        self.elf().is_some_and(|elf| elf.python.is_some())
    }

    pub(crate) fn is_in_python_loop(&self) -> bool {
        let is_in = |elf: &Elf| {
            Some(elf.python.as_ref()?.eval.contains(&elf.address_from_offset(self.offset)?))
        };
        self.elf().and_then(is_in) == Some(true)
    }

    pub(crate) fn is_mapped(&self) -> bool {
        !matches!(self.code, Code::Unmapped)
    }
}

impl AddressSpace {
    pub fn place(&self, address: u64) -> Place {
        match self.region(address) {
            Some(region) => Place {
                code: region.code.clone(),
                offset: region.offset.wrapping_add(address - region.addresses.start),
            },
            None => Place { code: Code::Unmapped, offset: address },
        }
    }

    /// The interpreter that the process has loaded, or the minor version of one that cannot be read.
    pub fn python(&self) -> Option<Result<Interpreter, u16>> {
        self.python.map(|(minor, interpreter)| interpreter.ok_or(minor))
    }

    pub fn covers(&self, address: u64) -> bool {
        self.region(address).is_some()
    }

    pub(crate) fn region(&self, address: u64) -> Option<&Region> {
        let index = self.regions.partition_point(|region| region.addresses.end <= address);
        self.regions.get(index).filter(|region| region.addresses.contains(&address))
    }

    /// The kernel reports no unmapping: a new region simply covers what was there.
    pub(crate) fn map(&mut self, new: Region) {
        let Range { start, end } = new.addresses;
        let first = self.regions.partition_point(|region| region.addresses.end <= start);
        let after = self.regions.partition_point(|region| region.addresses.start < end).max(first);
        let covered = &self.regions[first..after];
        let head = covered.first().filter(|old| old.addresses.start < start);
        let head = head.map(|old| Region { addresses: old.addresses.start..start, ..old.clone() });
        let tail = covered.last().filter(|old| old.addresses.end > end).map(|old| Region {
            addresses: end..old.addresses.end,
            offset: old.offset.wrapping_add(end - old.addresses.start),
            code: old.code.clone(),
        });
        self.regions.splice(first..after, [head, Some(new), tail].into_iter().flatten());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_region_splits_the_one_that_it_lands_in() {
        let mut space = AddressSpace::default();
        space.map(Region { addresses: 100..400, offset: 1000, code: Code::Kernel });
        space.map(Region { addresses: 200..300, offset: 0, code: Code::Kernel });
        let offset =
            |address| Some(space.place(address)).filter(Place::is_mapped).map(|p| p.offset);
        let expected = [None, Some(1099), Some(0), Some(99), Some(1200), None];
        assert_eq!([99, 199, 200, 299, 300, 400].map(offset), expected);
    }
}
