//! Small files in the formats of other tools.

mod budget;
mod chrome;
mod csv;
mod folded;
mod ftrace;
mod kernel_cases;
mod pairing;
mod perf_samples;
mod perfetto;
mod perfetto_files;
mod stacks;
mod together;
mod unsupported;
mod v8;

use ringscope_engine::Loader;
use ringscope_ingest::LoadError;
use ringscope_model::Model;

use crate::text;

/// One of the small files that each stand for a kind of fault.
pub fn case(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/fixtures/cases/{name}", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

fn try_load(bytes: &[u8]) -> Result<Model, LoadError> {
    Loader::load_all(Model::default(), [("file", bytes)])
}

/// The number of events and the timeline, which must be the same however the file was saved.
#[track_caller]
fn read(file: &str) -> String {
    let describe = |bytes: &[u8]| {
        let model = try_load(bytes).unwrap();
        format!("{} events\n{}", model.event_count(), text::timeline(&model))
    };
    let expected = describe(file.as_bytes());
    let windows = format!("\u{feff}{}", file.replace('\n', "\r\n"));
    assert_eq!(describe(windows.as_bytes()), expected);
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(describe(&utf16), expected);
    // No prefix may make a reader panic.
    (0..file.len()).step_by(3).for_each(|len| drop(try_load(&file.as_bytes()[..len])));
    expected
}

#[track_caller]
fn error(file: &str) -> String {
    try_load(file.as_bytes()).err().expect("it was read").to_string()
}
