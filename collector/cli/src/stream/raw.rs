//! `stream --raw`: every frame of a recording, and every perf record in it, as they are stored.
//!
//! A record lies in a compressed frame, so its place is the frame's offset in the file and its own
//! offset among the frame's unpacked records.

use crate::inputs::Input;
use crate::terminal::{note, write_json};
use anyhow::{Context, Result, ensure};
use ringscope_model::escape::plain;
use ringscope_protocol::batch::UnpackedBatch;
use ringscope_protocol::frame::{Frame, FrameDecoder, FrameError, FrameKind, FrameSplitter, Piece};
use ringscope_protocol::payload::{Checkpoint, Definitions};
use serde::Serialize;
use std::collections::HashMap;
use std::fmt::{self, Write as _};
use std::io::{self, Read, Write};
use std::rc::Rc;

/// The frame kinds from 1 on. Others are shown by number.
const FRAME_NAMES: &[&str] =
    &["header", "definitions", "checkpoint", "batch", "progress", "status", "end", "readings"];

pub fn print(mut input: Input, json: bool, out: &mut impl Write) -> Result<()> {
    let file = input.path.display().to_string();
    let mut dump = Dump { file: &file, json, out, names: StreamNames::default() };
    let (mut splitter, mut decoder) = (FrameSplitter::default(), FrameDecoder::default());
    let mut buffer = vec![0; 1 << 20];
    let mut has_frames = false;
    loop {
        let len = input.file.read(&mut buffer).with_context(|| format!("cannot read {file}"))?;
        if len == 0 {
            break;
        }
        splitter.feed(&buffer[..len]);
        while let Some(piece) = splitter.next_piece() {
            match piece {
                Piece::Frame(frame) => {
                    has_frames = true;
                    dump.frame(&frame, &mut decoder)?;
                }
                Piece::Damage { offset, len_bytes } => {
                    dump.line(offset, Line::Damage { len_bytes })?;
                }
            }
        }
        dump.out.flush()?;
    }
    ensure!(has_frames, "{file} is not a ringscope recording, and --raw reads nothing else");
    if let Some((offset, len_bytes)) = splitter.leftover() {
        dump.line(offset, Line::Damage { len_bytes })?;
    }
    Ok(dump.out.flush()?)
}

struct Dump<'a, W> {
    file: &'a str,
    json: bool,
    out: &'a mut W,
    names: StreamNames,
}

#[derive(Default)]
struct StreamNames {
    event_by_id: HashMap<u64, Rc<str>>,
    cpu_by_stream: HashMap<u32, i32>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Line {
    Frame {
        kind: String,
        stream: u32,
        sequence: u64,
        len_bytes: usize,
    },
    Record {
        offset_in_frame: usize,
        kind: &'static str,
        cpu: Option<i32>,
        clock_ns: u64,
        event: Option<String>,
        hex: String,
    },
    /// Bytes that are no whole, good frame.
    Damage {
        len_bytes: u64,
    },
}

impl<W: Write> Dump<'_, W> {
    fn frame(&mut self, frame: &Frame, decoder: &mut FrameDecoder) -> io::Result<()> {
        let (FrameKind(number), place) = (frame.header.kind, frame.header.place);
        let name = FRAME_NAMES.get(usize::from(number).wrapping_sub(1));
        let line = Line::Frame {
            kind: name.map_or_else(|| number.to_string(), |name| name.to_string()),
            stream: place.stream,
            sequence: place.sequence,
            len_bytes: frame.header.frame_bytes(),
        };
        self.line(frame.offset, line)?;
        match self.names.read(frame, decoder) {
            Ok(Some(batch)) => self.records(frame, &batch)?,
            Ok(None) => {}
            Err(error) => note!("{}: the frame at offset {}: {error}", self.file, frame.offset),
        }
        Ok(())
    }

    fn records(&mut self, frame: &Frame, batch: &UnpackedBatch) -> io::Result<()> {
        let cpu = self.names.cpu_by_stream.get(&frame.header.place.stream).copied();
        let ring_bytes = batch.to_ring_bytes();
        let mut offset_in_frame = 0;
        for pick in batch.picks() {
            let entry = batch.entry(pick.entry);
            let mut hex = String::new();
            for byte in &ring_bytes[offset_in_frame..][..entry.bytes().len()] {
                write!(hex, "{byte:02x}").expect("a string takes anything");
            }
            let event = entry.identifier().and_then(|id| self.names.event_by_id.get(&id));
            let line = Line::Record {
                offset_in_frame,
                kind: entry.kind().name(),
                cpu: cpu.filter(|&cpu| cpu >= 0),
                clock_ns: pick.time_ns,
                event: event.map(|name| name.to_string()),
                hex,
            };
            self.line(frame.offset, line)?;
            offset_in_frame += entry.bytes().len();
        }
        Ok(())
    }

    fn line(&mut self, offset: u64, line: Line) -> io::Result<()> {
        #[derive(Serialize)]
        struct Placed<'a> {
            file: &'a str,
            offset: u64,
            #[serde(flatten)]
            line: Line,
        }
        match self.json {
            true => write_json(self.out, &Placed { file: self.file, offset, line }),
            false => writeln!(self.out, "{}:{offset}{line}", plain(self.file)),
        }
    }
}

impl StreamNames {
    /// Takes in what `frame` defines, or returns its records.
    fn read(
        &mut self,
        frame: &Frame,
        decoder: &mut FrameDecoder,
    ) -> Result<Option<UnpackedBatch>, FrameError> {
        let definitions = match frame.header.kind {
            FrameKind::BATCH => return UnpackedBatch::new(decoder.decode(frame)?).map(Some),
            FrameKind::DEFINITIONS => decoder.decode::<Definitions>(frame)?,
            FrameKind::CHECKPOINT => *decoder.decode::<Checkpoint>(frame)?.definitions,
            _ => return Ok(None),
        };
        for schema in definitions.schemas {
            let name = Rc::<str>::from(schema.name);
            self.event_by_id.extend(schema.ids.iter().map(|&id| (id, name.clone())));
        }
        self.cpu_by_stream.extend(definitions.streams.iter().map(|stream| (stream.id, stream.cpu)));
        Ok(None)
    }
}

impl fmt::Display for Line {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Frame { kind, stream, sequence, len_bytes } => {
                write!(out, " frame {kind} stream={stream} sequence={sequence} bytes={len_bytes}")
            }
            Self::Record { offset_in_frame, kind, cpu, clock_ns, event, hex } => {
                write!(out, "+{offset_in_frame} {kind} clock_ns={clock_ns}")?;
                cpu.iter().try_for_each(|cpu| write!(out, " cpu={cpu}"))?;
                event.iter().try_for_each(|event| write!(out, " event={}", plain(event)))?;
                write!(out, " {hex}")
            }
            Self::Damage { len_bytes } => write!(out, " damaged or cut short, bytes={len_bytes}"),
        }
    }
}
