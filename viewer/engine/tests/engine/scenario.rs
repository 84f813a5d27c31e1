//! Turns a script into a recording.
//!
//! The first lines set the scene:
//!
//! ```text
//! events sched_switch sched_waking     what is recorded; by default all that the script can say
//! per-task                             the events were not opened for whole CPUs
//! namespace 1000                       kernel ids are this much above the local ones
//! cpus 4                               the machine has more CPUs than those that the script uses
//! task 10 app [pid=9] [prio=50] [target]
//! ```
//!
//! Every other line is `TIME CPU WHAT`, with the time in microseconds:
//!
//! ```text
//! switch PREV STATE NEXT     waking TID     wakeup TID CPU     wake TID CPU (both of those)
//! wakeup_new TID CPU         irq NAME       irq_exit           softirq N     softirq_exit
//! sys_enter N                sys_exit       in TID             out TID       preempted TID
//! fork TID [PID]             exit           comm NAME          exec TID NAME
//! lost N (a LOST record)     dropped N (the event's own count)  flush [lost_after]
//! migrate TID FROM TO        iowait TID     block_done MAJOR   print TEXT    signal N TID
//! disable                    enable         mark TEXT          end
//! ```

use std::collections::BTreeMap;

use ringscope_engine::Loader;
use ringscope_model::Model;
use ringscope_protocol::batch::BatchPacker;
use ringscope_protocol::frame::{FrameEncoder, FramePlace};
use ringscope_protocol::payload::*;
use ringscope_protocol::perf::{RecordKind, TimeLayout, sample_type};

/// When every scenario starts.
pub const START_NS: u64 = 5_000_000_000;

const SAMPLE_TYPE: u64 = sample_type::IDENTIFIER | sample_type::TID | sample_type::TIME;
const WAKE_FIELDS: &[&str] = &["char comm[16]", "int pid", "int prio", "int target_cpu"];
#[rustfmt::skip]
const SWITCH_FIELDS: &[&str] = &[
    "char prev_comm[16]", "int prev_pid", "int prev_prio", "int prev_state",
    "char next_comm[16]", "int next_pid", "int next_prio",
];

/// A schema's index and id are its place here. The first two are dummy events.
const EVENTS: &[(&str, &[&str])] = &[
    ("task-records", &[]),
    ("context-switch", &[]),
    ("sched:sched_switch", SWITCH_FIELDS),
    ("sched:sched_waking", WAKE_FIELDS),
    ("sched:sched_wakeup", WAKE_FIELDS),
    ("sched:sched_wakeup_new", WAKE_FIELDS),
    ("irq:irq_handler_entry", &["int irq", "char name[16]"]),
    ("irq:irq_handler_exit", &["int irq"]),
    ("irq:softirq_entry", &["int vec"]),
    ("irq:softirq_exit", &["int vec"]),
    ("raw_syscalls:sys_enter", &["int id"]),
    ("raw_syscalls:sys_exit", &["int id"]),
    (
        "sched:sched_migrate_task",
        &["char comm[16]", "int pid", "int prio", "int orig_cpu", "int dest_cpu"],
    ),
    ("sched:sched_stat_iowait", &["char comm[16]", "int pid", "int delay"]),
    ("block:block_rq_complete", &["int dev"]),
    ("ftrace:print", &["char buf[16]"]),
    ("signal:signal_generate", &["int sig", "char comm[16]", "int pid"]),
];

pub fn load(script: &str) -> Model {
    load_files(&[&record(script)])
}

pub fn load_files(files: &[&[u8]]) -> Model {
    Loader::load_all(Model::default(), files.iter().map(|bytes| ("test.rscope", *bytes))).unwrap()
}

pub fn record(script: &str) -> Vec<u8> {
    record_frames(script).concat()
}

/// The recording, a frame at a time.
pub fn record_frames(script: &str) -> Vec<Vec<u8>> {
    play(script).frames
}

