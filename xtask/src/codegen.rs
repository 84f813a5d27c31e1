//! `cargo xtask codegen`: Rust code from the FlatBuffers schemas. It is committed, so that nobody
//! else needs flatc.

use crate::cargo::{target_dir, workspace_dir};
use crate::process::{Run, command, on_path};
use anyhow::{Result, ensure};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

/// The same as that of the `flatbuffers` crate.
const FLATC_VERSION: &str = "25.12.19";
const SCHEMAS: &str = "protocol/schema";
const GENERATED: &str = "protocol/src/generated";
const GENERATED_SUFFIX: &str = "_generated.rs";

/// Contents by file name.
type Files = BTreeMap<OsString, String>;

pub fn write() -> Result<()> {
    let dir = workspace_dir().join(GENERATED);
    let (old, new) = (read(&dir, GENERATED_SUFFIX)?, generate()?);
    for name in differences(&old, &new) {
        match new.get(name) {
            Some(code) => fs::write(dir.join(name), code)?,
            None => fs::remove_file(dir.join(name))?,
        }
        eprintln!("xtask: changed {GENERATED}/{}", name.display());
    }
    Ok(())
}

pub fn check() -> Result<()> {
    let (old, new) = (read(&workspace_dir().join(GENERATED), GENERATED_SUFFIX)?, generate()?);
    let stale = differences(&old, &new);
    ensure!(stale.is_empty(), "{stale:?} in {GENERATED} are stale; run `cargo xtask codegen`");
    Ok(())
}

/// The flatc on the `PATH` if it has the right version, or else one fetched into `target/`.
pub fn find_flatc() -> Result<PathBuf> {
    let prefix = target_dir()?.join("flatc");
    let fetched = prefix.join("bin/flatc");
    let fits = |flatc: &PathBuf| {
        let version = command(flatc, "--version").read();
        version.is_ok_and(|version| version.trim().ends_with(FLATC_VERSION))
    };
    if let Some(flatc) = ["flatc".into(), fetched.clone()].into_iter().find(fits) {
        return Ok(flatc);
    }
    let create = format!("create --yes --channel conda-forge flatbuffers={FLATC_VERSION} --prefix");
    ensure!(
        on_path("micromamba"),
        "the generated code needs flatc {FLATC_VERSION}. Put that on the PATH, or install \
         micromamba, or run\n    conda {create} {}",
        prefix.display()
    );
    eprintln!("xtask: fetching flatc {FLATC_VERSION} from conda-forge");
    command("micromamba", &create).arg(&prefix).read()?;
    Ok(fetched)
}

fn generate() -> Result<Files> {
    let schemas = workspace_dir().join(SCHEMAS);
    let out = tempfile::tempdir()?;
    let mut flatc = command(find_flatc()?, "--rust --gen-object-api -o");
    flatc.arg(out.path()).args(read(&schemas, ".fbs")?.keys()).current_dir(&schemas).run()?;
    let files = read(out.path(), GENERATED_SUFFIX)?;
    Ok(files.into_iter().map(|(name, code)| (name, with_bulk_copies(&code))).collect())
}

/// flatc's `unpack` copies a `[ubyte]` byte by byte, and those vectors are the bulk of a recording.
fn with_bulk_copies(code: &str) -> String {
    let byte_vectors = code.lines().filter_map(|line| {
        line.strip_prefix("  pub fn ")?.strip_suffix("(&self) -> ::flatbuffers::Vector<'a, u8> {")
    });
    byte_vectors.fold(code.to_owned(), |code, field| {
        let copy = |how| format!("let x = self.{field}();\n      x.{how}");
        code.replace(&copy("into_iter().collect()"), &copy("bytes().to_vec()"))
    })
}

fn read(dir: &Path, suffix: &str) -> Result<Files> {
    let mut files = Files::new();
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().ends_with(suffix) {
            files.insert(entry.file_name(), fs::read_to_string(entry.path())?);
        }
    }
    Ok(files)
}

fn differences<'a>(old: &'a Files, new: &'a Files) -> Vec<&'a OsString> {
    let names = old.keys().filter(|name| !new.contains_key(*name)).chain(new.keys());
    names.filter(|name| old.get(*name) != new.get(*name)).collect()
}
