//! Where the debug files of a recording's binaries are found by their build ids.

mod debuginfod;
mod symfs;

use std::path::PathBuf;

use ringscope_stacks::{Detail, NamedFile};

use crate::terminal::note;
use debuginfod::Debuginfod;
use symfs::Symfs;

pub struct DebugFiles {
    symfs: Option<Symfs>,
    debuginfod: Option<Debuginfod>,
}

impl DebugFiles {
    pub fn new(symfs: Option<PathBuf>) -> Self {
        Self { symfs: symfs.map(Symfs::new), debuginfod: Debuginfod::from_environment() }
    }

    pub fn has_any_place(&self) -> bool {
        self.symfs.is_some() || self.debuginfod.is_some()
    }

    /// `build_id` is in hexadecimal, and comes from a file that anyone may have written.
    pub fn find(&mut self, build_id: &str, module: &str, lacks_names: bool) -> Option<NamedFile> {
        let byte = |pair: &[u8]| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
        let id: Vec<u8> = build_id.as_bytes().chunks(2).map(byte).collect::<Option<_>>()?;
        let local = self.symfs.as_mut().and_then(|symfs| symfs.find(&id, module));
        let may_be_better = local.as_ref().is_none_or(|file| file.detail < Detail::Lines);
        let server = self.debuginfod.as_mut().filter(|_| may_be_better);
        let found = server.and_then(|server| server.find(&id, module)).or(local);
        if let Some(symfs) = self.symfs.as_ref().filter(|_| lacks_names)
            && found.as_ref().is_none_or(|file| file.detail == Detail::Exports)
        {
            note!(
                "{} has no symbols for {module} with the build id {build_id}",
                symfs.dir.display()
            );
        }
        found
    }
}
