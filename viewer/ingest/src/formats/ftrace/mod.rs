//! ftrace text: the kernel's `trace` file, Android's atrace, and `trace-cmd report`.

mod graph;
mod line;

use graph::{Graph, GraphLine};
use ringscope_model::{CodeKind, DiagnosticKind, FrameId, FrameName, Measure, Model, StackId};

use crate::error::LoadError;
use crate::format::Head;
use crate::import::file::ImportedFile;
use crate::import::kernel_text::{Columns, KernelText, LineStack, Printer};
use crate::import::lines::{self, LineReader};
use crate::importer::Importer;
use crate::kernel::StackSample;
use crate::text::{Line, head_text};

/// How the lines before the events begin, where they are not comments.
const PREAMBLES: [&str; 7] =
    ["version =", "cpus=", "CPU ", "TRACE:", "capturing trace", "------", "done"];
const MARKER_EVENT: &str = "tracing_mark_write";
const STACK_EVENT: &str = "stack";

struct FtraceReader {
    text: KernelText,
    graph: Graph,
    /// Of the stack trace that is being read, innermost first.
    frames: Vec<FrameId>,
    overwritten: u64,
    has_counter_clock: bool,
}

pub(crate) fn open(head: &Head<'_>) -> Option<Box<dyn Importer>> {
    let text = head_text(head.bytes);
    let is_event = |line: &str| {
        line::parse(line).is_some() || GraphLine::parse(line).is_some_and(|line| line.is_call())
    };
    let is_json = text.trim_start().starts_with(['{', '[']);
    let mut lines = text.lines().filter(|line| !is_filler(line)).take(20);
    let is_ftrace = text.starts_with("# tracer:") || !is_json && lines.any(is_event);
    is_ftrace.then(|| lines::importer(head, FtraceReader::new(ImportedFile::new(head, "ftrace"))))
}

/// Reads the ftrace text inside a file of another format, whose clock it shares.
pub(super) fn read_attached(
    model: &mut Model,
    file: ImportedFile,
    offset_ns: Option<i64>,
    text: &str,
) {
    let mut reader = FtraceReader::new(file);
    (reader.text.offset_ns, reader.text.is_attached) = (offset_ns, true);
    let skipped = text.lines().filter(|line| !reader.read_line(model, line)).count() as u64;
    reader.end(model);
    let message = "lines of `systemTraceEvents` are not ftrace events";
    reader.text.file.note(model, DiagnosticKind::SkippedLines, skipped, message);
}

fn is_filler(line: &str) -> bool {
    line.trim().is_empty()
        || line.starts_with('#')
        || PREAMBLES.iter().any(|it| line.trim_start().starts_with(it))
}

impl LineReader for FtraceReader {
    const EXPECTED: &str = "ftrace events";

    fn file(&mut self) -> &mut ImportedFile {
        &mut self.text.file
    }

    fn read(&mut self, model: &mut Model, line: Line<'_>) -> bool {
        self.read_line(model, line.text)
    }

    fn finish(&mut self, model: &mut Model) -> Result<(), LoadError> {
        self.end(model);
        Ok(())
    }
}

impl FtraceReader {
    fn new(file: ImportedFile) -> Self {
        Self {
            text: KernelText::new(file, Printer::Ftrace),
            graph: Graph::default(),
            frames: Vec::new(),
            overwritten: 0,
            has_counter_clock: false,
        }
    }

    fn read_line(&mut self, model: &mut Model, line: &str) -> bool {
        if let Some(function) = line.trim_start().strip_prefix("=> ") {
            let function = function.split([' ', '+']).next().unwrap_or(function);
            let name = FrameName { kind: CodeKind::Kernel, ..FrameName::new(function, "[kernel]") };
            self.frames.push(model.frame(&name));
            return true;
        }
        self.end_stack(model);
        if let Some(comment) = line.strip_prefix('#') {
            self.read_header(comment);
        } else if let Some(line) = line::parse(line) {
            self.has_counter_clock |= line.has_counter_clock;
            self.read_event(model, &line.columns, line.event);
        } else if let Some(line) = GraphLine::parse(line) {
            let comment = line.body.strip_prefix("/*").and_then(|it| it.strip_suffix("*/"));
            match comment {
                Some(event) => self.read_comment(model, &line.columns, event.trim()),
                None if line.is_call() => self.graph.read_call(model, &mut self.text, &line),
                // The arrows around an interrupt.
                None => return line.body.is_empty(),
            }
        } else if let Some((cpu, count)) = line::parse_loss(line) {
            self.text.add_loss(model, Some(cpu), count);
            self.graph.abandon_calls(model);
        } else {
            return is_filler(line) || self.graph.read_switch(line);
        }
        true
    }

