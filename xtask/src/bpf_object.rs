//! The BPF object, compiled from its C source. It is committed, so that nobody else needs clang.

use crate::cargo::workspace_dir;
use crate::process::{Run, command};
use crate::programs;
use anyhow::{Result, ensure};
use std::fs;

const SOURCES: &str = "collector/bpf/programs";
const OBJECT: &str = "collector/bpf/src/generated/programs.o";
/// Nothing of this machine may reach the object, whose types and source lines come from `-g`.
const FLAGS: &str = "--target=bpfel -mcpu=v3 -O2 -g -fdebug-compilation-dir=. -fno-ident \
                     -ffreestanding -Wall -Wextra -Werror";

pub fn write() -> Result<()> {
    let (path, new) = (workspace_dir().join(OBJECT), compile()?);
    if fs::read(&path).ok().as_ref() != Some(&new) {
        fs::write(path, new)?;
        eprintln!("xtask: changed {OBJECT}");
    }
    Ok(())
}

pub fn check() -> Result<()> {
    let is_current = fs::read(workspace_dir().join(OBJECT))? == compile()?;
    ensure!(is_current, "{OBJECT} is stale; run `cargo xtask codegen`");
    Ok(())
}

pub fn check_format() -> Result<()> {
    let paths = fs::read_dir(workspace_dir().join(SOURCES))?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|it| it == "c" || it == "h"));
    command(programs::CLANG_FORMAT.0, "--dry-run --Werror").args(paths).run()
}

fn compile() -> Result<Vec<u8>> {
    programs::install(programs::FOR_BPF)?;
    let object = tempfile::NamedTempFile::new()?;
    let mut clang = command(programs::CLANG.0, &format!("{FLAGS} -c programs.c -o"));
    clang.arg(object.path()).current_dir(workspace_dir().join(SOURCES)).run()?;
    command(programs::LLVM_STRIP.0, "--strip-debug").arg(object.path()).run()?;
    Ok(fs::read(object.path())?)
}
