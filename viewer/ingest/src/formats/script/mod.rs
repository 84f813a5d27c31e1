//! What `perf script` prints, with any choice of its usual fields.
//!
//! ```text
//! work  180/184 [000]  41.258447:  250000 cpu-clock:
//!             63c beta+0x1c (/usr/bin/work)
//!             6f3 main (/usr/bin/work)
//! ```

mod line;

use line::{Layout, SampleLine, is_frame, parse_frame};
use ringscope_model::{DiagnosticKind, FrameId, Host, Measure, Model, StackId};

use super::File;
use super::kernel_text::{Extra, KernelText};
use super::lines::{self, LineReader};
use crate::importer::{Head, Importer, LoadError};
use crate::text::{Line, head_text};

struct ScriptReader {
    text: KernelText,
    layout: Layout,
    host: Host,
    /// The event and the period of the sample whose frames are being read.
    open: Option<(String, Option<u64>)>,
    /// A line that could be any text. It is a sample's if frames follow.
    doubtful_line: String,
    /// Innermost first.
    frames: Vec<FrameId>,
    untimed: i64,
}

pub(crate) fn open(head: &Head<'_>) -> Option<Box<dyn Importer>> {
    let layout = Layout::find(&head_text(head.bytes))?;
    let reader = || ScriptReader {
        text: KernelText::new(File::new(head, "perf script"), true),
        layout,
        host: Host::default(),
        open: None,
        doubtful_line: String::new(),
        frames: Vec::new(),
        untimed: 0,
    };
    Some(lines::importer(head, reader()))
}

impl LineReader for ScriptReader {
    const EXPECTED: &str = "samples or their frames";

    fn file(&mut self) -> &mut File {
        &mut self.text.file
    }

    fn read(&mut self, model: &mut Model, Line { text: line, .. }: Line<'_>) -> bool {
        let is_frame = match self.layout {
            Layout::Timed => self.open.is_some() && is_frame(line),
            Layout::Chains => is_frame(line) && (self.open.is_some() || line.starts_with('\t')),
            Layout::Flat => false,
        };
        let is_source_line = line.starts_with("  ") && !self.frames.is_empty();
        let untimed = || match self.layout {
            Layout::Chains if is_source_line => None,
            layout => SampleLine::parse_untimed(line, layout),
        };
        if line.trim().is_empty() {
            if self.layout == Layout::Chains {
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
            self.frames.extend(parse_frame(model, line));
        } else if let Some(sample) = SampleLine::parse(line).or_else(untimed) {
            self.end_sample(model);
            if self.layout == Layout::Chains && !sample.is_unmistakable() {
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
        if sample.event == "ftrace:function" {
            self.text.add_call(model, &sample.context, sample.event, sample.rest);
        } else {
            let line = self.text.add(model, &sample.context, sample.event, sample.rest);
            if !sample.is_tracepoint() {
                line.event.label = None;
                self.frames.extend(parse_frame(model, sample.rest));
            }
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
