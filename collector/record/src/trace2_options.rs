//! What can be asked of the Trace2 source.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// Where Git commands that the recorder did not start send their Trace2 events.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Trace2Listen {
    /// A private directory, which is removed at the end.
    #[default]
    Private,
    /// This directory, made if need be. Git's files stay in it.
    Directory(PathBuf),
    /// A stream socket at this path. Git waits while the recorder is stopped.
    Socket(PathBuf),
}

/// A socket is `af_unix:PATH` as for Git, a path that ends in `.sock`, or that of a socket.
impl FromStr for Trace2Listen {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let path = Path::new(text);
        let is_socket = match path.metadata() {
            Ok(file) => file.file_type().is_socket(),
            Err(_) => text.ends_with(".sock") || text.ends_with(".socket"),
        };
        match text.strip_prefix("af_unix:") {
            Some(rest) if rest.starts_with("dgram:") => {
                Err("a datagram socket loses long events; use af_unix:stream:PATH")
            }
            Some(rest) => Ok(Self::Socket(rest.strip_prefix("stream:").unwrap_or(rest).into())),
            None if is_socket => Ok(Self::Socket(path.into())),
            None => Ok(Self::Directory(path.into())),
        }
    }
}