/// What a script comes to.
pub struct Played {
    frames: Vec<Vec<u8>>,
    pub schemas: Vec<Schema>,
    pub tasks: Vec<Task>,
    pub cpu_count: u32,
    pub machine_cpu_count: u32,
    pub records: Vec<PlayedRecord>,
}

pub struct PlayedRecord {
    pub time_ns: u64,
    pub cpu: u32,
    pub task: (u32, TaskInfo),
    pub bytes: Vec<u8>,
}

pub fn play(script: &str) -> Played {
    let lines: Vec<Vec<&str>> =
        script.lines().map(|line| line.split_whitespace().collect()).collect();
    let (timed, scene): (Vec<_>, Vec<_>) = lines
        .iter()
        .filter(|words| !words.is_empty())
        .partition(|words| words[0].parse::<u64>().is_ok());
    let mut writer =
        Writer::new(&scene, timed.iter().map(|words| number(words[1]) + 1).max().unwrap_or(1));
    for words in timed {
        writer.now_ns = START_NS + 1000 * words[0].parse::<u64>().unwrap();
        writer.line(number(words[1]) as usize, &words[2..]);
    }
    writer.flush(true);
    let mut end = End::default();
    end.end_ns = writer.now_ns;
    writer.frame(0, &end);
    writer.played
}

fn number(word: &str) -> u32 {
    word.trim_start_matches("cpu").parse().unwrap()
}

fn name_bytes(name: &str) -> Vec<u8> {
    let mut bytes = name.as_bytes().to_vec();
    bytes.resize(16, 0);
    bytes
}

