//! Finds the separate file that holds a binary's debug information, where gdb would.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::Object;

use crate::kept_file::KeptFile;
use crate::open::{Parsed, open_regular, parse, path_of, rooted};

const DEBUG_DIR: &str = "/usr/lib/debug";

pub(crate) fn find(binary: &Parsed<'_>, path: &Path, root: &Path) -> Option<KeptFile> {
    let build_id = binary.build_id().ok().flatten().filter(|id| id.len() > 1);
    let link = binary.gnu_debuglink().ok().flatten();
    let mut places: Vec<PathBuf> = Vec::new();
    if let Some(id) = build_id {
        let hex: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
        places.push(format!("{DEBUG_DIR}/.build-id/{}/{}.debug", &hex[..2], &hex[2..]).into());
    }
    if let Some(((name, _), dir)) = link.zip(path.parent()) {
        let dirs = [dir.to_owned(), dir.join(".debug"), rooted(Path::new(DEBUG_DIR), dir)];
        places.extend(dirs.map(|dir| dir.join(OsStr::from_bytes(name))));
    }
    places.retain(|place| place != path);
    let is_of_this_build = |file: &File| match (build_id, link) {
        (Some(id), _) => parse(&path_of(file), |it| Some(it.build_id().ok()?? == id)) == Some(true),
        (None, link) => link.is_some_and(|(_, wanted)| checksum(file) == Some(wanted)),
    };
    places.iter().find_map(|place| {
        let ways = [rooted(root, place), place.clone()];
        let file = ways.iter().filter_map(|way| open_regular(way)).find(is_of_this_build)?;
        KeptFile::new(&file, place, ways.into())
    })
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
