//! The secret that a viewer must show. It has no `Debug` or `Display`, so it cannot be logged.

use crate::sudo::as_invoker;
use crate::terminal::note;
use anyhow::{Context, Result, ensure};
use rustix::fs::{FileType, Mode, fchmod, fstat};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use subtle::ConstantTimeEq;

const MAX_TOKEN_BYTES: usize = 1024;

pub struct Token(String);

impl Token {
    pub fn random() -> Result<Self> {
        Ok(Self(random_hex()?))
    }

    /// Reads the token in `path`. If there is no such file, it is made with a random one.
    pub fn from_file(path: &Path) -> Result<Self> {
        let token = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Self::create(path),
            file => file.map_err(Into::into).and_then(Self::read),
        };
        token.with_context(|| format!("cannot use the token file {}", path.display()))
    }

    fn create(path: &Path) -> Result<Self> {
        let token = Self::random()?;
        let mut file =
            as_invoker(|| File::options().write(true).create_new(true).mode(0o600).open(path))?;
        writeln!(file, "{}", token.0)?;
        Ok(token)
    }

    fn read(file: File) -> Result<Self> {
        // Its group may be meant to have the token.
        if close_to_others(&file, Mode::RWXO, "the token file").is_err() {
            note!("warning: every user can read the token file, and its mode cannot be changed");
        }
        let text = io::read_to_string(file.take(2 * MAX_TOKEN_BYTES as u64))?;
        let token = text.trim();
        ensure!(!token.is_empty(), "it is empty; remove it to have a random token written there");
        ensure!(
            token.len() <= MAX_TOKEN_BYTES && !token.contains('\n'),
            "it must hold one line of at most {MAX_TOKEN_BYTES} bytes"
        );
        Ok(Self(token.to_owned()))
    }

    /// Writes it to a new temporary file that only our user can read.
    pub fn save(&self) -> Result<PathBuf> {
        let create =
            || Ok(tempfile::Builder::new().prefix("ringscope-token-").tempfile()?.keep()?);
        let (mut file, path) =
            as_invoker(create).context("cannot store the token; give --token-file")?;
        writeln!(file, "{}", self.0)?;
        Ok(path)
    }

    /// Takes the same time wherever the first difference is.
    pub fn matches(&self, offered: &str) -> bool {
        self.0.as_bytes().ct_eq(offered.as_bytes()).into()
    }

    /// The token, percent-encoded.
    pub fn for_url(&self) -> String {
        let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            true => char::from(byte).to_string(),
            false => format!("%{byte:02X}"),
        };
        self.0.bytes().map(encode).collect()
    }
}

/// Whether the token may be printed. A log file that others could read is closed to them first.
pub fn make_stderr_private() -> bool {
    // systemd names the device and the inode of its log stream.
    let is_journal = fstat(io::stderr()).is_ok_and(|stderr| {
        std::env::var("JOURNAL_STREAM") == Ok(format!("{}:{}", stderr.st_dev, stderr.st_ino))
    });
    let what = "this log, which gets the token,";
    !is_journal && close_to_others(io::stderr(), Mode::RWXG | Mode::RWXO, what).is_ok()
}

/// Takes `rights` from the mode of an ordinary file.
fn close_to_others(file: impl AsFd, rights: Mode, what: &str) -> io::Result<()> {
    let mode = fstat(&file)?.st_mode;
    if FileType::from_raw_mode(mode).is_file() && Mode::from_raw_mode(mode).intersects(rights) {
        let private = Mode::from_raw_mode(mode) - rights;
        fchmod(file, private)?;
        note!("{what} was open to other users; its mode is now {:o}", private.bits());
    }
    Ok(())
}

/// 128 bits from the kernel's generator.
pub fn random_hex() -> Result<String> {
    let mut bytes = [0; 16];
    File::open("/dev/urandom")
        .and_then(|mut source| source.read_exact(&mut bytes))
        .context("cannot read /dev/urandom")?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
