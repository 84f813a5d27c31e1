//! What `perf script` prints, with any choice of its usual fields.
//!
//! ```text
//! work  180/184 [000]  41.258447:  250000 cpu-clock:
//!             63c beta+0x1c (/usr/bin/work)
//!             6f3 main (/usr/bin/work)
//! ```

use super::file::base_name;
use super::kernel_text::{Context, Extra, KernelText};
use super::lines::{self, LineReader};
use super::{File, decimal};
use crate::load::{Head, Importer, LoadError};
use crate::model::{
    CodeKind, DiagnosticKind, FrameId, FrameName, Host, LabelKind, Measure, Model, StackId,
};
use crate::text::{Line, head_text};

const UNNAMED_EVENT: &str = "samples";

struct ScriptReader {
    text: KernelText,
    host: Host,
    /// The event and the period of the sample whose frames are being read.
    open: Option<(String, Option<u64>)>,
    /// Innermost first.
    frames: Vec<FrameId>,
    untimed: i64,
}

struct SampleLine<'a> {
    context: Context<'a>,
    has_time: bool,
    period: Option<u64>,
    event: &'a str,
    rest: &'a str,
}

pub(crate) fn open(head: &Head<'_>) -> Option<Box<dyn Importer>> {
    let text = head_text(head.bytes);
    let is_content = |line: &&str| !line.trim().is_empty() && !line.starts_with('#');
    let lines: Vec<&str> = text.lines().filter(is_content).take(20).collect();
    let is_sample = |(index, line): (usize, &&str)| {
        let has_frames = lines.get(index + 1).is_some_and(|next| is_frame(next));
        SampleLine::parse(line).is_some_and(|sample| {
            let has_ids = sample.context.tid.is_some() || sample.context.cpu.is_some();
            has_frames || sample.has_time && (has_ids || sample.event != UNNAMED_EVENT)
        })
    };
    let is_json = text.trim_start().starts_with(['{', '[']);
    let is_script =
        text.contains("\n# captured on") || !is_json && lines.iter().enumerate().any(is_sample);
    let reader = || ScriptReader {
        text: KernelText::new(File::new(head, "perf script"), true),
        host: Host::default(),
        open: None,
        frames: Vec::new(),
        untimed: 0,
    };
    is_script.then(|| lines::importer(head, reader()))
}

/// An indented address. A task's name may look like one, but is followed by a time.
fn is_frame(line: &str) -> bool {
    let address = line.split_whitespace().next().unwrap_or("-");
    line.starts_with([' ', '\t'])
        && u64::from_str_radix(address, 16).is_ok()
        && (line.starts_with('\t') || SampleLine::parse(line).is_none_or(|sample| !sample.has_time))
}

impl<'a> SampleLine<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let word_ends = || {
            let colons = memchr::memchr_iter(b':', line.as_bytes());
            colons.filter(|&colon| matches!(line.as_bytes().get(colon + 1), None | Some(b' ')))
        };
        let last_word = |end: usize| line[..end].rsplit_once(' ').unwrap_or(("", &line[..end]));
        let timed = word_ends().take(3).find_map(|end| {
            let (columns, time) = last_word(end);
            let time_ns = decimal::ns_from_seconds(time).filter(|_| time.contains('.'))?;
            Some((Context { time_ns, ..columns_before_time(columns) }, &line[end + 1..]))
        });
        let (context, rest) = match timed {
            Some(timed) => timed,
            None => {
                let columns = last_word(word_ends().next()?).0;
                (
                    Some(columns_before_time(columns)).filter(|it| it.tid.is_some())?,
                    &line[columns.len()..],
                )
            }
        };
        let (first, after_first) = first_word(rest);
        let (second, after_second) = first_word(after_first);
        let (period, event, rest) =
            match (first.strip_suffix(':'), first.parse().ok(), second.strip_suffix(':')) {
                (Some(event), ..) => (None, event, after_first),
                (None, Some(period), Some(event)) => (Some(period), event, after_second),
                _ if first.starts_with("PERF_RECORD_") => (None, first, after_first),
                _ => (None, UNNAMED_EVENT, rest.trim()),
            };
        Some(Self { context, has_time: timed.is_some(), period, event, rest })
    }

    /// Modifiers such as `:u` follow an event's name in the same way as a name follows its system.
    fn is_tracepoint(&self) -> bool {
        let after_colon = self.event.split(':').nth(1);
        after_colon.is_some_and(|name| !name.chars().all(|letter| "ukhpPGHISDWeb".contains(letter)))
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
    (word, rest.trim_start())
}

/// `name pid/tid [cpu]`, of which any may be left out.
fn columns_before_time(columns: &str) -> Context<'_> {
    fn last_word(text: &str) -> (&str, &str) {
        text.trim_end().rsplit_once(' ').unwrap_or(("", text.trim_end()))
    }
    let mut context = Context::default();
    let mut rest = columns;
    let (before, word) = last_word(rest);
    if let Some(cpu) = word.strip_prefix('[').and_then(|word| word.strip_suffix(']')) {
        (context.cpu, rest) = (cpu.parse().ok(), before);
    }
    let (before, word) = last_word(rest);
    let (pid, tid) = word.split_once('/').unwrap_or(("", word));
    if tid.parse::<i32>().is_ok() && (pid.is_empty() || pid.parse::<i32>().is_ok()) {
        (context.pid, context.tid, rest) = (pid.parse().ok(), tid.parse().ok(), before);
    }
    // perf calls a task whose name it does not know by a colon and its id.
    Context {
        task_name: Some(rest.trim()).filter(|name| !name.starts_with(':')).unwrap_or(""),
        ..context
    }
}

