//! One page that holds the viewer and an excerpt, and opens from disk.
//!
//! It is the viewer's own `index.html`, with the contents of each file in place of its name.

use std::io::{self, Write};

use base64::engine::general_purpose::STANDARD;
use base64::write::EncoderWriter;
use flate2::Compression;
use flate2::write::GzEncoder;
use ringscope_analysis::late::{Incident, IncidentKind};
use ringscope_analysis::report::Filter;
use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{Model, TrackKind};
use serde::{Deserialize, Serialize};

use crate::excerpt::write_excerpt;
use crate::redact::Redaction;

/// As text, this is within the longest string that browsers hold.
const MAX_EXCERPT_BYTES: usize = 256 << 20;
/// The page can reach no server, whatever it is made to show.
const POLICY: &str = "default-src 'none'; script-src data: blob: 'wasm-unsafe-eval'; \
                      worker-src blob:; style-src data: 'unsafe-inline'; img-src data:; \
                      connect-src data:; base-uri 'none'; form-action 'none'";

/// The viewer's files, by name.
pub type ViewerFiles<'a> = [(&'a str, &'a [u8])];

/// What the page shows first. Threads go by their tids, which an excerpt keeps.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FirstView {
    /// What the page calls its recording. The writer sets it.
    pub title: String,
    pub view: Option<TimeRange>,
    pub finding: Option<FindingPlace>,
    pub pins: Vec<(u32, TrackKind)>,
    /// Each with its note.
    pub marks: Vec<(TimeRange, String)>,
}

/// A finding in terms that hold when its recording is read again, or exported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FindingPlace {
    pub tid: u32,
    pub range: TimeRange,
    pub kind: IncidentKind,
    pub expected_ns: Option<i64>,
}

impl FindingPlace {
    /// `zero` is the time at which the incident's recording starts.
    pub fn of(incident: &Incident, zero: TimeNs) -> Self {
        let Incident { tid, kind, expected_ns, start_ns, duration_ns, .. } = *incident;
        Self {
            tid,
            range: TimeRange::new(zero + start_ns, zero + start_ns + duration_ns),
            kind,
            expected_ns,
        }
    }
}

impl FirstView {
    /// The names of the two files that only an exported page has.
    pub const FILE: &str = "first-view.json";
    pub const RECORDING_FILE: &str = "export.rscope";

    pub fn from_json(json: &str) -> Option<Self> {
        serde_json::from_str(json).ok()
    }
}

pub fn write_html(
    model: &Model,
    filter: &Filter,
    mut redaction: Option<&mut Redaction>,
    (files, mut first_view): (&ViewerFiles<'_>, FirstView),
    out: &mut dyn Write,
) -> io::Result<()> {
    let file = |wanted: &str| {
        let missing = || {
            io::Error::other(format!(
                "this ringscope's viewer lacks {wanted}; build it without RINGSCOPE_VIEWER_DIR"
            ))
        };
        files.iter().find(|(name, _)| *name == wanted).map(|file| file.1).ok_or_else(missing)
    };
    let first_file = model.sources.values().find_map(|source| source.files.first());
    first_view.title =
        first_file.and_then(|path| path.rsplit('/').next()).unwrap_or("Recording").to_owned();
    if let Some(redaction) = &mut redaction {
        first_view.title = "Redacted recording".to_owned();
        first_view.marks.iter_mut().for_each(|(_, note)| *note = redaction.mark(note));
    }
    for line in String::from_utf8_lossy(file("index.html")?).lines() {
        if line.contains("</head>") {
            write_link(out, FirstView::FILE, |out| Ok(serde_json::to_writer(out, &first_view)?))?;
            write_link(out, FirstView::RECORDING_FILE, |out| {
                let mut limited = Limited { out, room_bytes: MAX_EXCERPT_BYTES };
                write_excerpt(model, filter, redaction.take(), &mut limited)
            })?;
        }
        match reference(line) {
            Some((before, attribute, name, after)) => {
                let contents = file(name)?;
                write!(out, "{before}")?;
                write_reference(out, attribute, name, |out| out.write_all(contents))?;
                writeln!(out, "{after}")?;
            }
            None => writeln!(out, "{line}")?,
        }
        if line.contains("<meta charset") {
            writeln!(out, r#"<meta http-equiv="Content-Security-Policy" content="{POLICY}">"#)?;
        }
    }
    Ok(())
}

/// What precedes a line's `href` or `src`, which of them it is, its value, and what follows.
fn reference(line: &str) -> Option<(&str, &'static str, &str, &str)> {
    ["href", "src"].into_iter().find_map(|attribute| {
        let (before, rest) = line.split_once(&format!(" {attribute}=\""))?;
        let (name, after) = rest.split_once('"')?;
        Some((before, attribute, name, after))
    })
}

fn write_link(
    out: &mut dyn Write,
    name: &str,
    contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    write!(out, r#"<link rel="ringscope-file""#)?;
    write_reference(out, "href", name, contents)?;
    writeln!(out, ">")
}

fn write_reference(
    out: &mut dyn Write,
    attribute: &str,
    name: &str,
    contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let media_type = match name.rsplit('.').next() {
        Some("css") => "text/css;charset=utf-8",
        Some("js") => "text/javascript;charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("wasm") => "application/gzip",
        _ => "application/octet-stream",
    };
    write!(out, r#" data-name="{name}" {attribute}="data:{media_type};base64,"#)?;
    let mut base64 = EncoderWriter::new(out, &STANDARD);
    if media_type == "application/gzip" {
        let mut gzip = GzEncoder::new(&mut base64, Compression::new(3));
        contents(&mut gzip)?;
        gzip.finish()?;
    } else {
        contents(&mut base64)?;
    }
    base64.finish()?.write_all(b"\"")
}

struct Limited<'a> {
    out: &'a mut dyn Write,
    room_bytes: usize,
}

impl Write for Limited<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.room_bytes = self.room_bytes.checked_sub(bytes.len()).ok_or_else(|| {
            io::Error::other(format!(
                "a page holds at most {} MiB of a recording; export a shorter range or one finding",
                MAX_EXCERPT_BYTES >> 20
            ))
        })?;
        self.out.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
