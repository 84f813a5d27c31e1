//! A file's functions, by the names that people call them.

use std::ops::Range;

use cpp_demangle::DemangleOptions;
use object::{Object, ObjectSection, ObjectSymbol, SymbolFlags, SymbolKind};

use crate::open::Parsed;

/// The magic numbers of Go's table of functions, from versions 1.18 and 1.20.
const GO_MAGICS: [u32; 2] = [0xffff_fff0, 0xffff_fff1];
const STT_GNU_IFUNC: u8 = 10;

#[derive(Clone, Debug)]
pub struct ProbedFunction {
    /// Demangled, and without parameters or the suffix of a compiler's clone.
    pub name: String,
    /// As the file has it.
    pub symbol: String,
    pub addresses: Range<u64>,
    /// A piece that the compiler split off another function, such as `parse.cold`.
    pub is_piece: bool,
    /// It only chooses one of several implementations, once.
    pub is_resolver: bool,
    pub is_go: bool,
}

impl ProbedFunction {
    /// With its parameters, for a C++ function.
    pub fn signature(&self) -> Option<String> {
        cpp_demangle::Symbol::new(self.symbol.as_str()).ok()?.demangle().ok()
    }
}

/// Those that a symbol table has. `has_go` says whether the file has code of that language.
pub fn from_symbols(elf: &Parsed<'_>, has_go: bool) -> Vec<ProbedFunction> {
    let symbols = elf.symbols().chain(elf.dynamic_symbols());
    let symbols = symbols
        .filter(|it| it.kind() == SymbolKind::Text && !it.is_undefined() && it.address() != 0);
    let function = |symbol: object::Symbol<'_, '_, _>| {
        let text = symbol.name().ok().filter(|name| !name.is_empty())?;
        let (stem, suffix) = without_suffix(text);
        let is_go = has_go && stem.contains('.');
        Some(ProbedFunction {
            name: if is_go { text.to_owned() } else { demangled(stem.split('@').next()?) },
            symbol: text.to_owned(),
            addresses: symbol.address()..symbol.address().checked_add(symbol.size())?,
            is_piece: !is_go && (suffix.contains(".cold") || suffix.contains(".part.")),
            is_resolver: matches!(symbol.flags(), SymbolFlags::Elf { st_info, .. } if st_info.0 & 15 == STT_GNU_IFUNC),
            is_go,
        })
    };
    symbols.filter_map(function).collect()
}

/// `None` if the file has no Go code, and `Some(false)` if that is older than Go 1.18.
pub fn has_recent_go(elf: &Parsed<'_>) -> Option<bool> {
    let magic =
        go_table(elf).and_then(|table| table.first_chunk().copied()).map(u32::from_le_bytes);
    let has_go = magic.is_some() || elf.section_by_name(".go.buildinfo").is_some();
    has_go.then(|| magic.is_none_or(|magic| GO_MAGICS.contains(&magic)))
}

/// Those of Go's own table, which stripping leaves in place.
pub fn from_go_table(elf: &Parsed<'_>) -> Option<Vec<ProbedFunction>> {
    let table = go_table(elf)?;
    let word = |index: usize| Some(u64::from_le_bytes(*table.get(8 + 8 * index..)?.first_chunk()?));
    let part = |index| table.get(usize::try_from(word(index)?).ok()?..);
    let (count, text_start, names, entries) =
        (word(0)?, word(2).filter(|&it| it != 0)?, part(3)?, part(7)?);
    let number = |at: usize| Some(u32::from_le_bytes(*entries.get(at..)?.first_chunk()?) as usize);
    let function = |index: usize| {
        let name = names.get(number(number(index * 8 + 4)? + 4)?..)?;
        let name = String::from_utf8_lossy(&name[..memchr::memchr(0, name)?]).into_owned();
        let address = |index: usize| text_start.checked_add(number(index * 8)? as u64);
        let (addresses, symbol) = (address(index)?..address(index + 1)?, name.clone());
        Some(ProbedFunction {
            name,
            symbol,
            addresses,
            is_piece: false,
            is_resolver: false,
            is_go: true,
        })
    };
    (0..usize::try_from(count).ok()?).map(function).collect()
}

fn go_table<'a>(elf: &Parsed<'a>) -> Option<&'a [u8]> {
    [".gopclntab", ".data.rel.ro.gopclntab"]
        .into_iter()
        .find_map(|name| elf.section_by_name(name)?.data().ok())
}

fn without_suffix(symbol: &str) -> (&str, &str) {
    const SUFFIXES: [&str; 6] =
        [".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm."];
    let is_suffix = |&at: &usize| {
        symbol[at..]
            .strip_prefix(".cold")
            .is_none_or(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    symbol.split_at(
        SUFFIXES
            .iter()
            .filter_map(|it| symbol.find(it))
            .filter(is_suffix)
            .min()
            .unwrap_or(symbol.len()),
    )
}

fn demangled(symbol: &str) -> String {
    let rust = || Some(format!("{:#}", rustc_demangle::try_demangle(symbol).ok()?));
    let brief = DemangleOptions::new().no_params().no_return_type();
    let cpp = || cpp_demangle::Symbol::new(symbol).ok()?.demangle_with_options(&brief).ok();
    let is_mangled = symbol.starts_with("_Z") || symbol.starts_with("_R");
    is_mangled.then(|| rust().or_else(cpp)).flatten().unwrap_or_else(|| symbol.to_owned())
}
