//! Writes an export into the browser's own storage, which moves large files to disk.

use std::io::{self, BufWriter, Write};

use js_sys::{Array, Uint8Array};
use ringscope_engine::view::Export;
use ringscope_model::Model;
use wasm_bindgen::JsValue;
use web_sys::Blob;

const PIECE_BYTES: usize = 8 << 20;

pub fn write(export: &Export, model: &Model) -> io::Result<Blob> {
    let mut out = BufWriter::with_capacity(PIECE_BYTES, Pieces(Array::new()));
    export.write(model, &mut out)?;
    Blob::new_with_blob_sequence(&out.into_inner()?.0).map_err(no_room)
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
