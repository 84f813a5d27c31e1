//! A made-up Chrome trace, as a server's tracing library would write it: nested spans of several
//! threads, each written when it ends, half of them with arguments, and a counter.

use anyhow::Result;
use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::path::Path;

const THREADS: usize = 16;
const NAMES: u64 = 500;
const MAX_DEPTH: u64 = 8;

struct Writer {
    out: BufWriter<File>,
    random: u64,
    spans: u64,
}

/// Writes at least `len_bytes`, and returns the number of spans.
pub fn write(path: &Path, len_bytes: u64) -> Result<u64> {
    let mut writer = Writer { out: BufWriter::new(File::create(path)?), random: 1, spans: 0 };
    let mut times_ns = [1_000_000_000; THREADS];
    writeln!(writer.out, r#"{{"traceEvents":["#)?;
    while writer.out.stream_position()? < len_bytes {
        let (thread, time_ns) =
            times_ns.iter_mut().enumerate().min_by_key(|(_, ns)| **ns).expect("there are threads");
        let (ts, queued) = (micros(*time_ns), writer.below(100));
        writeln!(
            writer.out,
            r#"{{"name":"queue","ph":"C","ts":{ts},"pid":1,"args":{{"length":{queued}}}}},"#
        )?;
        *time_ns = writer.span(thread + 1, *time_ns, 0)? + writer.below(200_000);
    }
    writeln!(
        writer.out,
        r#"{{"name":"process_name","ph":"M","pid":1,"args":{{"name":"server"}}}}]}}"#
    )?;
    writer.out.flush()?;
    Ok(writer.spans)
}

impl Writer {
    /// Returns when it ends.
    fn span(&mut self, tid: usize, start_ns: u64, depth: u64) -> Result<u64> {
        let mut end_ns = start_ns + 2000 + self.below(20_000);
        for _ in 0..if depth < MAX_DEPTH { self.below(4) } else { 0 } {
            end_ns = self.span(tid, end_ns, depth + 1)? + 2000 + self.below(5000);
        }
        let (name, ts, dur) = (self.below(NAMES), micros(start_ns), micros(end_ns - start_ns));
        write!(
            self.out,
            r#"{{"name":"Handler::step_{name}","cat":"server","ph":"X","ts":{ts},"dur":{dur},"pid":1,"tid":{tid}"#
        )?;
        if name.is_multiple_of(2) {
            let (request, bytes) = (self.spans / 100, self.below(65_536));
            write!(
                self.out,
                r#","args":{{"request":{request},"bytes":{bytes},"route":"/api/{name}"}}"#
            )?;
        }
        writeln!(self.out, "}},")?;
        self.spans += 1;
        Ok(end_ns)
    }

    /// From a xorshift generator, so that every run gets the same trace.
    fn below(&mut self, limit: u64) -> u64 {
        self.random ^= self.random << 13;
        self.random ^= self.random >> 7;
        self.random ^= self.random << 17;
        self.random % limit
    }
}

fn micros(ns: u64) -> String {
    format!("{}.{:03}", ns / 1000, ns % 1000)
}
