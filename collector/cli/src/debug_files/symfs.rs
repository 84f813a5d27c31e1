//! Finds the file with a build id under the directory of `--symfs`, wherever it lies there.

use std::collections::{HashMap, VecDeque};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ringscope_stacks::{Detail, NamedFile};

use crate::progress;

/// So many entries are listed, nearest first, and so many files are opened whatever their names.
const MAX_LISTED: usize = 500_000;
const MAX_OPENED: usize = 20_000;

pub struct Symfs {
    pub dir: PathBuf,
    files: Option<Vec<PathBuf>>,
    by_build_id: Option<HashMap<Vec<u8>, Vec<PathBuf>>>,
}

impl Symfs {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir, files: None, by_build_id: None }
    }

    /// The one that tells most. `module` is the name that the binary had.
    pub fn find(&mut self, build_id: &[u8], module: &str) -> Option<NamedFile> {
        let best = |paths: &mut dyn Iterator<Item = &PathBuf>| {
            paths.filter_map(|path| NamedFile::open(path, build_id)).max_by_key(|file| file.detail)
        };
        let id = NamedFile::hex(build_id);
        let tail = format!(".build-id/{}/{}.debug", id.get(..2)?, id.get(2..)?);
        let usual = [format!("usr/lib/debug/{tail}"), tail, format!("{id}/debuginfo")];
        let mut found = best(&mut usual.map(|path| self.dir.join(path)).iter());
        if found.is_none() {
            let files = self
                .files
                .get_or_insert_with(|| progress::during("listing --symfs", || list(&self.dir)));
            let is_alike = |path: &&PathBuf| {
                path.file_name().is_some_and(|it| it.to_string_lossy().starts_with(module))
            };
            found = best(&mut files.iter().filter(is_alike));
            if found.as_ref().is_none_or(|file| file.detail < Detail::Lines) {
                let index = self
                    .by_build_id
                    .get_or_insert_with(|| progress::during("reading --symfs", || index(files)));
                let others = best(&mut index.get(build_id).into_iter().flatten());
                found = found.into_iter().chain(others).max_by_key(|file| file.detail);
            }
        }
        found
    }
}

/// It keeps to the directory's file system, and follows links only to files.
fn list(top: &Path) -> Vec<PathBuf> {
    let device = |path: &Path| path.metadata().ok().map(|it| it.dev());
    let (mut files, mut dirs, mut room) =
        (Vec::new(), VecDeque::from([top.to_owned()]), MAX_LISTED);
    while let Some(dir) = dirs.pop_front() {
        let entries = fs::read_dir(&dir).into_iter().flatten().flatten().take(room);
        let mut entries: Vec<_> =
            entries.map(|it| (it.path(), it.file_type().is_ok_and(|it| it.is_dir()))).collect();
        room -= entries.len();
        entries.sort();
        for (path, is_dir) in entries {
            match is_dir {
                true => dirs.extend((device(&path) == device(top)).then_some(path)),
                false => files.push(path),
            }
        }
    }
    files
}

fn index(files: &[PathBuf]) -> HashMap<Vec<u8>, Vec<PathBuf>> {
    let mut index: HashMap<_, Vec<_>> = HashMap::new();
    for path in files.iter().take(MAX_OPENED) {
        NamedFile::build_id(path)
            .into_iter()
            .for_each(|id| index.entry(id).or_default().push(path.clone()));
    }
    index
}