fn ints(values: &[u32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn schema(index: usize, all_tasks: bool) -> Schema {
    let (name, fields) = EVENTS[index];
    let (sample_id_all, context_switch) = (1u64 << 18, 1u64 << 26);
    let words = match index {
        0 => [1, 9, 1, SAMPLE_TYPE, 0, sample_id_all],
        1 => [1, 9, 1, SAMPLE_TYPE, 0, sample_id_all | context_switch],
        _ => [2, index as u64, 1, SAMPLE_TYPE | sample_type::RAW, 0, sample_id_all],
    };
    let short_name = name.rsplit(':').next().unwrap();
    let mut text = format!("name: {short_name}\nID: {index}\nformat:\n");
    let mut offset = 0;
    for field in ["int common_flags", "int common_pid"].iter().chain(fields) {
        let size = if field.ends_with(']') { 16 } else { 4 };
        text += &format!("\tfield:{field};\toffset:{offset};\tsize:{size};\tsigned:1;\n");
        offset += size;
    }
    let mut schema = Schema::default();
    (schema.index, schema.name, schema.ids) = (index as u32, name.to_owned(), vec![index as u64]);
    schema.attr = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    (schema.format, schema.all_tasks) = ((!fields.is_empty()).then_some(text), all_tasks);
    schema
}

#[derive(Clone)]
pub struct TaskInfo {
    pub pid: u32,
    pub name: String,
    priority: u32,
}

struct Cpu {
    packer: BatchPacker,
    current: u32,
    /// The `common_flags` of each interrupt that it is in.
    interrupts: Vec<u32>,
    lost_after: bool,
}

struct Writer {
    played: Played,
    encoder: FrameEncoder,
    sequences: BTreeMap<u32, u64>,
    now_ns: u64,
    recorded: Vec<usize>,
    namespace_offset: u32,
    tasks: BTreeMap<u32, TaskInfo>,
    cpus: Vec<Cpu>,
}

impl Writer {
    fn new(scene: &[&Vec<&str>], cpu_count: u32) -> Self {
        let setting = |name: &str| scene.iter().find(|words| words[0] == name);
        let is_recorded = |index: &usize| match setting("events") {
            Some(names) => {
                *index == 0 || names.contains(&EVENTS[*index].0.rsplit(':').next().unwrap())
            }
            None => *index != 1,
        };
        let layout = TimeLayout::from_sample_type(SAMPLE_TYPE);
        let cpu = |_| Cpu {
            packer: BatchPacker::new(layout),
            current: 0,
            interrupts: Vec::new(),
            lost_after: false,
        };
        let machine_cpu_count = setting("cpus").map_or(cpu_count, |words| number(words[1]));
        let mut writer = Self {
            played: Played {
                frames: Vec::new(),
                schemas: Vec::new(),
                tasks: Vec::new(),
                cpu_count,
                machine_cpu_count,
                records: Vec::new(),
            },
            encoder: FrameEncoder::new(1),
            sequences: BTreeMap::new(),
            now_ns: START_NS,
            recorded: (0..EVENTS.len()).filter(is_recorded).collect(),
            namespace_offset: setting("namespace").map_or(0, |words| number(words[1])),
            tasks: BTreeMap::new(),
            cpus: (0..cpu_count).map(cpu).collect(),
        };
        let mut header = Header::default();
        (header.recording_id, header.start_ns) = ("scenario".to_owned(), START_NS);
        (header.host.arch, header.pid_namespace) =
            ("x86_64".to_owned(), writer.namespace_offset != 0);
        if machine_cpu_count > cpu_count {
            header.host.cpus.resize(machine_cpu_count as usize, Default::default());
        }
        writer.frame(0, &header);

        let mut checkpoint = Checkpoint::default();
        let definitions = &mut checkpoint.definitions;
        definitions.schemas = writer
            .recorded
            .iter()
            .map(|&index| schema(index, setting("per-task").is_none()))
            .collect();
        for cpu in 0..cpu_count {
            let mut stream = Stream::default();
            (stream.id, stream.cpu, stream.opened_ns) = (cpu + 1, cpu as i32, START_NS);
            definitions.streams.push(stream);
        }
        for words in scene.iter().filter(|words| words[0] == "task") {
            let option =
                |key: &str| words.iter().find_map(|word| word.strip_prefix(key)).map(number);
            let mut task = Task::default();
            (task.tid, task.name, task.target) =
                (number(words[1]), words[2].to_owned(), words.contains(&"target"));
            task.pid = option("pid=").unwrap_or(task.tid);
            let priority = option("prio=").unwrap_or(120);
            writer
                .tasks
                .insert(task.tid, TaskInfo { pid: task.pid, name: task.name.clone(), priority });
            definitions.tasks.push(task);
        }
        (writer.played.schemas, writer.played.tasks) =
            (definitions.schemas.clone(), definitions.tasks.clone());
        writer.frame(0, &checkpoint);
        writer
    }

    fn line(&mut self, cpu: usize, words: &[&str]) {
        let current = self.cpus[cpu].current;
        match *words {
            ["switch", prev, state, next] => {
                let (prev, next) = (number(prev), number(next));
                let state = "SDTtXZPI".find(state).map_or(0, |bit| 1 << bit);
                self.cpus[cpu].current = prev;
                self.sample(
                    cpu,
                    "sched_switch",
                    &[self.subject(prev), ints(&[state]), self.subject(next)].concat(),
                );
                self.cpus[cpu].current = next;
            }
            ["waking", tid] => self.line(cpu, &["waking", tid, "0"]),
            ["wake", tid, queue] => {
                ["waking", "wakeup"].iter().for_each(|step| self.line(cpu, &[step, tid, queue]))
            }
            [step @ ("waking" | "wakeup" | "wakeup_new"), tid, queue] => {
                self.sample(
                    cpu,
                    &format!("sched_{step}"),
                    &[self.subject(number(tid)), ints(&[number(queue)])].concat(),
                );
            }
            ["migrate", tid, from, to] => {
                let fields = [self.subject(number(tid)), ints(&[number(from), number(to)])];
                self.sample(cpu, "sched_migrate_task", &fields.concat());
            }
            ["iowait", tid] => self.sample(cpu, "sched_stat_iowait", &self.subject(number(tid))),
            ["block_done", major] => {
                self.sample(cpu, "block_rq_complete", &ints(&[number(major) << 20]))
            }
            ["print", text] => self.sample(cpu, "print", &name_bytes(text)),
            ["signal", signal, tid] => {
                let fields = [&ints(&[number(signal)]), &self.subject(number(tid))[..20]].concat();
                self.sample(cpu, "signal_generate", &fields);
            }
            ["irq", name] => {
                self.interrupt(cpu, "irq_handler_entry", &[ints(&[7]), name_bytes(name)].concat())
            }
            ["irq_exit"] => self.interrupt(cpu, "irq_handler_exit", &ints(&[7])),
            ["softirq", vector] => self.interrupt(cpu, "softirq_entry", &ints(&[number(vector)])),
            ["softirq_exit"] => self.interrupt(cpu, "softirq_exit", &ints(&[0])),
            ["sys_enter", id] => self.sample(cpu, "sys_enter", &ints(&[number(id)])),
            ["sys_exit"] => self.sample(cpu, "sys_exit", &ints(&[0])),
            [direction @ ("in" | "out" | "preempted"), tid] => {
                self.cpus[cpu].current = number(tid);
                let misc = if direction == "in" {
                    0
                } else if direction == "out" {
                    0x2000
                } else {
                    0x6000
                };
                self.side_record(cpu, RecordKind::SWITCH, misc, &[]);
            }
            ["fork", tid] => self.line(cpu, &["fork", tid, tid]),
            ["fork", tid, pid] => {
                let (tid, pid, parent) = (number(tid), number(pid), self.task(current));
                self.side_record(
                    cpu,
                    RecordKind::FORK,
                    0,
                    &ints(&[pid, parent.pid, tid, current, 0, 0]),
                );
                self.tasks.insert(tid, TaskInfo { pid, ..parent });
            }
            ["exit"] => self.side_record(
                cpu,
                RecordKind::EXIT,
                0,
                &ints(&[self.task(current).pid, 1, current, 1, 0, 0]),
            ),
            ["comm", name] => self.rename(cpu, current, name, 0),
            ["exec", tid, name] => self.rename(cpu, number(tid), name, 0x2000),
            ["lost", count] => {
                self.side_record(cpu, RecordKind::LOST, 0, &ints(&[0, 0, number(count), 0]))
            }
            ["dropped", count] => {
                let mut status = Status::default();
                status.losses.push(Loss {
                    count: number(count).into(),
                    stream: cpu as u32 + 1,
                    schema: 2,
                });
                self.frame(0, &status);
            }
            ["flush", ..] => {
                self.cpus[cpu].lost_after = words.contains(&"lost_after");
                self.flush(false);
            }
            ["disable"] => self.note(NoteKind::Disabled, ""),
            ["enable"] => self.note(NoteKind::Enabled, ""),
            ["mark", text] => self.note(NoteKind::Mark, text),
            ["end"] => {}
            _ => panic!("a scenario cannot say {words:?}"),
        }
    }

    fn task(&self, tid: u32) -> TaskInfo {
        let name = if tid == 0 { "swapper".to_owned() } else { format!("t{tid}") };
        self.tasks.get(&tid).cloned().unwrap_or(TaskInfo { pid: tid, name, priority: 120 })
    }

    fn kernel_tid(&self, tid: u32) -> u32 {
        if tid == 0 { 0 } else { tid + self.namespace_offset }
    }

    fn subject(&self, tid: u32) -> Vec<u8> {
        let task = self.task(tid);
        [name_bytes(&task.name), ints(&[self.kernel_tid(tid), task.priority])].concat()
    }

    fn rename(&mut self, cpu: usize, tid: u32, name: &str, misc: u16) {
        let task = TaskInfo { name: name.to_owned(), ..self.task(tid) };
        self.cpus[cpu].current = tid;
        self.side_record(
            cpu,
            RecordKind::COMM,
            misc,
            &[ints(&[task.pid, tid]), name_bytes(name)].concat(),
        );
        self.tasks.insert(tid, task);
    }

    fn interrupt(&mut self, cpu: usize, event: &str, fields: &[u8]) {
        if event.ends_with("entry") {
            self.cpus[cpu].interrupts.push(if event.starts_with("soft") { 0x10 } else { 0x08 });
        }
        self.sample(cpu, event, fields);
        if event.ends_with("exit") {
            self.cpus[cpu].interrupts.pop();
        }
    }

    fn origin(&self, cpu: usize) -> Vec<u8> {
        let tid = self.cpus[cpu].current;
        [ints(&[self.task(tid).pid, tid]), self.now_ns.to_le_bytes().to_vec()].concat()
    }

    fn sample(&mut self, cpu: usize, event: &str, fields: &[u8]) {
        let Some(&index) = self.recorded.iter().find(|&&index| EVENTS[index].0.ends_with(event))
        else {
            return;
        };
        let flags = self.cpus[cpu].interrupts.iter().fold(0, |all, flag| all | flag);
        let raw = ints(&[8 + fields.len() as u32, flags, self.kernel_tid(self.cpus[cpu].current)]);
        let body = [ints(&[index as u32, 0]), self.origin(cpu), raw, fields.to_vec()].concat();
        self.push_record(cpu, RecordKind::SAMPLE, 0, body);
    }

    fn side_record(&mut self, cpu: usize, kind: RecordKind, misc: u16, fields: &[u8]) {
        let id = u32::from(kind == RecordKind::SWITCH);
        self.push_record(
            cpu,
            kind,
            misc,
            [fields.to_vec(), self.origin(cpu), ints(&[id, 0])].concat(),
        );
    }

    fn push_record(&mut self, cpu: usize, kind: RecordKind, misc: u16, mut body: Vec<u8>) {
        body.resize(body.len().next_multiple_of(8), 0);
        let header = ints(&[kind.0, u32::from(misc) | (8 + body.len() as u32) << 16]);
        let (bytes, tid) = ([header, body].concat(), self.cpus[cpu].current);
        self.cpus[cpu].packer.push(&bytes, |_| {});
        let task = (tid, self.task(tid));
        self.played.records.push(PlayedRecord {
            time_ns: self.now_ns,
            cpu: cpu as u32,
            task,
            bytes,
        });
    }

    fn note(&mut self, kind: NoteKind, text: &str) {
        let (mut status, mut note) = (Status::default(), Note::default());
        (note.kind, note.time_ns, note.text) = (kind, self.now_ns, text.to_owned());
        status.notes.push(note);
        self.frame(0, &status);
    }

    fn flush(&mut self, closed: bool) {
        let mut progress = Progress::default();
        for cpu in 0..self.cpus.len() {
            let (mut batch, totals) = self.cpus[cpu].packer.finish();
            batch.lost_after = std::mem::take(&mut self.cpus[cpu].lost_after);
            if totals.records > 0 || batch.lost_after {
                self.frame(cpu as u32 + 1, &batch);
            }
            progress.watermarks.push(Watermark {
                time_ns: self.now_ns,
                stream: cpu as u32 + 1,
                closed,
            });
        }
        self.frame(0, &progress);
    }

    fn frame(&mut self, stream: u32, payload: &impl Payload) {
        let sequence = self.sequences.entry(stream).or_default();
        let place =
            FramePlace { stream, sequence: *sequence, first_ns: self.now_ns, last_ns: self.now_ns };
        *sequence += 1;
        let mut bytes = Vec::new();
        self.encoder.encode(place, payload).unwrap().append_to(&mut bytes);
        self.played.frames.push(bytes);
    }
}
