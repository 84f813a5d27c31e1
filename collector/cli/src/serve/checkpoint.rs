//! Finds where a viewer can join a recording without reading its past.

use anyhow::{Context, Result};
use ringscope_protocol::frame::{
    FrameDecoder, FrameEncoder, FrameHeader, FrameKind, FramePlace, FrameSplitter, HEADER_BYTES,
    Piece, SYNC,
};
use ringscope_protocol::payload::Header;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

const CHUNK_BYTES: u64 = 1 << 20;

/// The offset of the newest checkpoint, and a header frame that begins the recording there.
pub fn find_newest(file: &File) -> Result<(u64, Vec<u8>)> {
    let mut header = first_header(file)?.context("the file is not a ringscope recording")?;
    let (offset, time_ns) = newest_checkpoint(file)?.context("the file has no checkpoint yet")?;
    let skipped_ns = time_ns.saturating_sub(header.start_ns);
    header.start_ns += skipped_ns;
    header.start_wall_ns = header.start_wall_ns.saturating_add(skipped_ns);
    let place = FramePlace { first_ns: time_ns, last_ns: time_ns, ..FramePlace::default() };
    let mut bytes = Vec::new();
    FrameEncoder::new(1).encode(place, &header)?.append_to(&mut bytes);
    Ok((offset, bytes))
}

fn first_header(file: &File) -> io::Result<Option<Header>> {
    let mut splitter = FrameSplitter::default();
    splitter.feed(&read(file, 0, file.metadata()?.len().min(CHUNK_BYTES))?);
    let Some(Piece::Frame(frame)) = splitter.next_piece() else { return Ok(None) };
    Ok(FrameDecoder::default().decode(&frame).ok())
}

/// Its offset and time. Searching from the end costs a few seconds of data, however long the file.
fn newest_checkpoint(file: &File) -> io::Result<Option<(u64, u64)>> {
    let len_bytes = file.metadata()?.len();
    for start in (0..len_bytes.div_ceil(CHUNK_BYTES)).rev().map(|chunk| chunk * CHUNK_BYTES) {
        let chunk = read(file, start, (len_bytes - start).min(CHUNK_BYTES + HEADER_BYTES as u64))?;
        let found = memchr::memmem::rfind_iter(&chunk, &SYNC).find_map(|at| {
            let frame = FrameHeader::parse(chunk[at..].first_chunk()?)?;
            (frame.kind == FrameKind::CHECKPOINT)
                .then_some((start + at as u64, frame.place.first_ns))
        });
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}

fn read(file: &File, offset: u64, len_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; len_bytes as usize];
    file.read_exact_at(&mut bytes, offset)?;
    Ok(bytes)
}
