//! A scenario as the other tools would have written it.

use ringscope_protocol::payload::Schema;
use ringscope_protocol::perf::{EventDecoder, Record, RecordKind, SideRecord};

use crate::scenario::{Played, PlayedRecord, play, record};

/// Each file's name and bytes, the recording first.
pub fn in_every_format(script: &str) -> [(&'static str, Vec<u8>); 5] {
    let played = play(script);
    let text = |head: &str, line| {
        let lines = played.records.iter().filter_map(|it| print(&played, it, line));
        [head.to_owned()].into_iter().chain(lines).collect::<String>().into_bytes()
    };
    let perf_header = format!("# arch : x86_64\n# nrcpus online : {}\n", played.machine_cpu_count);
    [
        ("recording", record(script)),
        ("perf.data", perf_data(&played)),
        ("ftrace", text("# tracer: nop\n", Style::Kernel)),
        ("trace-cmd report -R", text("cpus=8\n", Style::Raw)),
        ("perf script", text(&perf_header, Style::Perf)),
    ]
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Kernel,
    Raw,
    Perf,
}

fn print(played: &Played, played_record: &PlayedRecord, style: Style) -> Option<String> {
    let PlayedRecord { time_ns, cpu, task: (tid, task), bytes } = played_record;
    let record = Record::parse(bytes)?;
    let time = format!("{}.{:06}", time_ns / 1_000_000_000, time_ns / 1000 % 1_000_000);
    let perf_columns = format!("{} {}/{tid} [{cpu:03}] {time}:", task.name, task.pid);
    if let Some(SideRecord::Lost { count }) = SideRecord::parse(record) {
        return Some(match style {
            Style::Kernel => format!("CPU:{cpu} [LOST {count} EVENTS]\n"),
            Style::Raw => format!("CPU:{cpu} [{count} EVENTS DROPPED]\n"),
            Style::Perf => format!("{perf_columns} PERF_RECORD_LOST lost {count}\n"),
        });
    }
    let schema = played.schemas.iter().find(|it| record.identifier() == Some(it.ids[0]))?;
    let event = EventDecoder::new(schema).ok()?;
    let (format, raw) = (event.format.as_ref()?, event.sample(record)?.raw);
    let value = |name: &str| format.field(name).unwrap().value(raw).unwrap().to_string();
    let number = |name: &str| format.field(name).unwrap().number(raw).unwrap();
    let pairs = format.fields().map(|field| format!("{}={}", field.name(), value(field.name())));
    let pairs = pairs.collect::<Vec<_>>().join(" ");
    let compact = |prefix: &str| {
        let [comm, pid, prio] = ["comm", "pid", "prio"].map(|it| value(&format!("{prefix}{it}")));
        format!("{comm}:{pid} [{prio}]")
    };
    let state = || b"SDTtXZPI".get(number("prev_state").trailing_zeros() as usize);
    let state = || state().map_or('R', |&letter| letter.into());
    let (mut name, mut body) = (format.name(), pairs.clone());
    match (name, style) {
        (_, Style::Raw) => {}
        ("sched_switch", Style::Perf) => {
            body = format!("{} {} ==> {}", compact("prev_"), state(), compact("next_"))
        }
        ("sched_switch", _) => {
            let (before, after) = pairs.split_once("prev_state=")?;
            body = format!("{before}prev_state={} ==> {}", state(), after.split_once(' ')?.1);
        }
        ("sched_wakeup" | "sched_wakeup_new", Style::Perf) => {
            body = format!("{} CPU:{:03}", compact(""), number("target_cpu"))
        }
        ("block_rq_complete", _) => body = format!("{},0 R () 64 + 8 [0]", number("dev") >> 20),
        ("sys_enter", _) => body = format!("NR {} (0, 0, 0, 0, 0, 0)", number("id")),
        ("print", Style::Kernel) => (name, body) = ("tracing_mark_write", value("buf")),
        ("print", _) => body = format!("tracing_mark_write: {}", value("buf")),
        _ => {}
    }
    let context = ['.', 'h', 's', 'H'][number("common_flags") as usize >> 3];
    let columns = format!("{}-{tid} ({}) [{cpu:03}]", task.name, task.pid);
    Some(match style {
        Style::Kernel => format!("{columns} d.{context}2. {time}: {name}: {body}\n"),
        Style::Raw => format!("{columns} {time}: {name}: {body}\n"),
        Style::Perf => format!("{perf_columns} {}: {body}\n", schema.name),
    })
}

pub fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub fn perf_record(kind: u32, misc: u16, body: &[u8]) -> Vec<u8> {
    let header = u64::from(kind) | u64::from(misc) << 32 | (8 + body.len() as u64) << 48;
    [&words(&[header]), body].concat()
}

/// The pipe form, a ring after the other. An event has a descriptor, and so an id, for each CPU.
fn perf_data(played: &Played) -> Vec<u8> {
    let id = |event: u64, cpu: u32| 1000 * (u64::from(cpu) + 1) + event;
    let mut file = [b"PERFILE2".to_vec(), words(&[16])].concat();
    let mut index = vec![played.schemas.len() as u64 * u64::from(played.cpu_count)];
    for schema in &played.schemas {
        let mut attr = schema.attr.clone();
        attr.resize(64, 0);
        for cpu in 0..played.cpu_count {
            let tid = if schema.all_tasks { u64::MAX } else { 1 };
            index.extend([id(schema.ids[0], cpu), 0, cpu.into(), tid]);
            attr.extend(words(&[id(schema.ids[0], cpu)]));
        }
        file.extend(perf_record(64, 0, &attr));
    }
    file.extend(perf_record(69, 0, &words(&index)));
    let cpu_count = u64::from(played.machine_cpu_count);
    file.extend(perf_record(80, 0, &words(&[7, cpu_count << 32 | cpu_count])));
    file.extend(perf_record(80, 0, &[&words(&[6])[..], b"\x0c\0\0\0x86_64\0\0\0\0\0\0"].concat()));
    let formats = tracing_data(&played.schemas);
    file.extend([perf_record(66, 0, &words(&[formats.len() as u64])), formats].concat());
    for task in played.tasks.iter().filter(|task| task.target || played.schemas[0].all_tasks) {
        let mut body = words(&[u64::from(task.tid) << 32 | u64::from(task.pid)]);
        body.extend(task.name.bytes());
        body.resize(48, 0);
        file.extend(perf_record(RecordKind::COMM.0, 0, &body));
    }
    for cpu in 0..played.cpu_count {
        for PlayedRecord { bytes, .. } in played.records.iter().filter(|it| it.cpu == cpu) {
            let (record, mut bytes) = (Record::parse(bytes).unwrap(), bytes.clone());
            let at = if record.kind() == RecordKind::SAMPLE { 8 } else { bytes.len() - 8 };
            bytes[at..at + 8].copy_from_slice(&words(&[id(record.identifier().unwrap(), cpu)]));
            file.extend(bytes);
        }
    }
    file
}

fn tracing_data(schemas: &[Schema]) -> Vec<u8> {
    let formats: Vec<_> = schemas.iter().filter_map(|it| Some((it, it.format.as_ref()?))).collect();
    let mut data = b"\x17\x08\x44tracing0.6\0\0\x08\0\x10\0\0".to_vec();
    for header in ["header_page\0", "header_event\0"] {
        data.extend(header.bytes().chain(words(&[0])));
    }
    data.extend(words(&[(formats.len() as u64) << 32]));
    for (schema, format) in formats {
        data.extend(schema.name.split(':').next().unwrap().bytes().chain(*b"\0\x01\0\0\0"));
        data.extend(words(&[format.len() as u64]).into_iter().chain(format.bytes()));
    }
    data.resize(data.len().next_multiple_of(8), 0);
    data
}
