//! The secret that a viewer must show. It has no `Debug` or `Display`, so it cannot be logged.

use crate::sudo::as_invoker;
use anyhow::{Context, Result, ensure};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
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
        let text = io::read_to_string(file.take(2 * MAX_TOKEN_BYTES as u64))?;
        let token = text.trim();
        ensure!(!token.is_empty(), "it is empty; remove it to have a random token written there");
        ensure!(
            token.len() <= MAX_TOKEN_BYTES && !token.contains('\n'),
            "it must hold one line of at most {MAX_TOKEN_BYTES} bytes"
        );
        Ok(Self(token.to_owned()))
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

/// 128 bits from the kernel's generator.
pub fn random_hex() -> Result<String> {
    let mut bytes = [0; 16];
    File::open("/dev/urandom")
        .and_then(|mut source| source.read_exact(&mut bytes))
        .context("cannot read /dev/urandom")?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
