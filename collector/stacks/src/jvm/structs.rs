//! The tables of its own structs that HotSpot exports for debuggers.

use std::collections::HashMap;

use object::{Object, ObjectSymbol};

use crate::memory::{Memory, field};
use crate::open::Parsed;

/// An entry starts with the names of the type, the field and the field's type.
const FIELD_ENTRY_BYTES: u64 = 48;
const TYPE_ENTRY_BYTES: u64 = 40;
const MAX_ENTRIES: u64 = 4096;
const MAX_NAME_BYTES: usize = 64;

/// The addresses of the pointers to the tables of fields and of types.
#[derive(Clone, Copy)]
pub(crate) struct TableSymbols {
    pub fields: u64,
    pub types: u64,
}

impl TableSymbols {
    pub fn find(file: &Parsed<'_>) -> Option<Self> {
        let find = |name| Some(file.dynamic_symbols().find(|it| it.name() == Ok(name))?.address());
        Some(Self { fields: find("gHotSpotVMStructs")?, types: find("gHotSpotVMTypes")? })
    }
}

/// The process's memory, read by the names of structs and fields.
pub(super) struct Structs {
    pub memory: Memory,
    /// By `Type::field`: the offset, or the address of a static one, and the size.
    fields: HashMap<String, (u64, usize)>,
    sizes: HashMap<String, u64>,
}

impl Structs {
    pub fn read(memory: Memory, tables: TableSymbols) -> Option<Self> {
        let entries = |table, len_bytes: u64| {
            let (memory, start) = (&memory, memory.word(table, 0u8).unwrap_or(0));
            (0..MAX_ENTRIES).map_while(move |index| {
                let entry =
                    memory.bytes(start.wrapping_add(index * len_bytes), len_bytes as usize)?;
                Some((c_string(memory, field::<8>(&entry, 0u8))?, entry))
            })
        };
        let describe = |(owner, entry): (String, Vec<u8>)| {
            let name = c_string(&memory, field::<8>(&entry, 8u8))?;
            let len_bytes = match c_string(&memory, field::<8>(&entry, 16u8)).as_deref() {
                Some("bool" | "u1") => 1,
                Some("u2" | "int16_t" | "uint16_t" | "unsigned short" | "short") => 2,
                Some("int" | "u4" | "uint" | "uint32_t" | "jint" | "unsigned int") => 4,
                _ => 8,
            };
            let is_static = field::<4>(&entry, 24u8) != 0;
            let place = field::<8>(&entry, if is_static { 40u8 } else { 32 });
            Some((format!("{owner}::{name}"), (place, len_bytes)))
        };
        let fields = entries(tables.fields, FIELD_ENTRY_BYTES).filter_map(describe).collect();
        let sizes = entries(tables.types, TYPE_ENTRY_BYTES);
        let sizes = sizes.map(|(name, entry)| (name, field::<8>(&entry, 32u8))).collect();
        Some(Self { memory, fields, sizes }).filter(|it| it.size("Method").is_some())
    }

    pub fn size(&self, name: &str) -> Option<u64> {
        self.sizes.get(name).copied()
    }

    /// Of a field of the struct at `base`. For a static one that is 0.
    pub fn address(&self, base: u64, name: &str) -> Option<u64> {
        Some(base.wrapping_add(self.fields.get(name)?.0))
    }

    pub fn get(&self, base: u64, name: &str) -> Option<u64> {
        let &(offset, len_bytes) = self.fields.get(name)?;
        let mut bytes = self.memory.bytes(base.wrapping_add(offset), len_bytes)?;
        bytes.resize(8, 0);
        Some(field::<8>(&bytes, 0u8))
    }

    /// The first that this version has.
    pub fn get_any(&self, base: u64, names: &[&str]) -> Option<u64> {
        names.iter().find_map(|name| self.get(base, name))
    }

    pub fn symbol(&self, symbol: u64) -> Option<String> {
        let len_bytes = self.get(symbol, "Symbol::_length")? as u16;
        let bytes =
            self.memory.bytes(self.address(symbol, "Symbol::_body[0]")?, len_bytes.into())?;
        String::from_utf8(bytes).ok()
    }
}

pub(super) fn c_string(memory: &Memory, address: u64) -> Option<String> {
    let bytes = memory.bytes(address, MAX_NAME_BYTES)?;
    Some(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?).into_owned())
}

/// Reads HotSpot's compressed numbers.
pub(super) struct Numbers<'a> {
    pub bytes: std::slice::Iter<'a, u8>,
    /// From Java 20 on, no byte is 0.
    excluded: u32,
}

impl<'a> Numbers<'a> {
    pub fn new(bytes: &'a [u8], version: u64) -> Self {
        Self { bytes: bytes.iter(), excluded: (version >= 20).into() }
    }

    pub fn unsigned(&mut self) -> Option<u32> {
        let mut sum = 0u32;
        for shift in [0, 6, 12, 18, 24] {
            let byte = u32::from(*self.bytes.next()?);
            sum = sum.wrapping_add(byte.checked_sub(self.excluded)? << shift);
            if byte < 192 {
                break;
            }
        }
        Some(sum)
    }

    pub fn signed(&mut self) -> Option<i32> {
        self.unsigned().map(|it| (it >> 1) as i32 ^ -((it & 1) as i32))
    }
}