/// `address function+0x1c (module)`, of which the last two may be left out.
fn parse_frame(model: &mut Model, text: &str) -> Option<FrameId> {
    let (address, rest) = first_word(text);
    let address = u64::from_str_radix(address, 16).ok()?;
    let with_module = rest.strip_suffix(" (deleted))").or(rest.strip_suffix(')'));
    let (function, path) = with_module
        .and_then(|it| it.rsplit_once(" (").or(it.strip_prefix('(').map(|path| ("", path))))
        .unwrap_or((rest, ""));
    let (module, kind) = match base_name(path) {
        _ if address >> 63 == 1 || path.starts_with("[kernel") => ("[kernel]", CodeKind::Kernel),
        name if name.starts_with("perf-") && name.ends_with(".map") => ("[jit]", CodeKind::Jit),
        "[unknown]" | "inlined" => ("", CodeKind::User),
        name => (name, CodeKind::User),
    };
    let unnamed;
    let function = match function.rsplit_once("+0x").map_or(function, |(name, _)| name) {
        "" | "[unknown]" if module.is_empty() => "[unknown]",
        "" | "[unknown]" => {
            unnamed = format!("{module}+{address:#x}");
            &unnamed
        }
        name => name,
    };
    Some(model.frame(&FrameName { kind, ..FrameName::new(function, module) }))
}

impl LineReader for ScriptReader {
    const EXPECTED: &str = "samples or their frames";

    fn file(&mut self) -> &mut File {
        &mut self.text.file
    }

    fn read(&mut self, model: &mut Model, Line { text: line, .. }: Line<'_>) -> bool {
        if line.trim().is_empty() {
            return true;
        } else if let Some(comment) = line.strip_prefix('#') {
            self.read_header(comment);
        } else if self.open.is_some() && is_frame(line) {
            self.frames.extend(parse_frame(model, line));
        } else if let Some(sample) = SampleLine::parse(line) {
            self.end_sample(model);
            self.begin_sample(model, sample);
        } else {
            // With `-F +srcline`, each frame is followed by its place in the source.
            return line.starts_with("  ") && !self.frames.is_empty();
        }
        true
    }

    fn finish(&mut self, model: &mut Model) -> Result<(), LoadError> {
        self.end_sample(model);
        self.text.finish(model);
        let source = self.text.file.source(model);
        model.sources[source].host =
            Some(self.host.clone()).filter(|host| *host != Host::default());
        let message = "its samples have no times, and are shown a microsecond apart";
        self.text.file.note(model, DiagnosticKind::Limited, (self.untimed > 0).into(), message);
        Ok(())
    }
}

impl ScriptReader {
    fn read_header(&mut self, comment: &str) {
        let Some((key, value)) = comment.split_once(':') else { return };
        let field = match key.trim() {
            "hostname" => &mut self.host.name,
            "os release" => &mut self.host.kernel,
            "arch" => &mut self.host.arch,
            "cpudesc" => &mut self.host.cpu_model,
            _ => return,
        };
        *field = value.trim().to_owned();
        self.text.arch.clone_from(&self.host.arch);
    }

    fn begin_sample(&mut self, model: &mut Model, mut sample: SampleLine<'_>) {
        if sample.event.starts_with("PERF_RECORD_") {
            let lost = sample.rest.strip_prefix("lost ").and_then(|count| count.parse().ok());
            return lost.map_or((), |count| self.text.add_loss(model, sample.context.cpu, count));
        }
        if !sample.has_time {
            self.untimed += 1;
            sample.context.time_ns = self.untimed * 1000;
        }
        let line = self.text.add(model, &sample.context, sample.event, sample.rest);
        if sample.event == "ftrace:function" {
            line.event.label =
                Some(model.label(LabelKind::Function, "kernel", first_word(sample.rest).0));
        } else if !sample.is_tracepoint() {
            line.event.label = None;
            self.frames.extend(parse_frame(model, sample.rest));
        }
        self.open = Some((sample.event.to_owned(), sample.period));
    }

    fn end_sample(&mut self, model: &mut Model) {
        let (Some((name, period)), Some(line)) = (self.open.take(), self.text.newest()) else {
            return;
        };
        if self.frames.is_empty() && line.event.label.is_some() {
            return;
        }
        let is_clock = name.starts_with("cpu-clock") || name.starts_with("task-clock");
        let measure = match period {
            _ if name == "sched:sched_switch" => Measure::OffCpu,
            Some(_) if is_clock => Measure::CpuTime,
            _ => Measure::Occurrences { interval_ns: None },
        };
        let stack = self
            .frames
            .drain(..)
            .rfold(StackId::EMPTY, |stack, frame| model.stacks.push(stack, frame));
        let event = model.sampled_event(&name, measure);
        line.extra = Extra::Sample { event, stack, weight: period.unwrap_or(1) };
    }
}
