//! The frames around and of an excerpt.

use std::hash::BuildHasher;
use std::io::{self, Write};

use ringscope_analysis::report::Filter;
use ringscope_model::Model;
use ringscope_protocol::excerpt::Excerpt;
use ringscope_protocol::frame::{FrameEncoder, FramePlace};
use ringscope_protocol::payload::{Checkpoint, End, Header, Payload};
use ringscope_protocol::table;
use rustc_hash::FxBuildHasher;

const COMPRESSION_LEVEL: i32 = 3;
const STREAM: u32 = 1;

pub struct ExcerptFile<'a> {
    out: &'a mut dyn Write,
    encoder: FrameEncoder,
    start_ns: u64,
    end_ns: u64,
    /// By stream.
    frames: [u64; 2],
}

impl<'a> ExcerptFile<'a> {
    pub fn begin(model: &Model, filter: &Filter, out: &'a mut dyn Write) -> io::Result<Self> {
        let window = filter.window(model);
        let start_ns = window.start.max(0) as u64;
        let end_ns = start_ns + window.len_ns() as u64;
        let encoder = FrameEncoder::new(COMPRESSION_LEVEL);
        let mut file = Self { out, encoder, start_ns, end_ns, frames: [0; 2] };
        file.put(0, &header(model, filter, start_ns))?;
        file.put(0, &Checkpoint::default())?;
        Ok(file)
    }

    pub fn write(&mut self, mut excerpt: Excerpt) -> io::Result<()> {
        excerpt.origin_ns = self.start_ns;
        self.put(STREAM, &excerpt)
    }

    pub fn end(mut self) -> io::Result<()> {
        self.put(0, &table!(End { end_ns: self.end_ns }))
    }

    fn put(&mut self, stream: u32, payload: &impl Payload) -> io::Result<()> {
        let sequence = self.frames[stream as usize];
        self.frames[stream as usize] += 1;
        let place = FramePlace { stream, sequence, first_ns: self.start_ns, last_ns: self.end_ns };
        let frame = self.encoder.encode(place, payload).map_err(io::Error::other)?;
        self.out.write_all(&frame.header.to_bytes())?;
        self.out.write_all(&frame.stored)
    }
}

fn header(model: &Model, filter: &Filter, start_ns: u64) -> Header {
    let sources: Vec<_> =
        model.sources.values().map(|it| (&it.id, &it.files, &it.events)).collect();
    let wall_ns =
        model.clock.wall_offset_ns().map(|it| filter.window(model).start.saturating_add(it));
    table!(Header {
        recording_id: format!("{:016x}", FxBuildHasher.hash_one((sources, filter, model.range()))),
        start_ns,
        start_wall_ns: wall_ns.unwrap_or(0).max(0) as u64,
        writer: concat!("ringscope ", env!("CARGO_PKG_VERSION")).to_owned(),
    })
}
