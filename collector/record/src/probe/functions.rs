//! Names the functions in programs' files, and selects among them.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use glob::Pattern;
use ringscope_probe::collector::{Code, ModuleFile};
use ringscope_stacks::SymbolTable;
use rustc_hash::FxHashMap;

use crate::error::Error;
use crate::probe_options::Functions;

/// Further files are not told apart from code without a file.
const MAX_FILES: usize = 65_536;
/// Each symbol table holds descriptors, and a copy in memory.
const MAX_OPEN_FILES: usize = 64;
const NO_FILE: usize = usize::MAX;

/// A file's number and an offset into it, or [`NO_FILE`] and an address.
pub type Place = (usize, u64);

/// The globs that say which functions to record.
pub struct Selector {
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
}

impl Selector {
    pub fn new(functions: Option<&Functions>) -> Result<Self, Error> {
        let pattern = |glob: &String| {
            Pattern::new(glob)
                .map_err(|error| Error::refused(format!("{glob} is not a glob: {}", error.msg)))
        };
        Ok(Self {
            include: functions
                .iter()
                .flat_map(|it| &it.include)
                .map(pattern)
                .collect::<Result<_, _>>()?,
            exclude: functions
                .iter()
                .flat_map(|it| &it.exclude)
                .map(pattern)
                .collect::<Result<_, _>>()?,
        })
    }

    fn select(&self, functions: Vec<(String, Range<u64>)>) -> Vec<Range<u64>> {
        let (mut included, mut excluded) = (Vec::new(), Vec::new());
        for (name, range) in functions {
            if matches_any(&self.exclude, &name) {
                excluded.push(range);
            } else if matches_any(&self.include, &name) {
                included.push(range);
            }
        }
        // Code without a name matches no glob, so only a list of exclusions lets it through.
        if self.include.is_empty() { complement(excluded) } else { included }
    }
}

pub struct FunctionNames {
    selector: Selector,
    files: Vec<SeenFile>,
    numbers: FxHashMap<ModuleFile, usize>,
    /// With the numbers of their files, the one that was used last at the back.
    tables: VecDeque<(usize, Option<SymbolTable>)>,
}

struct SeenFile {
    name: String,
    /// With its time of modification, since a program that is built again may get its old inode.
    found: Option<(PathBuf, SystemTime)>,
    selection: Option<Vec<Range<u64>>>,
}

impl FunctionNames {
    pub fn new(selector: Selector) -> Self {
        Self { selector, files: Vec::new(), numbers: FxHashMap::default(), tables: VecDeque::new() }
    }

    pub fn place(&mut self, pid: u32, code: Code) -> Place {
        match code {
            Code::InFile { file, offset } => (self.number(pid, &file), offset),
            Code::Unknown { address } => (NO_FILE, address),
        }
    }

    /// The names of the file and of the function.
    pub fn describe(&mut self, (number, offset): Place) -> (String, String) {
        let name = self.table(number).and_then(|table| table.name_at(offset));
        match self.files.get(number) {
            Some(file) => {
                (file.name.clone(), name.unwrap_or_else(|| format!("{}+{offset:#x}", file.name)))
            }
            None if offset == 0 => (String::new(), "[unknown]".to_owned()),
            None => (String::new(), format!("{offset:#x}")),
        }
    }

    /// The parts of a file whose calls are wanted.
    pub fn selection(&mut self, pid: u32, file: &ModuleFile) -> Vec<Range<u64>> {
        let number = self.number(pid, file);
        let known = self.files.get(number).filter(|known| known.found.is_some());
        let Some(known) = known else { return Vec::new() };
        known.selection.clone().unwrap_or_else(|| {
            let functions = self.table(number).map(SymbolTable::functions).unwrap_or_default();
            self.files[number].selection.insert(self.selector.select(functions)).clone()
        })
    }

    fn table(&mut self, number: usize) -> Option<&mut SymbolTable> {
        let (path, modified) = self.files.get(number)?.found.as_ref()?;
        let open_unchanged = || {
            path.metadata().and_then(|it| it.modified()).ok().filter(|now| now == modified)?;
            SymbolTable::open(path)
        };
        let open = self.tables.iter().rposition(|&(open, _)| open == number);
        let table = open.and_then(|at| self.tables.remove(at));
        if self.tables.len() == MAX_OPEN_FILES {
            self.tables.pop_front();
        }
        self.tables.push_back(table.unwrap_or_else(|| (number, open_unchanged())));
        self.tables.back_mut()?.1.as_mut()
    }

    fn number(&mut self, pid: u32, file: &ModuleFile) -> usize {
        let found = locate(pid, file);
        let modified = |found: &Option<(PathBuf, SystemTime)>| found.as_ref().map(|it| it.1);
        let is_same = |&number: &usize| {
            found.is_none() || modified(&self.files[number].found) == modified(&found)
        };
        if let Some(number) = self.numbers.get(file).copied().filter(is_same) {
            return number;
        }
        if self.files.len() == MAX_FILES {
            return NO_FILE;
        }
        let name = Path::new(OsStr::from_bytes(&file.path)).file_name().unwrap_or_default();
        self.files.push(SeenFile {
            name: name.to_string_lossy().into_owned(),
            found,
            selection: None,
        });
        self.numbers.insert(file.clone(), self.files.len() - 1);
        self.files.len() - 1
    }
}

/// Where we can read a file that a process has mapped, which may be in another mount namespace.
fn locate(pid: u32, file: &ModuleFile) -> Option<(PathBuf, SystemTime)> {
    let regular = |path: &[u8]| {
        let path = PathBuf::from(OsStr::from_bytes(path));
        Some((path.metadata().ok().filter(|metadata| metadata.is_file())?, path))
    };
    let same = regular(&file.path).filter(|(metadata, _)| metadata.ino() == file.inode);
    let within = || regular(&[format!("/proc/{pid}/root").as_bytes(), &file.path].concat());
    // On an overlay file system, a mapping may show another inode than its path does.
    let (metadata, path) = same.or_else(within).or_else(|| regular(&file.path))?;
    Some((path, metadata.modified().ok()?))
}

/// A glob need not spell out the parameters of a C++ function.
fn matches_any(patterns: &[Pattern], name: &str) -> bool {
    let mut forms = name.match_indices('(').map(|(at, _)| &name[..at]).chain([name]);
    forms.any(|form| patterns.iter().any(|pattern| pattern.matches(form)))
}

fn complement(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_by_key(|range| range.start);
    ranges.push(u64::MAX..u64::MAX);
    let mut covered = 0;
    let before = |range: Range<u64>| {
        let uncovered = covered..range.start;
        covered = covered.max(range.end);
        uncovered
    };
    ranges.into_iter().map(before).filter(|range| !range.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_matches_with_or_without_parameters() {
        let matches = |glob, name| matches_any(&[Pattern::new(glob).unwrap()], name);
        assert!(matches("ns::parse", "ns::parse(char const*)"));
        assert!(matches("*parse(int)", "(anonymous namespace)::parse(int)"));
        assert!(!matches("parse", "ns::parse(int)"));
    }

    #[test]
    fn the_complement_of_overlapping_ranges() {
        assert_eq!(complement(vec![8..9, 0..4, 2..3]), [4..8, 9..u64::MAX]);
    }
}
