//! The programs on this machine, lent to the engine to unwind and name a perf.data file's stacks,
//! and to name what another machine could not.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ringscope_ingest::binaries::{Binaries, Build, Code, InlinedFrames, Unwound};
use ringscope_model::{CodeKind, Host};
use ringscope_protocol::perf::{EventAttr, Sample, SideRecord};
use ringscope_stacks::{self as stacks, Arch, Ending, Files, Place, PlaceKey, Processes};
use ringscope_stacks::{FrameName, NamedFile, Symbolizer, Unwinder};
use tempfile::NamedTempFile;

use crate::debug_files::DebugFiles;

/// perf's name for the kernel's mapping. A symbol follows, whose address is the "file offset".
const KERNEL_PATH: &[u8] = b"[kernel.kallsyms]";

pub struct LocalBinaries {
    symfs: PathBuf,
    debug_files: DebugFiles,
    kallsyms: Option<PathBuf>,
    machine: Option<RecordedMachine>,
    /// With whether a chain of frame pointers that ends there is whole.
    codes: Vec<(Code, bool)>,
}

struct RecordedMachine {
    processes: Processes,
    unwinder: Unwinder,
    symbolizer: Symbolizer,
    kallsyms: Option<PathBuf>,
    moved_kallsyms: Option<NamedTempFile>,
    code_indices: HashMap<PlaceKey, u32>,
    places: Vec<Place>,
}

impl LocalBinaries {
    pub fn new(symfs: Option<PathBuf>, kallsyms: Option<PathBuf>) -> Self {
        let debug_files = DebugFiles::new(symfs.clone());
        Self {
            symfs: symfs.unwrap_or("/".into()),
            debug_files,
            kallsyms,
            machine: None,
            codes: Vec::new(),
        }
    }
}

impl Binaries for LocalBinaries {
    fn begin(&mut self, host: &Host, build_ids: &mut dyn Iterator<Item = (&[u8], &[u8])>) {
        let mut files = Files::under(&self.symfs);
        build_ids.for_each(|(path, id)| files.expect_build_id(OsStr::from_bytes(path), id));
        let here = rustix::system::uname();
        let is_our_kernel = host.kernel.as_bytes() == here.release().to_bytes();
        let kallsyms = self.kallsyms.clone().or(is_our_kernel.then(|| "/proc/kallsyms".into()));
        // A file from a killed perf does not name its machine.
        let arch = if host.arch.is_empty() { std::env::consts::ARCH } else { &host.arch };
        self.machine = Some(RecordedMachine {
            processes: Processes::new(files),
            unwinder: Unwinder::new(Arch::from_name(arch)),
            symbolizer: Symbolizer::new(kallsyms.as_deref()),
            kallsyms,
            moved_kallsyms: None,
            code_indices: HashMap::new(),
            places: Vec::new(),
        });
    }

    // Records and samples come in order, so only the newest state matters, and all times are 0.
    fn follow(&mut self, record: &SideRecord<'_>) {
        let Some(machine) = &mut self.machine else { return };
        if let SideRecord::Mmap(mapping) = record
            && let Some(symbol) = mapping.path.strip_prefix(KERNEL_PATH)
        {
            machine.move_kernel(&String::from_utf8_lossy(symbol), mapping.file_offset);
        }
        machine.processes.apply(0, record);
    }

    fn unwind(&mut self, sample: &Sample<'_>, attr: &EventAttr) -> Unwound {
        let mut unwound = Unwound::default();
        let Some(machine) = &mut self.machine else { return unwound };
        let space = machine.processes.space(sample.origin.pid.unwrap_or(0), 0);
        let ending = machine.unwinder.unwind(sample, attr, space, &mut machine.places);
        machine
            .symbolizer
            .date_generated_code(&mut machine.places, sample.origin.time_ns.unwrap_or(u64::MAX));
        for place in machine.places.drain(..) {
            let index = machine.code_indices.entry(place.key()).or_insert_with(|| {
                let named = machine.symbolizer.name(&place);
                self.codes.push((code_from_named(&named), named.is_root()));
                self.codes.len() as u32 - 1
            });
            unwound.places.push(*index);
        }
        let is_root = unwound.places.last().is_some_and(|&last| self.codes[last as usize].1);
        unwound.is_cut_short = match ending {
            Ending::Whole => false,
            Ending::FramePointers => !is_root,
            _ => true,
        };
        unwound
    }

    fn code(&mut self, place: u32) -> Code {
        self.codes[place as usize].0.clone()
    }

    fn has_debug_files(&self) -> bool {
        self.debug_files.has_any_place()
    }

    fn name_addresses(&mut self, build: &Build, addresses: &[u64]) -> Vec<InlinedFrames> {
        let Some(mut file) = self.debug_files.find(&build.id, &build.module, build.lacks_names)
        else {
            return Vec::new();
        };
        addresses
            .iter()
            .map(|&address| inlined_frames(&file.frames(address).unwrap_or_default()))
            .collect()
    }
}

impl RecordedMachine {
    /// A kernel lies elsewhere after each boot. In the recorded one, `symbol` was at `address`.
    fn move_kernel(&mut self, symbol: &str, address: u64) {
        let Some(kallsyms) = &self.kallsyms else { return };
        let listed = symbols(kallsyms).find(|(_, rest)| rest.split(' ').nth(1) == Some(symbol));
        let listed = listed.map(|(listed, _)| listed).filter(|&listed| listed != 0 && address != 0);
        if let Some(listed) = listed.filter(|&listed| listed != address) {
            self.moved_kallsyms = moved_copy(kallsyms, address.wrapping_sub(listed)).ok();
            self.symbolizer =
                Symbolizer::new(self.moved_kallsyms.as_ref().map(NamedTempFile::path));
        }
    }
}

/// Leaves out the modules, which move by themselves.
fn moved_copy(kallsyms: &Path, distance: u64) -> io::Result<NamedTempFile> {
    let mut copy = BufWriter::new(NamedTempFile::new()?);
    for (address, rest) in symbols(kallsyms).filter(|(_, rest)| !rest.ends_with(']')) {
        writeln!(copy, "{:016x} {rest}", address.wrapping_add(distance))?;
    }
    Ok(copy.into_inner()?)
}

/// Each line's address, and the rest of it.
fn symbols(kallsyms: &Path) -> impl Iterator<Item = (u64, String)> {
    let lines = File::open(kallsyms).into_iter().flat_map(|file| BufReader::new(file).lines());
    lines.map_while(Result::ok).filter_map(|line| {
        let (address, rest) = line.split_once(' ')?;
        Some((u64::from_str_radix(address, 16).ok()?, rest.to_owned()))
    })
}

fn code_from_named(named: &stacks::Named) -> Code {
    let mut code = Code::default();
    (code.module, code.has_name) = (named.module.clone(), named.has_name);
    code.kind = match named.kind {
        stacks::CodeKind::Kernel => CodeKind::Kernel,
        stacks::CodeKind::Jit => CodeKind::Jit,
        _ => CodeKind::User,
    };
    (code.address, code.build_id) = (named.address, NamedFile::hex(&named.build_id));
    code.frames = inlined_frames(&named.frames);
    code
}

fn inlined_frames(frames: &[FrameName]) -> InlinedFrames {
    frames.iter().map(|frame| (frame.function.clone(), frame.file.clone(), frame.line)).collect()
}
