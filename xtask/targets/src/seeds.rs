//! Good inputs to start from: the files under `inputs/`, and what is made of the engine's fixtures.

#[path = "../../../viewer/engine/tests/engine/scenario.rs"]
#[allow(dead_code)]
mod scenario;

#[path = "../../../viewer/engine/tests/engine/import/perfetto_files.rs"]
#[allow(dead_code)]
mod perfetto_files;

use std::fs;
use std::io::Write;
use std::path::Path;

use flate2::write::GzEncoder;
use ringscope_analysis::report::Filter;
use ringscope_export::write_rscope;
use ringscope_protocol::batch::UnpackedBatch;
use ringscope_protocol::frame::{FrameDecoder, FrameEncoder, FramePlace, FrameSplitter, Piece};
use ringscope_protocol::payload::*;

use crate::mutate::split_frames;
use crate::records::ATTR_BYTES;

const VERSION_1: &[u8] = include_bytes!("../../../viewer/engine/tests/fixtures/version-1.rscope");

const VERSION_1_EXCERPT: &[u8] =
    include_bytes!("../../../viewer/engine/tests/fixtures/version-1-export.rscope");

const WAKEUPS: &str = "
    task 10 app target prio=50
    task 20 hog
    10 0 switch 0 R 10
    12 0 sys_enter 0
    14 0 switch 10 D 20
    15 0 flush
    20 1 irq disk
    21 1 block_done 8
    21 1 iowait 10
    22 1 wake 10 0
    23 1 irq_exit
    24 1 migrate 10 0 1
    9000 1 switch 0 R 10
    9001 1 sys_exit
    9002 1 wake 20 0
    9003 1 switch 10 S 0";

const LIVES: &str = "
    events sched_switch sched_wakeup_new
    namespace 100
    task 10 sh target
    10 0 switch 0 R 10
    11 0 fork 11
    12 0 wakeup_new 11 0
    13 0 switch 10 S 11
    14 0 exec 11 ls
    15 0 flush lost_after
    16 0 lost 2
    16 0 dropped 2
    17 0 mark here
    18 0 disable
    19 0 enable
    20 0 exit
    21 0 switch 11 X 10";

const SWITCH_RECORDS: &str = "
    events context-switch
    per-task
    10 0 in 10
    20 0 preempted 10
    30 1 in 10
    35 1 comm app
    40 1 out 10";

pub fn perfetto_traces() -> Vec<Vec<u8>> {
    vec![perfetto_files::scheduling(), perfetto_files::track_events()]
}

/// The files in `inputs/TARGET`, by name.
pub fn files(target: &str) -> Vec<(String, Vec<u8>)> {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("inputs").join(target);
    let read = |entry: fs::DirEntry| {
        (entry.file_name().to_string_lossy().into_owned(), fs::read(entry.path()).unwrap())
    };
    let mut files: Vec<_> = fs::read_dir(dir).into_iter().flatten().flatten().map(read).collect();
    files.sort();
    files
}

pub fn recordings() -> Vec<Vec<u8>> {
    let mut seeds: Vec<_> = [WAKEUPS, LIVES, SWITCH_RECORDS].map(scenario::record).into();
    // Each source of the fixture by itself, since a short input runs sooner.
    let frames = split_frames(VERSION_1);
    for kinds in [8..=8, 16..=16, 20..=22, 30..=31] {
        let is_kept = |frame: &&Vec<u8>| frame[10] == 1 || kinds.contains(&frame[10]);
        seeds.push(frames.iter().filter(is_kept).flatten().copied().collect());
    }
    seeds.push([&frames[0][..], &kernel_calls()].concat());
    let texts =
        ["chrome", "perf_script"].into_iter().flat_map(|target| files(target).into_iter().next());
    let exported = seeds.iter().cloned().chain(texts.map(|(_, bytes)| bytes)).map(|bytes| {
        let mut out = Vec::new();
        write_rscope(&scenario::load_files(&[&bytes]), &Filter::default(), &mut out).unwrap();
        out
    });
    [exported.collect(), seeds, vec![VERSION_1.to_vec(), VERSION_1_EXCERPT.to_vec()]].concat()
}

fn kernel_calls() -> Vec<u8> {
    let mut calls = KernelCalls::default();
    calls.sites.push(KernelCallSite::default());
    calls.losses.push(KernelCallLoss { count: 1, from_ns: 1, to_ns: 2, cpu: 0 });
    (calls.deltas_ns, calls.site_indexes) = (vec![5, 1], vec![0, 0]);
    (calls.tids, calls.cpus, calls.in_interrupt) = (vec![7, 0], vec![0, 1], vec![false, true]);
    let mut bytes = Vec::new();
    FrameEncoder::new(0).encode(FramePlace::default(), &calls).unwrap().append_to(&mut bytes);
    bytes
}

pub fn rings() -> Vec<Vec<u8>> {
    let (schemas, ring) = schemas_and_ring(LIVES);
    let mut attr = schemas[1].attr.clone();
    attr.resize(ATTR_BYTES, 0);
    let (sampled, samples) = sampled_event();
    vec![[attr, ring].concat(), [sampled, samples, vec![1, 0, 9, 4, 8, 8]].concat()]
}

