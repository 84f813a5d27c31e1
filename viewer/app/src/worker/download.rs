//! Writes an export into the browser's own storage, which moves large files to disk.

use std::io::{self, BufWriter, Write};

use js_sys::{Array, Uint8Array};
use ringscope_engine::view::{Export, ExportFormat};
use ringscope_model::Model;
use wasm_bindgen::JsValue;
use web_sys::{Blob, File, FileReaderSync};

const PIECE_BYTES: usize = 8 << 20;

/// With the file come the lines on what its redaction has kept.
pub fn write(export: &Export, model: &Model, viewer: &[File]) -> io::Result<(Blob, Vec<String>)> {
    let read = |file: &File| {
        let bytes = FileReaderSync::new()?.read_as_array_buffer(file)?;
        Ok((file.name(), Uint8Array::new(&bytes).to_vec()))
    };
    let viewer = viewer.iter().filter(|_| export.format == ExportFormat::Html).map(read);
    let viewer: Vec<_> = viewer.collect::<Result<_, JsValue>>().map_err(no_room)?;
    let viewer: Vec<_> = viewer.iter().map(|(name, bytes)| (name.as_str(), &bytes[..])).collect();
    let mut out = BufWriter::with_capacity(PIECE_BYTES, Pieces(Array::new()));
    let kept = export.write(model, &viewer, &mut out)?;
    Ok((Blob::new_with_blob_sequence(&out.into_inner()?.0).map_err(no_room)?, kept))
}

struct Pieces(Array);

impl Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let piece = Blob::new_with_u8_array_sequence(&Array::of1(&Uint8Array::from(bytes)));
        self.0.push(&piece.map_err(no_room)?.into());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn no_room(_: JsValue) -> io::Error {
    io::Error::other(
        "The browser has no room for the file. Select a shorter range, or use `ringscope export`.",
    )
}
