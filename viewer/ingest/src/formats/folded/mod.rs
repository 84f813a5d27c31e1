//! Folded stacks, as flame graph tools write them: `main;parse;read 12`.

use ringscope_model::time::TimeNs;
use ringscope_model::{CodeKind, DiagnosticKind, FrameName, Measure, Model, StackId, ThreadId};

use super::file::{add_lone_thread, shifted};
use super::lines::{self, LineReader};
use super::{File, OwnClock};
use crate::importer::{Head, Importer, LoadError};
use crate::text::{Line, head_text};

const EVENT: &str = "samples";
const LINE_INTERVAL_NS: i64 = 1000;

struct FoldedReader {
    file: File,
    /// The one thread, and the time of the last line.
    place: Option<(ThreadId, TimeNs)>,
    rounded: u64,
}

pub(crate) fn open(head: &Head<'_>) -> Option<Box<dyn Importer>> {
    let text = head_text(head.bytes);
    let lines: Vec<&str> = text.lines().filter(|line| !is_filler(line)).collect();
    let stacks: Vec<&str> = lines.iter().filter_map(|line| Some(parse(line)?.0)).collect();
    let is_folded = match stacks.iter().any(|stack| stack.contains(';')) {
        true => 2 * stacks.len() >= lines.len(),
        // Without a call in it, prose that ends in a number would pass too.
        false => {
            !lines.is_empty() && stacks.iter().filter(|it| !it.contains(' ')).count() == lines.len()
        }
    };
    let is_one_long_stack = !text.contains('\n') && text.matches(';').count() > 100;
    let reader = || FoldedReader { file: File::new(head, "folded"), place: None, rounded: 0 };
    ((is_folded || is_one_long_stack) && !text.contains('\0'))
        .then(|| lines::importer(head, reader()))
}

fn is_filler(line: &str) -> bool {
    line.trim().is_empty() || line.starts_with("# ")
}

/// The stack, its count, and whether that had to be rounded.
fn parse(line: &str) -> Option<(&str, u64, bool)> {
    let (stack, count) = line.trim().rsplit_once([' ', '\t'])?;
    let rounded = || {
        let count = count.parse::<f64>().ok().filter(|count| (0.0..1e19).contains(count))?;
        Some((count.round() as u64, count.fract() != 0.0))
    };
    let (count, is_rounded) = count.parse().ok().map(|count| (count, false)).or_else(rounded)?;
    Some((stack.trim_end(), count, is_rounded))
}

/// A suffix such as `_[k]` says what kind of code it is.
fn frame_name(text: &str) -> FrameName<'_> {
    let (function, module, kind) = match text.split_at_checked(text.len().saturating_sub(4)) {
        Some((function, "_[k]")) => (function, "[kernel]", CodeKind::Kernel),
        Some((function, "_[j]" | "_[i]")) => (function, "", CodeKind::Jit),
        _ => (text, "", CodeKind::User),
    };
    FrameName { kind, ..FrameName::new(function, module) }
}

impl LineReader for FoldedReader {
    const EXPECTED: &str = "a stack and a count";

    fn file(&mut self) -> &mut File {
        &mut self.file
    }

    fn read(&mut self, model: &mut Model, line: Line<'_>) -> bool {
        let parsed = parse(line.text).filter(|_| !is_filler(line.text));
        let Some((frames, count, is_rounded)) = parsed else { return is_filler(line.text) };
        let source = self.file.source(model);
        let (thread, time) = self.place.get_or_insert_with(|| {
            let start = shifted(0, self.file.place(model, OwnClock::None, 0));
            (add_lone_thread(model, source, self.file.short_name()), start)
        });
        let stack = frames.split(';').filter(|frame| !frame.is_empty()).fold(
            StackId::EMPTY,
            |stack, frame| {
                let frame = model.frame(&frame_name(frame));
                model.stacks.push(stack, frame)
            },
        );
        let event = model.sampled_event(EVENT, Measure::Samples);
        model.add_sample(event, *thread, *time, stack, count);
        *time = shifted(*time, LINE_INTERVAL_NS);
        model.cover(*time);
        model.sources[source].count_events(EVENT, count);
        self.rounded += u64::from(is_rounded);
        true
    }

    fn finish(&mut self, model: &mut Model) -> Result<(), LoadError> {
        self.file.note(
            model,
            DiagnosticKind::Limited,
            self.rounded,
            "counts were rounded to whole numbers",
        );
        Ok(())
    }
}