/// Scheduling, and samples with stacks: each as a pipe, as a compressed pipe and as a file.
pub fn perf_files() -> Vec<Vec<u8>> {
    let (mut sampled, (attr, samples)) = (Schema::default(), sampled_event());
    (sampled.attr, sampled.ids) = (attr, vec![1]);
    let recordings = [WAKEUPS, LIVES, SWITCH_RECORDS].map(schemas_and_ring);
    let mut seeds = Vec::new();
    for (schemas, ring) in recordings.into_iter().chain([(vec![sampled], samples)]) {
        let attr =
            |schema: &Schema| [&schema.attr[..], &[0; ATTR_BYTES]].concat()[..ATTR_BYTES].to_vec();
        let (mut pipe, mut attrs, mut ids) =
            ([&b"PERFILE2"[..], &words(&[16])].concat(), vec![], vec![]);
        let mut places = words(&[schemas.len() as u64]);
        for schema in &schemas {
            let mut attr = attr(schema);
            attr[4] = ATTR_BYTES as u8;
            pipe.extend(record(64, 0, &[&attr, &words(&schema.ids)]));
            attrs.extend([attr, words(&[104 + ids.len() as u64, 8])].concat());
            ids.extend(words(&schema.ids));
            places.extend(words(&[schema.ids[0], 0, 0, u64::MAX]));
        }
        let (formats, data) = (
            tracing_data(&schemas),
            [record(69, 0, &[&places]), ring, record(68, 0, &[])].concat(),
        );
        pipe.extend(record(80, 0, &[&words(&[1]), &formats]));
        seeds.push([&pipe[..], &data].concat());
        seeds.push([pipe, record(81, 0, &[&zstd::encode_all(&data[..], 1).unwrap()])].concat());

        let [ids_bytes, attrs_bytes, data_bytes] = [&ids, &attrs, &data].map(|it| it.len() as u64);
        let (attrs_at, data_at) = (104 + ids_bytes, 104 + ids_bytes + attrs_bytes);
        let entry_bytes = ATTR_BYTES as u64 + 16;
        let header =
            [104, entry_bytes, attrs_at, attrs_bytes, data_at, data_bytes, 0, 0, 1 << 1, 0, 0, 0];
        let features = words(&[data_at + data_bytes + 16, formats.len() as u64]);
        seeds.push(
            [b"PERFILE2".to_vec(), words(&header), ids, attrs, data, features, formats].concat(),
        );
    }
    seeds
}

fn tracing_data(schemas: &[Schema]) -> Vec<u8> {
    let formats: Vec<_> = schemas
        .iter()
        .filter_map(|it| Some((it.name.split_once(':')?, it.format.as_ref()?)))
        .collect();
    let mut bytes = b"\x17\x08\x44tracing0.6\0\0\x08\0\x10\0\0".to_vec();
    bytes.extend([0; 2 * 9 + 4]);
    bytes.extend((formats.len() as u32).to_le_bytes());
    for ((system, name), format) in formats {
        let format = format.replacen(&format!("{system}:{name}"), name, 1);
        let len = words(&[format.len() as u64]);
        bytes.extend([system.as_bytes(), &[0, 1, 0, 0, 0], &len, format.as_bytes()].concat());
    }
    bytes
}

/// An attr that asks for every field that is read, and a name, a mapping and two samples of it.
fn sampled_event() -> (Vec<u8>, Vec<u8>) {
    let (task, all_fields, group_with_ids, sample_id_all) =
        (7 << 32 | 7, 0x1_3fff, 0b1100, 1 << 18);
    let attr = words(&[1, 0, 1000, all_fields, group_with_ids, sample_id_all, 0, 0, 0, 0, 1, 8]);
    let trailer = words(&[task, 5, 1, 1, 0, 1]);
    let sample = |time| {
        let (first, read) = ([1, 0x1010, task, time, 0, 1, 1, 0, 1000], [1, time, 1]);
        let (chain, raw_and_branches) = ([3, -512i64 as u64, 0x1010, 0x1020], [4, 0]);
        record(
            9,
            2,
            &[&words(&[&first[..], &read, &chain, &raw_and_branches, &[2, 0, 8, 0, 8]].concat())],
        )
    };
    let name = record(3, 0x2000, &[&words(&[task]), b"app\0\0\0\0\0", &trailer]);
    let mapping = words(&[task, 0x1000, 0x1000, 0, 0, 0, 0, 0]);
    let mapping = record(10, 2, &[&mapping, b"/a/app\0\0", &trailer]);
    (attr, [name, mapping, sample(10), sample(20)].concat())
}

fn schemas_and_ring(script: &str) -> (Vec<Schema>, Vec<u8>) {
    let (mut splitter, mut decoder) = (FrameSplitter::default(), FrameDecoder::default());
    let (mut schemas, mut ring) = (Vec::new(), Vec::new());
    splitter.feed(&scenario::record(script));
    while let Some(Piece::Frame(frame)) = splitter.next_piece() {
        if let Ok(checkpoint) = decoder.decode::<Checkpoint>(&frame) {
            schemas = checkpoint.definitions.schemas;
        } else if let Ok(batch) = decoder.decode(&frame) {
            ring.extend(UnpackedBatch::new(batch).unwrap().to_ring_bytes());
        }
    }
    (schemas, ring)
}

fn record(kind: u64, misc: u64, body: &[&[u8]]) -> Vec<u8> {
    let body = body.concat();
    [words(&[(8 + body.len() as u64) << 48 | misc << 32 | kind]), body].concat()
}

fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// Folded stacks in gzip, in zstd and in UTF-16.
pub fn wrapped() -> Vec<Vec<u8>> {
    let text = "main;parse;read_[k] 3\r\nmain;parse 2\r\n".repeat(3);
    let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(text.as_bytes()).unwrap();
    let wide =
        "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    vec![gzip.finish().unwrap(), zstd::encode_all(text.as_bytes(), 1).unwrap(), wide]
}