    /// Reads `entries-in-buffer/entries-written: 260/360`, or `latency: 0 us, #260/360, CPU#1`.
    fn read_header(&mut self, comment: &str) {
        let counts = comment.strip_prefix(" entries-in-buffer/entries-written:");
        let counts = counts.or_else(|| Some(comment.strip_prefix(" latency:")?.split_once('#')?.1));
        if let Some(counts) = counts {
            let mut counts =
                counts.trim().split(['/', ' ', ',']).map(|count| count.parse().unwrap_or(0u64));
            let (kept, written) = (counts.next().unwrap_or(0), counts.next().unwrap_or(0));
            self.overwritten = written.saturating_sub(kept);
        }
        self.text.observed.has_wrapped |=
            self.overwritten > 0 || comment.contains("buffer started");
    }

    fn read_event(&mut self, model: &mut Model, columns: &Columns<'_>, event: &str) {
        let (word, rest) = event.split_at(event.find([':', ' ', '(']).unwrap_or(event.len()));
        let syscall = word.strip_prefix("sys_");
        match (word, rest.strip_prefix(':').map(str::trim_start)) {
            ("0", Some(body)) => self.text.add(model, columns, MARKER_EVENT, body),
            ("function", Some(body)) => self.text.add_call(model, columns, "function", body),
            ("funcgraph_entry" | "funcgraph_exit", Some(body)) => match GraphLine::parse(body) {
                Some(line) if line.is_call() => {
                    let line = GraphLine { columns: *columns, has_time: true, ..line };
                    self.graph.read_call(model, &mut self.text, &line);
                }
                _ => self.text.add(model, columns, word, body),
            },
            (_, Some(body)) => self.text.add(model, columns, word, body),
            _ if event.ends_with("stack trace>") => self.text.add(model, columns, STACK_EVENT, ""),
            _ if rest.contains("<-") => self.text.add_call(model, columns, "function", event),
            _ => match (syscall, rest.trim_start().strip_prefix("->")) {
                (Some(call), Some(result)) => {
                    self.text.add(
                        model,
                        columns,
                        &format!("sys_exit_{call}"),
                        &format!("ret={}", result.trim()),
                    );
                }
                (Some(call), None) if rest.starts_with('(') => {
                    let arguments = rest.trim_matches(['(', ')']).replace(": ", "=");
                    self.text.add(model, columns, &format!("sys_enter_{call}"), &arguments);
                }
                _ if rest.is_empty() => self.text.add_call(model, columns, "function", event),
                _ => self.text.add(model, columns, "print", event),
            },
        }
    }

    /// Among function_graph lines, other events are comments, and markers lose their prefix.
    fn read_comment(&mut self, model: &mut Model, columns: &Columns<'_>, comment: &str) {
        match comment.split_once(": ") {
            Some((name, _)) if !name.contains([' ', '|']) => {
                self.read_event(model, columns, comment)
            }
            _ => self.text.add(model, columns, MARKER_EVENT, comment),
        }
    }

    fn end_stack(&mut self, model: &mut Model) {
        if !self.frames.is_empty() {
            let stack = self
                .frames
                .drain(..)
                .rfold(StackId::EMPTY, |stack, frame| model.stacks.push(stack, frame));
            let event =
                model.sampled_event(STACK_EVENT, Measure::Occurrences { interval_ns: None });
            self.text.set_stack(LineStack::Sample(StackSample {
                event,
                stack,
                weight: 1,
                deferred: None,
            }));
        }
    }

    fn end(&mut self, model: &mut Model) {
        self.end_stack(model);
        self.graph.finish(model, &mut self.text);
        self.text.finish(model);
        let source = self.text.file.source(model);
        model.sources[source].overwritten = self.overwritten;
        let message = "older events were overwritten; a larger buffer_size_kb keeps more";
        self.text.file.note(model, DiagnosticKind::Overwritten, self.overwritten, message);
        let message = "its clock counts cycles or events, not seconds, and each count is shown as a nanosecond; \
                       for true times, set trace_clock to mono";
        self.text.file.note(model, DiagnosticKind::Limited, self.has_counter_clock.into(), message);
    }
}
