//! Gathers the viewer: the files of `web/static`, and `viewer/app` compiled to WebAssembly.

use crate::nested::{self, Library};
use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};
use wasm_bindgen_cli_support::Bindgen;

const WASM_TARGET: &str = "wasm32-unknown-unknown";

/// Files by the path under which they are served.
type Files = BTreeMap<String, PathBuf>;

/// Writes `$OUT_DIR/viewer_files.rs`, a slice of (path, contents).
pub fn embed() -> Result<()> {
    println!("cargo::rerun-if-env-changed=RINGSCOPE_VIEWER_DIR");
    let prebuilt = env::var_os("RINGSCOPE_VIEWER_DIR");
    let dir = nested::workspace_dir().join(prebuilt.as_deref().unwrap_or("web/static".as_ref()));
    nested::watch(&dir);
    let mut files = Files::new();
    gather(&dir, "", &mut files)?;
    ensure!(files.contains_key("index.html"), "{} has no index.html", dir.display());
    if prebuilt.is_none() {
        gather(&build_wasm()?, "", &mut files)?;
    }

    let mut code = String::from("&[\n");
    for (name, path) in files {
        writeln!(code, "    ({name:?}, include_bytes!({path:?})),")?;
    }
    Ok(fs::write(nested::out_dir().join("viewer_files.rs"), code + "]\n")?)
}

fn gather(dir: &Path, prefix: &str, files: &mut Files) -> Result<()> {
    for entry in fs::read_dir(dir).with_context(|| format!("cannot read {}", dir.display()))? {
        let entry = entry?;
        let file_name = entry.file_name().to_string_lossy().into_owned();
        let name = format!("{prefix}{file_name}");
        if file_name.starts_with('.') || name.ends_with(".d.ts") {
            continue;
        }
        if entry.path().is_dir() {
            gather(&entry.path(), &format!("{name}/"), files)?;
        } else {
            files.insert(name, entry.path());
        }
    }
    Ok(())
}

/// Returns the directory that holds `viewer.js` and `viewer_bg.wasm`.
fn build_wasm() -> Result<PathBuf> {
    ensure_wasm_target()?;
    let release = env::var("PROFILE")? == "release";
    let wasm = Library {
        package: "ringscope-viewer",
        crate_types: "cdylib",
        features: "",
        // Every browser that has the workers that the viewer needs has these too.
        rustc_flags: &["-Ctarget-feature=+simd128"],
        target: WASM_TARGET,
        profile: if release { "viewer" } else { "viewer-dev" },
        artifact: "ringscope_viewer.wasm",
    }
    .build()?;

    let bound = wasm.with_file_name("bound");
    let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    if modified(&bound.join("viewer.js")) <= modified(&wasm) {
        Bindgen::new()
            .input_path(&wasm)
            .out_name("viewer")
            // A page from disk cannot start a worker that is a module.
            .no_modules(true)?
            .typescript(false)
            .omit_default_module_path(true)
            .generate(&bound)?;
    }
    Ok(bound)
}

fn ensure_wasm_target() -> Result<()> {
    let rustc = env::var_os("RUSTC").context("RUSTC is not set")?;
    let libdir = Command::new(rustc)
        .args(["--print", "target-libdir", "--target", WASM_TARGET])
        .output()
        .context("cannot run rustc")?;
    let libdir = PathBuf::from(String::from_utf8(libdir.stdout)?.trim_end());
    if !libdir.is_dir() {
        // Whether or not there is a rustup, the check below tells the outcome.
        let _ = Command::new("rustup").args(["target", "add", WASM_TARGET]).status();
    }
    ensure!(
        libdir.is_dir(),
        "the viewer needs Rust's WebAssembly target, which could not be added. Run\n    \
         rustup target add {WASM_TARGET}\n\
         or set RINGSCOPE_VIEWER_DIR to a folder that holds a built viewer"
    );
    Ok(())
}
