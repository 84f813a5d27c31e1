//! `.gnu_debugdata`: the symbols that Fedora and Android leave in a stripped binary, packed with xz.

use std::io::Read;
use std::path::Path;

use object::{Object, ObjectSection};

use crate::copy::SparseCopy;
use crate::open::parse;

const SECTION: &str = ".gnu_debugdata";
const MAX_BYTES: u64 = 64 << 20;

/// The ELF file in that section of the binary at `path`.
pub(crate) fn unpack(path: &Path) -> Option<SparseCopy> {
    let packed = parse(path, |file| Some(file.section_by_name(SECTION)?.data().ok()?.to_vec()))?;
    let mut unpacked = Vec::new();
    lzma_rust2::XzReader::new(&packed[..], false)
        .take(MAX_BYTES)
        .read_to_end(&mut unpacked)
        .ok()?;
    SparseCopy::of_bytes(&unpacked)
}
