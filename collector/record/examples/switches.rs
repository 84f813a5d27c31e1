//! Prints `time: previous -> next` for each context switch: from the kernel for one second, which
//! needs root, or from a recording.
//!
//!     switches
//!     switches recording.rscope

use std::collections::HashSet;
use std::error::Error;
use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

use ringscope_perf::{CpuSet, Ring, Schema, Scope};
use ringscope_protocol::batch::UnpackedBatch;
use ringscope_protocol::frame::{FrameDecoder, FrameKind, FrameSplitter, Piece};
use ringscope_protocol::payload::{self, Checkpoint, Definitions};
use ringscope_protocol::perf::{EventDecoder, Records};
use ringscope_protocol::tracepoint::SchedSwitchDecoder;

const EVENT: &str = "sched:sched_switch";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> std::process::ExitCode {
    let out = &mut io::stdout().lock();
    let outcome = match std::env::args_os().nth(1) {
        None => from_kernel(Duration::from_secs(1), out),
        Some(path) => {
            std::fs::File::open(path).map_err(Into::into).and_then(|file| from_file(file, out))
        }
    };
    outcome.map_or_else(
        |error| {
            eprintln!("switches: {error}");
            1.into()
        },
        |()| 0.into(),
    )
}

pub fn from_kernel(duration: Duration, out: &mut impl Write) -> Result<()> {
    let schema = Schema::from_name(EVENT)?;
    let mut described = schema.describe();
    let mut rings = Vec::new();
    for cpu in CpuSet::online()?.iter() {
        let event = schema.open(Scope::AllTasks, Some(cpu))?;
        let ring = Ring::on_cpu(cpu, 1 << 20)?;
        event.write_to(&ring)?;
        event.enable()?;
        described.ids.push(event.id());
        rings.push((ring, event));
    }
    let printer = Printer::new(&described)?;
    let (start, mut bytes) = (Instant::now(), Vec::new());
    while start.elapsed() < duration {
        rings[0].0.poll(Duration::from_millis(10))?;
        for (ring, _) in &rings {
            bytes.clear();
            ring.read(&mut bytes);
            printer.print(&bytes, out)?;
        }
    }
    Ok(())
}

pub fn from_file(mut file: impl Read, out: &mut impl Write) -> Result<()> {
    let (mut splitter, mut decoder) = (FrameSplitter::default(), FrameDecoder::default());
    let (mut printer, mut chunk) = (None::<Printer>, vec![0; 64 << 10]);
    while let len @ 1.. = file.read(&mut chunk)? {
        splitter.feed(&chunk[..len]);
        while let Some(piece) = splitter.next_piece() {
            let Piece::Frame(frame) = piece else { continue };
            let schemas = match (frame.header.kind, &printer) {
                (FrameKind::CHECKPOINT, _) => {
                    decoder.decode::<Checkpoint>(&frame)?.definitions.schemas
                }
                (FrameKind::DEFINITIONS, _) => decoder.decode::<Definitions>(&frame)?.schemas,
                (FrameKind::BATCH, Some(printer)) => {
                    printer.print(
                        &UnpackedBatch::new(decoder.decode(&frame)?)?.to_ring_bytes(),
                        out,
                    )?;
                    continue;
                }
                _ => continue,
            };
            if let Some(schema) = schemas.iter().find(|schema| schema.name == EVENT) {
                printer = Some(Printer::new(schema)?);
            }
        }
    }
    printer.map(drop).ok_or_else(|| format!("that is no recording of {EVENT}").into())
}

/// Decodes ring bytes, wherever they came from. Each CPU's lines are in order.
struct Printer {
    ids: HashSet<u64>,
    event: EventDecoder,
    switch: SchedSwitchDecoder,
}

impl Printer {
    fn new(schema: &payload::Schema) -> Result<Self> {
        let event = EventDecoder::new(schema)?;
        let switch =
            SchedSwitchDecoder::new(event.format.as_ref().ok_or("the event has no format")?)?;
        Ok(Self { ids: schema.ids.iter().copied().collect(), event, switch })
    }

    fn print(&self, ring_bytes: &[u8], out: &mut impl Write) -> io::Result<()> {
        for record in Records::new(ring_bytes) {
            if record.identifier().is_some_and(|id| self.ids.contains(&id))
                && let Some(sample) = self.event.sample(record)
                && let Some(time_ns) = sample.origin.time_ns
                && let Some(switch) = self.switch.decode(sample.raw)
            {
                let (previous, next) =
                    (switch.prev_comm.escape_ascii(), switch.next_comm.escape_ascii());
                writeln!(out, "{time_ns}: {previous} -> {next}")?;
            }
        }
        Ok(())
    }
}
