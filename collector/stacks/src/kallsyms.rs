//! The kernel's function names.
//!
//! The kernel takes a tenth of a second to print them all, longer than a short recording. Its own
//! come first and sorted, so the list is read only as far as the addresses that are asked for.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::Path;

/// The list has no sizes. An address this far past a symbol is in code that it does not list.
const MAX_FUNCTION_BYTES: u64 = 256 << 10;
/// These mark the ends of the kernel's code, and are no functions.
const END_MARKERS: [&str; 2] = ["_etext", "_einittext"];

pub struct KernelSymbols {
    unread: Option<BufReader<File>>,
    symbols: Vec<Symbol>,
    texts: String,
    text_start: Option<u64>,
}

struct Symbol {
    address: u64,
    /// The name and any module, in `texts`. Empty for what only ends the function before it.
    text: Range<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelSymbol<'a> {
    pub name: &'a str,
    /// Such as `[ext4]`; `None` in the kernel itself.
    pub module: Option<&'a str>,
}

impl KernelSymbols {
    /// `path` is `/proc/kallsyms` or a copy. If it cannot be read, nothing has a name.
    pub fn open(path: &Path) -> Self {
        let unread = File::open(path).ok().map(BufReader::new);
        Self { unread, symbols: Vec::new(), texts: String::new(), text_start: None }
    }

    /// The address of `_stext`, once a name has been found.
    pub(crate) fn text_start(&self) -> Option<u64> {
        self.text_start
    }

    pub fn find(&mut self, address: u64) -> Option<KernelSymbol<'_>> {
        self.read_past(address);
        let after = self.symbols.partition_point(|symbol| symbol.address <= address);
        let symbol = &self.symbols[after.checked_sub(1)?];
        let mut words = self.texts[symbol.text.start as usize..symbol.text.end as usize]
            .split_ascii_whitespace();
        let name = words.next().filter(|_| address - symbol.address < MAX_FUNCTION_BYTES)?;
        Some(KernelSymbol { name, module: words.next() })
    }

    pub(crate) fn has_read_past(&self, address: u64) -> bool {
        let read = self.symbols.first().zip(self.symbols.last());
        self.unread.is_none()
            || read.is_some_and(|(first, last)| (first.address..last.address).contains(&address))
    }

    pub(crate) fn read_past(&mut self, address: u64) {
        let (mut line, mut is_sorted) = (String::new(), true);
        while !(is_sorted && self.has_read_past(address))
            && let Some(reader) = &mut self.unread
        {
            line.clear();
            if !matches!(reader.read_line(&mut line), Ok(1..)) {
                self.unread = None;
                self.symbols.sort_by_key(|symbol| symbol.address);
            } else if let Some((start, name)) = parse_line(&line) {
                if name == "_stext" {
                    self.text_start = Some(start);
                }
                let is_in_module = line.trim_end().ends_with(']');
                is_sorted &=
                    !is_in_module && self.symbols.last().is_none_or(|z| z.address <= start);
                let text_start = self.texts.len() as u32;
                self.texts.push_str(name);
                self.symbols
                    .push(Symbol { address: start, text: text_start..self.texts.len() as u32 });
            }
        }
    }
}

/// `ADDRESS KIND name [module]`. An address that is hidden is zero, and a per-CPU one is small.
fn parse_line(line: &str) -> Option<(u64, &str)> {
    let (address, rest) = line.split_once(' ')?;
    let (kind, name) = rest.trim_end().split_once(' ')?;
    let address = u64::from_str_radix(address, 16).ok().filter(|address| address >> 31 != 0)?;
    let is_function = matches!(kind, "t" | "T" | "w" | "W") && !END_MARKERS.contains(&name);
    Some((address, if is_function { name } else { "" }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_outside_any_function_has_no_name() {
        let list = tempfile::NamedTempFile::new().unwrap();
        let text = "ffffffff81000000 T first\nffffffff81000100 t second\nffffffff81000200 T _etext\n\
                    ffffffffc0002000 t late\t[b]\nffffffffc0001000 t early\t[a]\n";
        std::fs::write(&list, text).unwrap();
        let mut symbols = KernelSymbols::open(list.path());
        let mut find =
            |address| symbols.find(address).map(|s| format!("{} {:?}", s.name, s.module));
        assert_eq!(find(0xffff_ffff_8100_00ff).unwrap(), "first None");
        assert_eq!(find(0xffff_ffff_c000_1010).unwrap(), "early Some(\"[a]\")");
        assert_eq!(find(0xffff_ffff_8100_0100).unwrap(), "second None");
        assert_eq!(find(0xffff_ffff_8100_0200), None);
        assert_eq!(find(0xffff_ffff_d000_0000), None);
    }
}
