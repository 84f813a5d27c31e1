//! Finds the separate file that holds a binary's debug information, where gdb would.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use object::Object;

use crate::binary::{Parsed, parse};
use crate::files::{open_regular, path_of, rooted};

const DEBUG_DIR: &str = "/usr/lib/debug";

/// Opened at once, as its mount namespace may not last, and checked when it is first needed.
pub(crate) struct DebugFile {
    file: File,
    proof: Proof,
    matches: OnceLock<bool>,
}

enum Proof {
    BuildId(Vec<u8>),
    Checksum(u32),
}

pub(crate) fn find(binary: &Parsed<'_>, path: &Path, root: &Path) -> Option<DebugFile> {
    let build_id = binary.build_id().ok().flatten().filter(|id| id.len() > 1);
    let link = binary.gnu_debuglink().ok().flatten();
    let mut places = Vec::new();
    if let Some(id) = build_id {
        let hex: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
        places.push(format!("{DEBUG_DIR}/.build-id/{}/{}.debug", &hex[..2], &hex[2..]).into());
    }
    if let Some(((name, _), dir)) = link.zip(path.parent()) {
        let dirs = [dir.to_owned(), dir.join(".debug"), rooted(Path::new(DEBUG_DIR), dir)];
        places.extend(dirs.map(|dir| dir.join(OsStr::from_bytes(name))));
    }
    places.retain(|place| place != path);
    let in_either_root =
        |place: &PathBuf| open_regular(&rooted(root, place)).or_else(|| open_regular(place));
    let file = places.iter().find_map(in_either_root)?;
    let by_id = build_id.map(|id| Proof::BuildId(id.to_vec()));
    let proof = by_id.or(link.map(|(_, checksum)| Proof::Checksum(checksum)))?;
    Some(DebugFile { file, proof, matches: OnceLock::new() })
}

impl DebugFile {
    /// `None` if it belongs to another build.
    pub fn verified_path(&self) -> Option<PathBuf> {
        let path = path_of(&self.file);
        let check = || match &self.proof {
            Proof::BuildId(id) => {
                parse(&path, |parsed| Some(parsed.build_id().ok()?? == id)) == Some(true)
            }
            Proof::Checksum(wanted) => checksum(&self.file) == Some(*wanted),
        };
        self.matches.get_or_init(check).then_some(path)
    }
}

fn checksum(file: &File) -> Option<u32> {
    let (mut reader, mut hasher) = (BufReader::new(file), crc32fast::Hasher::new());
    loop {
        let bytes = reader.fill_buf().ok()?;
        if bytes.is_empty() {
            return Some(hasher.finalize());
        }
        hasher.update(bytes);
        let len_bytes = bytes.len();
        reader.consume(len_bytes);
    }
}
