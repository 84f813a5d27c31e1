//! Formats that are known and not read, each with the command that makes a readable file of it.

use crate::error::LoadError;

struct Unsupported {
    /// With its article.
    name: &'static str,
    has_signature: fn(&[u8]) -> bool,
    /// How the names of its files end.
    endings: &'static [&'static str],
    remedy: &'static str,
}

const FORMATS: &[Unsupported] = &[
    Unsupported {
        name: "a trace.dat file of trace-cmd",
        has_signature: |head| head.starts_with(b"\x17\x08\x44tracing"),
        endings: &["trace.dat"],
        remedy: "convert it with `trace-cmd report -t -i FILE > trace.txt`",
    },
    Unsupported {
        name: "part of a CTF trace, as LTTng writes them",
        has_signature: is_ctf,
        endings: &[".ctf"],
        remedy: "`babeltrace2 DIRECTORY` converts it to text, to make CSV or Chrome trace JSON from",
    },
    Unsupported {
        name: "a Java Flight Recorder (JFR) file",
        has_signature: |head| head.starts_with(b"FLR\0"),
        endings: &[".jfr"],
        remedy: "convert it with async-profiler's `jfrconv -o collapsed FILE stacks.folded`",
    },
    Unsupported {
        name: "a Windows event trace log (ETL)",
        has_signature: is_etl,
        endings: &[".etl"],
        remedy: "convert it to CSV on Windows, with `wpaexporter -i FILE -profile TABLES.wpaProfile` or `tracerpt FILE -of CSV`",
    },
    Unsupported {
        name: "a .NET trace",
        has_signature: |head| {
            head.starts_with(b"Nettrace\x14\0") || head.starts_with(b"Nettrace\0")
        },
        endings: &[".nettrace"],
        remedy: "convert it with `dotnet-trace convert --format Chromium FILE`",
    },
];

/// Wrappings other than gzip and zstd: where the signature is, the signature, a name and a command.
const WRAPPINGS: &[(usize, &[u8], &str, &str)] = &[
    (0, b"\xfd7zXZ\0", "compressed with xz", "xz -dk FILE"),
    (4, b"1AY&SY", "compressed with bzip2", "bzip2 -dk FILE"),
    (0, b"\x04\x22\x4d\x18", "compressed with lz4", "lz4 -d FILE"),
    (0, b"PK\x03\x04", "a zip archive", "unzip FILE"),
    (257, b"ustar", "a tar archive", "tar -xf FILE"),
];
const WRAPPING_ENDINGS: [&str; 8] = [".gz", ".zst", ".xz", ".bz2", ".lz4", ".zip", ".tgz", ".tar"];
const TAR_BLOCK_BYTES: usize = 512;

/// Why a file is refused, going by its first bytes. Ask before any text reader does, since some
/// of these hold text.
pub fn by_content(name: &str, head: &[u8]) -> Option<LoadError> {
    let is_signed = |bytes: &[u8]| FORMATS.iter().find(|format| (format.has_signature)(bytes));
    let wrapping = WRAPPINGS
        .iter()
        .find(|(at, signature, ..)| head.get(*at..).is_some_and(|it| it.starts_with(signature)));
    let Some((.., wrapped, command)) = wrapping else {
        return is_signed(head).map(|format| refusal(name, format.problem()));
    };
    let inside = head.chunks(TAR_BLOCK_BYTES).find_map(is_signed).or_else(|| named(name));
    let unpack = format!("this is {wrapped}; unpack it with `{command}`");
    let problem = match inside {
        Some(format) => format!("{unpack}. In it is {}", format.description()),
        None => unpack,
    };
    Some(refusal(name, problem))
}

/// The same by its name, for a file that no reader has taken.
pub fn by_name(name: &str) -> Option<LoadError> {
    named(name).map(|format| refusal(name, format.problem()))
}

impl Unsupported {
    fn problem(&self) -> String {
        format!("this is {}", self.description())
    }

    fn description(&self) -> String {
        format!("{}, which ringscope does not read; {}", self.name, self.remedy)
    }
}

fn refusal(name: &str, problem: String) -> LoadError {
    LoadError::Unreadable { name: name.to_owned(), problem }
}

fn named(name: &str) -> Option<&'static Unsupported> {
    let name = name.to_ascii_lowercase();
    let name = WRAPPING_ENDINGS.iter().fold(&*name, |name, ending| name.trim_end_matches(ending));
    FORMATS.iter().find(|format| format.endings.iter().any(|ending| name.ends_with(ending)))
}

/// Its metadata as text, in packets or as CTF 2's JSON; a stream; or LTTng's index of one.
fn is_ctf(head: &[u8]) -> bool {
    const MAGICS: [u32; 3] = [0x75d1_1d57, 0xc1fc_1fc1, 0xc1f1_dcc1];
    let has_magic = |magic: &u32| {
        head.starts_with(&magic.to_le_bytes()) || head.starts_with(&magic.to_be_bytes())
    };
    MAGICS.iter().any(has_magic)
        || head.starts_with(b"/* CTF 1")
        || (head.starts_with(b"\x1e") && memchr::memmem::find(head, b"\"preamble\"").is_some())
}

/// It has no magic number. It starts with a buffer's size, and after the buffer's header of 72 bytes
/// comes the system event, of version 2 and for 32 or 64 bits, that describes the log.
fn is_etl(head: &[u8]) -> bool {
    head.first() == Some(&0) && matches!(head.get(72..80), Some([2, 0, 1 | 2, 0xc0, _, _, 0, 0]))
}
