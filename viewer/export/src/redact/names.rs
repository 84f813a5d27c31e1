//! What becomes of each kind of text.

use ringscope_model::time::TimeRange;
use ringscope_model::{
    FieldValue, LabelKind, Model, ProcessId, ResourceKind, StrId, ThreadId, TrackKind,
};
use rustc_hash::{FxHashMap, FxHashSet};

use serde::{Deserialize, Serialize};

use super::kept::{Kept, TextKind};
use super::scrubber::{Programs, Scrubber, words};

/// The kernel's own threads are the same on every machine, and explanations know them by name.
const KERNEL_THREADS: [&str; 15] = [
    "kworker/",
    "ksoftirqd/",
    "migration/",
    "irq/",
    "napi/",
    "ktimers/",
    "rcuc/",
    "rcu_",
    "cpuhp/",
    "swapper",
    "kcompactd",
    "kswapd",
    "khugepaged",
    "kthreadd",
    "jbd2/",
];
/// The kernel cuts a task's name to this many bytes.
const TASK_NAME_BYTES: usize = 15;

/// What the user adds to the rules.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RedactionRules {
    pub hidden_words: Vec<String>,
    /// The names of other programs that count as recorded ones.
    pub kept_programs: Vec<String>,
}

/// The made-up names for one model, and what was kept of all that it has written.
pub struct Redaction {
    scrubber: Scrubber,
    own_processes: FxHashSet<ProcessId>,
    own_threads: FxHashSet<ThreadId>,
    own_names: FxHashSet<String>,
    /// Those of ringscope's threads, which are not worth listing.
    recorder_names: FxHashSet<String>,
    /// Events repeat the names of their fields.
    field_names: FxHashMap<String, String>,
    kept: Kept,
}

impl Redaction {
    pub fn new(model: &Model, rules: &RedactionRules) -> Self {
        let own_processes = own_processes(model, &rules.kept_programs);
        let threads = || model.tasks.threads().iter();
        let is_own = |thread: &ThreadId| own_processes.contains(&model.tasks[*thread].process);
        let own_threads: FxHashSet<_> = threads().map(|(id, _)| id).filter(is_own).collect();
        let processes = model.tasks.processes().iter();
        let names = processes.map(|(id, it)| (own_processes.contains(&id), it.name));
        let names = names.chain(threads().map(|(id, it)| (own_threads.contains(&id), it.name)));
        let (own, others): (Vec<_>, Vec<_>) = names.partition(|(is_own, _)| *is_own);
        let own = || own.iter().map(|&(_, name)| &model.strings[name]);

        let mut scrubber = Scrubber::default();
        rules.hidden_words.iter().for_each(|word| scrubber.hide("hidden", word));
        hide_machines(&mut scrubber, model);
        // In the model's order, so that all parts of a recording get the same names.
        let own_words: FxHashSet<_> = own().flat_map(words).chain(own()).collect();
        for name in others.iter().map(|&(_, name)| &model.strings[name]) {
            match name {
                _ if is_kernel_thread(name) => {}
                _ if own_words.contains(name) => _ = scrubber.stand_ins.program(name),
                _ => scrubber.hide_program(name),
            }
        }
        let own_names = own().map(str::to_owned).collect();
        let of_recorder = threads().filter(|&(id, _)| model.tasks.process_of(id).is_recorder);
        let recorder_names = of_recorder.map(|(id, _)| model.thread_name(id).to_owned()).collect();
        let (field_names, kept) = Default::default();
        Self { scrubber, recorder_names, own_processes, own_threads, own_names, field_names, kept }
    }

    pub fn kept(&self) -> &Kept {
        &self.kept
    }

    /// A sentence that a person or a reader wrote.
    pub fn prose(&mut self, text: &str) -> String {
        self.scrubber.scrub(text, Programs::Hidden)
    }

    /// Text of which nothing is known, and so nothing is kept.
    pub(super) fn opaque(&mut self, kind: &'static str, text: &str) -> String {
        self.scrubber.stand_ins.name(kind, text)
    }

    /// A name that the kernel or ringscope gave.
    pub(super) fn term(&mut self, text: &str) -> String {
        self.scrubber.scrub(text, Programs::Kept)
    }

    pub(super) fn process(&mut self, id: u32, name: &str) -> String {
        self.task(self.own_processes.contains(&ProcessId(id)), name)
    }

    pub(super) fn thread(&mut self, id: u32, name: &str) -> String {
        self.task(self.own_threads.contains(&ThreadId(id)), name)
    }

    /// As an event's field has it, without saying whose it is.
    pub(super) fn any_task(&mut self, name: &str) -> String {
        self.task(self.own_names.contains(name), name)
    }

    fn task(&mut self, is_own: bool, name: &str) -> String {
        match name {
            _ if self.recorder_names.contains(name) => self.term(name),
            _ if is_own => self.keep(TextKind::Task, name, Programs::Hidden),
            _ if is_kernel_thread(name) => self.term(name),
            _ => self.scrubber.stand_ins.program(name),
        }
    }

    pub(super) fn label(&mut self, name: &str) -> String {
        self.keep(TextKind::Label, name, Programs::Kept)
    }

    /// The short name of a command line, such as `cc1 parser.c`. Only Git's subcommands say nothing
    /// of the user's work.
    pub(super) fn command(&mut self, name: &str) -> String {
        match name.split_once(' ') {
            Some((program, rest))
                if program != "git"
                    || !rest.chars().all(|c| c.is_ascii_lowercase() || "- ()".contains(c)) =>
            {
                format!("{} {}", self.label(program), self.opaque("arguments", rest))
            }
            _ => self.label(name),
        }
    }

