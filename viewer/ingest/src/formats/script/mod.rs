//! What `perf script` prints, with any choice of its usual fields.
//!
//! ```text
//! work  180/184 [000]  41.258447:  250000 cpu-clock:
//!             63c beta+0x1c (/usr/bin/work)
//!             6f3 main (/usr/bin/work)
//! ```

mod line;
mod record;

use line::{AT_THE_END, DEFERRED, RECORD, SampleLine, ScriptLayout, is_frame, parse_frame};
use ringscope_model::{DiagnosticKind, FrameId, Host, Measure, Model, StackId};

use crate::error::LoadError;
use crate::format::Head;
use crate::import::file::ImportedFile;
use crate::import::kernel_text::{KernelText, LineStack, Printer};
use crate::import::lines::{self, LineReader};
use crate::importer::Importer;
use crate::kernel::{Action, OFF_CPU_EVENT, StackSample, TaskScope, profile_name};
use crate::text::{Line, head_text};

struct ScriptReader {
    text: KernelText,
    layout: ScriptLayout,
    host: Host,
    /// The line whose frames are being read.
    open: Option<OpenSample>,
    /// The cookie among those frames.
    deferred: Option<u64>,
    /// A line that could be any text. It is a sample's if frames follow.
    doubtful_line: String,
    /// Innermost first.
    frames: Vec<FrameId>,
    untimed: i64,
    newest_ns: i64,
}

enum OpenSample {
    Sample { event: String, period: Option<u64>, is_tracepoint: bool },
    Deferred { cookie: u64 },
}

pub(crate) fn open(head: &Head<'_>) -> Option<Box<dyn Importer>> {
    let layout = ScriptLayout::find(&head_text(head.bytes))?;
    let reader = || ScriptReader {
        text: KernelText::new(ImportedFile::new(head, "perf script"), Printer::Perf),
        layout,
        host: Host::default(),
        open: None,
        deferred: None,
        newest_ns: 0,
        doubtful_line: String::new(),
        frames: Vec::new(),
        untimed: 0,
    };
    Some(lines::importer(head, reader()))
}

impl LineReader for ScriptReader {
    const EXPECTED: &str = "samples or their frames";

    fn file(&mut self) -> &mut ImportedFile {
        &mut self.text.file
    }

    fn read(&mut self, model: &mut Model, Line { text: line, .. }: Line<'_>) -> bool {
        let is_frame = match self.layout {
            ScriptLayout::Timed => self.open.is_some() && is_frame(line),
            ScriptLayout::Chains => {
                is_frame(line) && (self.open.is_some() || line.starts_with('\t'))
            }
            ScriptLayout::Flat => false,
        };
        let is_source_line = line.starts_with("  ") && !self.frames.is_empty();
        let untimed = || match self.layout {
            ScriptLayout::Chains if is_source_line => None,
            layout => SampleLine::parse_untimed(line, layout),
        };
        if line.trim().is_empty() {
            if self.layout == ScriptLayout::Chains {
                self.end_sample(model);
            }
        } else if let Some(comment) = line.strip_prefix('#') {
            self.read_header(comment);
        } else if is_frame {
            let columns = std::mem::take(&mut self.doubtful_line);
            if self.open.is_none()
                && let Some(sample) = SampleLine::parse_untimed(&columns, self.layout)
            {
                self.begin_sample(model, sample);
            }
            match line::parse_cookie(line) {
                Some(cookie) => self.deferred = Some(cookie),
                None => self.frames.extend(parse_frame(model, line)),
            }
        } else if let Some(sample) = SampleLine::parse(line).or_else(untimed) {
            self.end_sample(model);
            if self.layout == ScriptLayout::Chains && !sample.is_unmistakable() {
                line.clone_into(&mut self.doubtful_line);
            } else {
                self.begin_sample(model, sample);
            }
        } else {
            // With `-F +srcline`, each frame is followed by its place in the source.
            return is_source_line;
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
            "nrcpus online" => {
                return self.text.observed.cpu_count = value.trim().parse().unwrap_or(0);
            }
            "cmdline" => return self.text.observed.has_wrapped = value.contains(" --overwrite"),
            _ => return,
        };
        *field = value.trim().to_owned();
        self.text.arch.clone_from(&self.host.arch);
    }

    fn begin_sample(&mut self, model: &mut Model, mut sample: SampleLine<'_>) {
        if !sample.has_time {
            self.untimed += 1;
            sample.columns.time_ns = self.untimed * 1000;
        } else if sample.columns.time_ns == AT_THE_END {
            sample.columns.time_ns = self.newest_ns;
        }
        self.newest_ns = self.newest_ns.max(sample.columns.time_ns);
        let SampleLine { columns, period, event, rest, .. } = &sample;
        let is_tracepoint = sample.is_tracepoint();
        match *event {
            RECORD => return self.read_record(model, &sample),
            DEFERRED => {
                self.text.add_record(model, columns, Action::Instant);
                let cookie = u64::from_str_radix(rest.trim_end_matches(']'), 16).unwrap_or(0);
                return self.open = Some(OpenSample::Deferred { cookie });
            }
            "ftrace:function" => self.text.add_call(model, columns, event, rest),
            _ if is_tracepoint => self.text.add(model, columns, event, rest),
            _ => {
                self.text.add_sample(model, columns, event, rest);
                self.frames.extend(parse_frame(model, line::last_frame(rest)));
            }
        }
        self.open =
            Some(OpenSample::Sample { event: (*event).to_owned(), period: *period, is_tracepoint });
    }

    fn read_record(&mut self, model: &mut Model, line: &SampleLine<'_>) {
        if let Some(count) = line.rest.strip_prefix("LOST lost ").and_then(|it| it.parse().ok()) {
            return self.text.add_loss(model, line.columns.cpu, count);
        }
        if line.rest.starts_with("SWITCH") {
            self.text.note_switch_records(TaskScope::new(line.rest.contains("CPU_WIDE"), false));
        }
        // Those at time 0 list what existed before, and each sample names its task anyway.
        if let Some(action) = record::parse(model, line.rest).filter(|_| line.columns.time_ns > 0) {
            self.text.add_record(model, &line.columns, action);
        }
    }

    fn end_sample(&mut self, model: &mut Model) {
        let (has_frames, deferred) = (!self.frames.is_empty(), self.deferred.take());
        let push = |stack, frame| model.stacks.push(stack, frame);
        let stack = self.frames.drain(..).rfold(StackId::EMPTY, push);
        match self.open.take() {
            Some(OpenSample::Sample { event, period, is_tracepoint })
                if has_frames || !is_tracepoint =>
            {
                let event = model.sampled_event(&profile_name(&event), measure(&event, period));
                let sample = StackSample { event, stack, weight: period.unwrap_or(1), deferred };
                self.text.set_stack(LineStack::Sample(sample));
            }
            Some(OpenSample::Deferred { cookie }) => {
                self.text.set_stack(LineStack::Deferred(cookie, stack))
            }
            _ => {}
        }
    }
}

fn measure(event: &str, period: Option<u64>) -> Measure {
    match period {
        _ if event == "sched:sched_switch" => Measure::OffCpu,
        Some(_) if event.starts_with(OFF_CPU_EVENT) => Measure::OffCpuTime,
        Some(_) if event.starts_with("cpu-clock") || event.starts_with("task-clock") => {
            Measure::CpuTime
        }
        _ => Measure::Occurrences { interval_ns: None },
    }
}
