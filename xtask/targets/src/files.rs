//! A file of any format, loaded as a host loads it.

use ringscope_engine::Loader;
use ringscope_ingest::LoadError;
use ringscope_model::Model;

use crate::questions;

/// Loads a file and, if it is of `format`, asks about what was read.
pub fn open(bytes: &[u8], format: &str) -> bool {
    // The length stands in for what the host and the user choose, so that an input is just a file.
    let choice = bytes.len();
    let mut loader = Loader::new(Model::default());
    let outcome = feed(&mut loader, bytes, choice);
    let mut model = loader.into_model();
    let is_meant = model.sources.values().any(|source| source.format == format);
    if is_meant {
        questions::ask(&mut model, choice);
    }
    is_meant || matches!(outcome, Err(LoadError::Unreadable { .. }))
}

fn feed(loader: &mut Loader, bytes: &[u8], choice: usize) -> Result<(), LoadError> {
    let input = loader.add_input("input");
    if choice.is_multiple_of(2) {
        loader.allow_seeking(input);
    }
    let piece_bytes = [usize::MAX, usize::MAX, 509][choice % 3];
    loader.finish()?;
    while let Some(wanted) = loader.wanted() {
        match usize::try_from(wanted.offset).ok().and_then(|offset| bytes.get(offset..)) {
            None | Some([]) => loader.end(input)?,
            Some(rest) => loader.feed(input, &rest[..rest.len().min(piece_bytes)])?,
        }
    }
    assert!(loader.is_done());
    Ok(())
}