    pub(crate) fn mark(&mut self, text: &str) -> String {
        self.keep(TextKind::Label, text, Programs::Hidden)
    }

    pub(super) fn function(&mut self, name: &str) -> String {
        match name.rsplit_once("+0x") {
            Some((module, offset)) => format!("{}+0x{offset}", self.module(module)),
            None => self.keep(TextKind::Function, name, Programs::Kept),
        }
    }

    /// Libraries and interpreters are shared, so they do not say who uses them. Any other file is a program.
    pub(super) fn module(&mut self, name: &str) -> String {
        let name = base_name(name);
        let as_task = name.get(..TASK_NAME_BYTES).unwrap_or(name);
        let is_library = name.starts_with('[')
            || matches!(
                name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'),
                "kernel" | "python" | "node"
            )
            || name.starts_with("ld-")
            || (name.starts_with("lib") && name.contains(".so"));
        match is_library || self.own_names.contains(as_task) || self.own_names.contains(name) {
            true => self.keep(TextKind::Module, name, Programs::Kept),
            false => self.scrubber.stand_ins.program(as_task),
        }
    }

    pub(super) fn source_file(&mut self, path: &str) -> String {
        self.prose(base_name(path))
    }

    pub(super) fn resource(&mut self, kind: ResourceKind, name: &str) -> String {
        match kind {
            ResourceKind::File | ResourceKind::UnixSocket | ResourceKind::Device => {
                self.keep(TextKind::Resource, name, Programs::Hidden)
            }
            ResourceKind::Tcp | ResourceKind::Udp | ResourceKind::Pipe | ResourceKind::Futex => {
                self.term(name)
            }
            ResourceKind::OtherSocket | ResourceKind::Anonymous | ResourceKind::Child => {
                self.prose(name)
            }
            ResourceKind::Cgroup => self.opaque("cgroup", name),
            _ => self.opaque("resource", name),
        }
    }

    /// That of a system call, which does not say of what kind it is.
    pub(super) fn any_resource(&mut self, name: &str) -> String {
        let kind = match name.split([' ', ':']).next() {
            _ if name.starts_with('/') => ResourceKind::File,
            Some("TCP" | "UDP") => ResourceKind::Tcp,
            Some("pipe") => ResourceKind::Pipe,
            _ => ResourceKind::Unknown,
        };
        self.resource(kind, name)
    }

    /// Git names fields after keys of its configuration, which may hold URLs and paths.
    pub(super) fn field_name(&mut self, name: &str) -> String {
        if let Some(known) = self.field_names.get(name) {
            return known.clone();
        }
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_- ".contains(c));
        let redacted = if is_plain { self.term(name) } else { self.opaque("field", name) };
        self.field_names.insert(name.to_owned(), redacted.clone());
        redacted
    }

    fn keep(&mut self, kind: TextKind, text: &str, programs: Programs) -> String {
        self.kept.add(kind, self.scrubber.scrub(text, programs))
    }
}

/// A file without a target and without CPUs, such as a program's own trace, has no other programs.
fn own_processes(model: &Model, kept: &[String]) -> FxHashSet<ProcessId> {
    let processes = model.tasks.processes();
    let with_target: FxHashSet<_> =
        processes.values().filter(|it| it.is_target).map(|it| it.source).collect();
    let of_machines: FxHashSet<_> = model.cpus.values().map(|cpu| cpu.source).collect();
    let own = processes.iter().filter(|(_, it)| {
        it.is_target
            || it.is_recorder
            || kept.iter().any(|name| *name == model.strings[it.name])
            || !(with_target.contains(&it.source) || of_machines.contains(&it.source))
    });
    own.map(|(id, _)| id).collect()
}

/// Hosts, users, and the files that were read, which diagnostics name.
fn hide_machines(scrubber: &mut Scrubber, model: &Model) {
    for source in model.sources.values() {
        if let Some(host) = &source.host {
            scrubber.hide("host", &host.name);
            scrubber.hide("host", host.name.split('.').next().unwrap_or_default());
        }
        source
            .files
            .iter()
            .filter(|file| file.contains(['.', '/']))
            .for_each(|file| scrubber.hide("input", file));
        for (before, argument) in source.command_line.iter().zip(source.command_line.iter().skip(1))
        {
            scrubber.hide_users_in(argument);
            let user =
                argument.strip_prefix("--user=").or((before == "--user").then_some(argument));
            user.into_iter()
                .filter(|&user| user != "root")
                .for_each(|user| scrubber.hide("user", user));
        }
    }
    (0..model.strings.count() as u32)
        .for_each(|id| scrubber.hide_users_in(&model.strings[StrId(id)]));
    let lines = model.tasks.processes().values().flat_map(|process| &process.command_lines);
    lines.flat_map(|line| line.arguments()).for_each(|argument| scrubber.hide_users_in(argument));
    // The span of a Git process has its arguments and its directory.
    let is_process = |label| model.labels[label].kind == LabelKind::Process;
    if model.labels.all().iter().any(|(label, _)| is_process(label)) {
        let tracks = model.tracks.values().filter(|track| track.kind == TrackKind::Spans);
        let rows = tracks.flat_map(|track| track.lane().rows(TimeRange::ALL));
        let processes = rows.filter(|row| row.label().is_some_and(is_process));
        for (_, value) in
            processes.filter_map(|row| model.details.get(row.details()?)).flat_map(|it| it.fields)
        {
            scrubber.hide_users_in(&FieldValue::to_string(&value));
        }
    }
}

fn is_kernel_thread(name: &str) -> bool {
    KERNEL_THREADS.iter().any(|prefix| name.starts_with(prefix))
}

fn base_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
