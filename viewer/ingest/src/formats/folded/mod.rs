//! Folded stacks, as flame graph tools write them: `main;parse;read 12`.

use ringscope_model::{CodeKind, FrameName, Measure, Model, StackId};

use crate::error::LoadError;
use crate::format::Head;
use crate::import::file::{ImportedFile, OwnClock, add_lone_thread, shifted};
use crate::import::lines::{self, LineReader};
use crate::import::weights::{self, WeightScale};
use crate::importer::Importer;
use crate::text::{Line, head_text};

const EVENT: &str = "samples";
const LINE_INTERVAL_NS: i64 = 1000;
/// For samples without a frame, which py-spy and bcc write as a count alone.
const NO_FRAME: &str = "[unknown]";

struct FoldedReader {
    file: ImportedFile,
    /// They wait until the scale is known.
    stacks: Vec<(StackId, f64)>,
    scale: WeightScale,
    lines_with_two_counts: usize,
}

pub(crate) fn open(head: &Head<'_>) -> Option<Box<dyn Importer>> {
    let text = head_text(head.bytes);
    let lines: Vec<&str> = text.lines().filter(|line| !is_filler(line)).collect();
    let stacks: Vec<&str> = lines.iter().filter_map(|line| Some(parse(line)?.0)).collect();
    let is_folded = match stacks.iter().any(|stack| stack.contains(';')) {
        true => 2 * stacks.len() >= lines.len(),
        // Without a call in it, prose that ends in a number would pass too.
        false => {
            stacks.iter().any(|it| *it != NO_FRAME)
                && stacks.iter().filter(|it| !it.contains(' ')).count() == lines.len()
        }
    };
    let is_one_long_stack = !text.contains('\n') && text.matches(';').count() > 100;
    let reader = || {
        let (stacks, scale, lines_with_two_counts) = Default::default();
        FoldedReader {
            file: ImportedFile::new(head, "folded"),
            stacks,
            scale,
            lines_with_two_counts,
        }
    };
    ((is_folded || is_one_long_stack) && !text.contains('\0'))
        .then(|| lines::importer(head, reader()))
}

fn is_filler(line: &str) -> bool {
    line.trim().is_empty() || line.starts_with("# ")
}

/// The stack and its count.
fn parse(line: &str) -> Option<(&str, f64)> {
    let (stack, count) = line.trim_end().rsplit_once([' ', '\t'])?;
    let stack = Some(stack.trim()).filter(|stack| !stack.is_empty());
    Some((stack.unwrap_or(NO_FRAME), weights::parse(count)?))
}

/// A suffix such as `_[k]` says what kind of code it is. async-profiler has digits for Java's tiers.
fn frame_name(text: &str) -> FrameName<'_> {
    let (function, module, kind) = match text.split_at_checked(text.len().saturating_sub(4)) {
        Some((function, "_[k]")) => (function, "[kernel]", CodeKind::Kernel),
        Some((function, "_[j]" | "_[i]" | "_[0]" | "_[1]")) => (function, "", CodeKind::Jit),
        _ => (text, "", CodeKind::User),
    };
    FrameName { kind, ..FrameName::new(function, module) }
}

impl LineReader for FoldedReader {
    const EXPECTED: &str = "a stack and a count";

    fn file(&mut self) -> &mut ImportedFile {
        &mut self.file
    }

    fn read(&mut self, model: &mut Model, line: Line<'_>) -> bool {
        let parsed = parse(line.text).filter(|_| !is_filler(line.text));
        let Some((frames, count)) = parsed else { return is_filler(line.text) };
        let names = frames.split(';').map(str::trim).filter(|name| !name.is_empty());
        let stack = names.fold(StackId::EMPTY, |stack, name| {
            let frame = model.frame(&frame_name(name));
            model.stacks.push(stack, frame)
        });
        self.stacks.push((stack, count));
        self.scale.include(count);
        self.lines_with_two_counts += usize::from(parse(frames).is_some());
        true
    }

    fn finish(&mut self, model: &mut Model) -> Result<(), LoadError> {
        if self.lines_with_two_counts == self.stacks.len() && !self.stacks.is_empty() {
            return Err(self.file.error(
                "each line has two counts, as in the differential format of difffolded.pl; give \
                 the two profiles to `ringscope diff`, or keep the second count with \
                 `sed -E 's/ [0-9.]+( [0-9.]+)$/\\1/'`",
            ));
        }
        let source = self.file.source(model);
        let mut time = shifted(0, self.file.place(model, OwnClock::None, 0));
        let thread = add_lone_thread(model, source, self.file.short_name());
        let factor = self.scale.factor(model, &mut self.file);
        let event = model.sampled_event(&weights::event_name(EVENT, factor), Measure::Samples);
        for (stack, count) in std::mem::take(&mut self.stacks) {
            model.add_sample(event, thread, time, stack, (count * factor).round() as u64);
            time = shifted(time, LINE_INTERVAL_NS);
        }
        model.cover(time);
        model.sources[source].count_events(EVENT, self.scale.sum.round() as u64);
        Ok(())
    }
}
