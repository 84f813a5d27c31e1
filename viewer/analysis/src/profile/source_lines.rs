//! The weights of the lines of one source file.

use std::cmp::Reverse;

use ringscope_model::{FunctionId, StrId};
use serde::{Deserialize, Serialize};

use super::Paths;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileLines {
    /// As the recording has it. Empty if the function has no file.
    pub path: String,
    /// In order: each line's number, own weight and total, whichever function it belongs to.
    pub lines: Vec<(u32, u64, u64)>,
    /// The function's line with the highest total, or 0.
    pub hottest: u32,
    /// The function's own weight that has no line.
    pub without_line: u64,
}

impl Paths<'_> {
    /// Of the file at `path`, or else of the one in which `function` has most of its weight.
    pub fn file_lines(&self, function: FunctionId, path: Option<&str>) -> FileLines {
        let mut own = self.lines();
        own.retain(|row| row.function == function);
        own.sort_by_key(|row| Reverse((row.line != 0, row.total)));
        let without_line = own.iter().filter(|row| row.line == 0).map(|row| row.self_weight).sum();
        own.retain(|row| path.is_none_or(|path| self.strings[row.file] == *path));
        let Some(first) = own.first().filter(|row| row.file != StrId::default()) else {
            return FileLines { without_line, ..FileLines::default() };
        };
        let sums = self.sum_by(
            |path| self.line_owner(path),
            |path, at| Some(path[at].line).filter(|&line| line != 0 && path[at].file == first.file),
        );
        let mut lines: Vec<_> =
            sums.map(|(line, sum)| (line, sum.self_weight, sum.total)).collect();
        lines.sort_unstable();
        FileLines {
            path: self.strings[first.file].to_owned(),
            lines,
            hottest: first.line,
            without_line,
        }
    }
}
