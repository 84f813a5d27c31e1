//! The options of every command that reads files.

use crate::binaries::LocalBinaries;
use crate::inputs::{self, Input};
use crate::record::values;
use anyhow::Result;
use clap::error::ErrorKind;
use std::fs::File;
use std::path::{Path, PathBuf};

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Reading")]
pub struct Reading {
    /// Move a file on the timeline, such as load.csv=-1.5s; without FILE, the last one. Repeatable
    #[arg(long, value_name = "[FILE=]TIME", value_parser = offset, allow_hyphen_values = true)]
    offset: Vec<Offset>,
    #[command(flatten)]
    naming: Naming,
}

#[derive(Clone, Default, clap::Args)]
pub struct Naming {
    /// Look under this directory for the programs and debug files of a recording or a perf.data file
    #[arg(long, value_name = "DIR", value_parser = directory)]
    symfs: Option<PathBuf>,
    /// Name the kernel functions of a perf.data file from this copy of /proc/kallsyms
    #[arg(long, value_name = "FILE", value_parser = kallsyms)]
    kallsyms: Option<PathBuf>,
}

#[derive(Clone)]
struct Offset {
    file: Option<PathBuf>,
    shift_ns: i64,
}

impl Reading {
    /// [`inputs::open`], with the offsets applied.
    pub fn open(&self, paths: &[PathBuf]) -> Result<Vec<Input>> {
        let mut inputs = inputs::open(paths)?;
        for Offset { file, shift_ns } in &self.offset {
            let file = file.as_ref().or(paths.last()).map_or(Path::new("-"), PathBuf::as_path);
            let file = if file == Path::new("-") { Path::new(inputs::STDIN_NAME) } else { file };
            let is_meant =
                |input: &&mut Input| input.path.ancestors().any(|path| path.ends_with(file));
            if inputs.iter_mut().filter(is_meant).map(|input| input.shift_ns = *shift_ns).count()
                == 0
            {
                let message =
                    format!("--offset names {}, which is not among the files\n", file.display());
                return Err(clap::Error::raw(ErrorKind::InvalidValue, message).into());
            }
        }
        Ok(inputs)
    }

    pub fn binaries(&self) -> Box<LocalBinaries> {
        self.naming.binaries()
    }
}

impl Naming {
    pub fn binaries(&self) -> Box<LocalBinaries> {
        Box::new(LocalBinaries::new(self.symfs.clone(), self.kallsyms.clone()))
    }
}

fn offset(text: &str) -> Result<Offset, String> {
    let (file, time) =
        text.rsplit_once('=').map_or((None, text), |(file, time)| (Some(file.into()), time));
    let len = values::time(time.strip_prefix(['-', '+']).unwrap_or(time))?;
    let len_ns = i64::try_from(len.as_nanos()).map_err(|_| "that is too long")?;
    Ok(Offset { file, shift_ns: if time.starts_with('-') { -len_ns } else { len_ns } })
}

fn directory(text: &str) -> Result<PathBuf, String> {
    Some(PathBuf::from(text))
        .filter(|path| path.is_dir())
        .ok_or_else(|| "it is not a directory".into())
}

fn kallsyms(text: &str) -> Result<PathBuf, String> {
    use std::os::unix::fs::FileExt;
    let mut start = [0; 8];
    File::open(text)
        .and_then(|file| file.read_exact_at(&mut start, 0))
        .map_err(|error| error.to_string())?;
    match start.iter().all(u8::is_ascii_hexdigit) {
        true => Ok(text.into()),
        false => Err("it is not a copy of /proc/kallsyms; if it is compressed, unpack it".into()),
    }
}
