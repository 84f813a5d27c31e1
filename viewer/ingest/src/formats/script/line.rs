//! The columns of a sample's line, and the parts of a frame's.

use ringscope_model::{CodeKind, FrameId, FrameName, Model};

use crate::import::decimal;
use crate::import::file::base_name;
use crate::import::kernel_text::Columns;

const UNNAMED_EVENT: &str = "samples";
const ADDRESS_WIDTH: usize = 16;
const PERIOD_WIDTH: usize = 10;

/// How the times begin that `perf record --off-cpu` makes up for its totals, which are then given
/// [`AT_THE_END`].
const MADE_UP_SECONDS: &str = "184467440";
pub(super) const AT_THE_END: i64 = i64::MAX;

/// What stands in the place of an event in the line of a deferred call chain.
pub(super) const DEFERRED: &str = "DEFERRED CALLCHAIN [cookie: ";
pub(super) const RECORD: &str = "PERF_RECORD_";

/// Without times, a line alone does not say whether it is a sample or a frame.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ScriptLayout {
    Timed,
    /// A line of columns, which may be none; its frames; an empty line.
    Chains,
    /// Columns, and then one frame.
    Flat,
}

pub(super) struct SampleLine<'a> {
    pub columns: Columns<'a>,
    pub has_time: bool,
    pub period: Option<u64>,
    pub event: &'a str,
    pub rest: &'a str,
}

impl ScriptLayout {
    /// `None` if a file that starts with `text` is not from `perf script`.
    pub fn find(text: &str) -> Option<Self> {
        let is_content = |line: &&str| !line.trim().is_empty() && !line.starts_with('#');
        let lines: Vec<&str> = text.lines().filter(is_content).take(20).collect();
        let is_timed = |(index, line): (usize, &&str)| {
            let has_frames = lines.get(index + 1).is_some_and(|next| is_frame(next));
            SampleLine::parse(line).is_some_and(|sample| {
                let has_ids = sample.columns.tid.is_some() || sample.columns.cpu.is_some();
                has_frames || has_ids || sample.event != UNNAMED_EVENT
            })
        };
        let is_chained = |line: &&str| line.starts_with('\t') && address_end(line).is_some();
        let starts_chain = |pair: &[&str]| {
            let sample = SampleLine::parse_untimed(pair[0], Self::Chains);
            sample.is_some_and(|it| it.is_unmistakable())
                && is_frame(pair[1])
                && address_end(pair[0]).is_none()
        };
        let flat_frames: Vec<&str> =
            lines.iter().filter_map(|line| Some(&line[address_end(line)?..])).collect();
        Some(match () {
            _ if text.trim_start().starts_with('{') || is_json_list(text) => return None,
            _ if lines.iter().enumerate().any(is_timed) => Self::Timed,
            _ if lines.iter().any(is_chained) || lines.windows(2).any(starts_chain) => Self::Chains,
            // Source lines may come between. A table of numbers may be as wide, but names no function.
            _ if 3 * flat_frames.len() > lines.len()
                && flat_frames.iter().any(|name| name.contains(char::is_alphabetic)) =>
            {
                Self::Flat
            }
            _ if text.contains("\n# captured on") => Self::Timed,
            _ => return None,
        })
    }
}

/// A line may also start with a CPU, as in `[001]`.
fn is_json_list(text: &str) -> bool {
    let inside = text.trim_start().strip_prefix('[');
    inside.is_some_and(|inside| !inside.starts_with(|first: char| first.is_ascii_digit()))
}

/// Where the first address ends. perf pads one to a fixed width, which no other column has.
fn address_end(line: &str) -> Option<usize> {
    let bytes = line.as_bytes();
    (ADDRESS_WIDTH + 1..=bytes.len()).find(|&end| {
        let digits = bytes[end - ADDRESS_WIDTH..end].trim_ascii_start();
        bytes.get(end).is_none_or(|&next| next == b' ')
            && bytes[end - ADDRESS_WIDTH - 1].is_ascii_whitespace()
            && !digits.is_empty()
            && digits.iter().all(u8::is_ascii_hexdigit)
    })
}

/// An address that is indented, or else followed by a module. A task's name may look like an
/// address, but is followed by a time or an event.
pub(super) fn is_frame(line: &str) -> bool {
    let address = line.split_whitespace().next().unwrap_or("-");
    u64::from_str_radix(address, 16).is_ok()
        && match line.as_bytes()[0] {
            b'\t' => true,
            b' ' => SampleLine::parse(line).is_none(),
            _ => line.trim_end().ends_with(')') && label_ends(line).next().is_none(),
        }
}

impl<'a> SampleLine<'a> {
    /// `None` for a line without a time.
    pub fn parse(line: &'a str) -> Option<Self> {
        let (columns, rest) = label_ends(line).take(3).find_map(|end| {
            let (columns, time) = last_word(&line[..end]);
            let time_ns = decimal::ns_from_seconds(time).filter(|_| time.contains('.'));
            let time_ns = time_ns.or(time.starts_with(MADE_UP_SECONDS).then_some(AT_THE_END))?;
            Some((Columns { time_ns, ..parse_columns(columns) }, &line[end + 1..]))
        })?;
        let (first, after_first) = first_word(rest);
        let (second, after_second) = first_word(after_first);
        // Without an event, a period is told from an address by its width, or by what follows.
        let is_padded = rest.len() - rest.trim_start().len() + first.len() == PERIOD_WIDTH + 1;
        let is_before_address = u64::from_str_radix(second, 16).is_ok() && second.len() > 4;
        let (period, event, rest) =
            match (first.strip_suffix(':'), first.parse().ok(), second.strip_suffix(':')) {
                _ if first.starts_with(RECORD) => (None, RECORD, &rest.trim()[RECORD.len()..]),
                _ if rest.trim().starts_with(DEFERRED) => {
                    (None, DEFERRED, &rest.trim()[DEFERRED.len()..])
                }
                (Some(event), ..) => (None, event, after_first),
                (None, Some(period), Some(event)) => (Some(period), event, after_second),
                (None, Some(period), None) if is_before_address || is_padded => {
                    (Some(period), UNNAMED_EVENT, after_first)
                }
                _ => (None, UNNAMED_EVENT, rest.trim()),
            };
        Some(Self { columns, has_time: true, period, event, rest })
    }

    pub fn parse_untimed(line: &'a str, layout: ScriptLayout) -> Option<Self> {
        let frame_start = address_end(line).map(|end| end - ADDRESS_WIDTH);
        let (mut columns, mut rest) = line.split_at(frame_start.unwrap_or(line.len()));
        let mut event = UNNAMED_EVENT;
        if let Some(end) = label_ends(columns).next() {
            ((columns, event), rest) = (last_word(&line[..end]), &line[end + 1..]);
        } else if frame_start.is_none() && layout != ScriptLayout::Chains {
            return None;
        }
        // Only its width tells a period from a thread's id.
        let columns = columns.trim_end();
        let padded = columns.len().checked_sub(PERIOD_WIDTH).and_then(|at| columns.get(at..));
        let period = padded.and_then(|padded| padded.trim_start().parse().ok());
        let columns = parse_columns(if period.is_some() { last_word(columns).0 } else { columns });
        let is_sample = layout != ScriptLayout::Timed || columns.tid.is_some();
        is_sample.then(|| Self { columns, has_time: false, period, event, rest: rest.trim() })
    }

    /// Prose has neither a time, nor both an id and an event.
    pub fn is_unmistakable(&self) -> bool {
        self.has_time || self.columns.tid.is_some() && self.event != UNNAMED_EVENT
    }

    /// Modifiers such as `:u` follow an event's name in the same way as a name follows its system.
    pub fn is_tracepoint(&self) -> bool {
        let after_colon = self.event.split(':').nth(1).filter(|_| !self.event.contains('/'));
        after_colon
            .is_some_and(|name| !name.chars().all(|letter| "ukhpPGHISDWebRX".contains(letter)))
    }
}

/// The colons that end a word.
fn label_ends(line: &str) -> impl Iterator<Item = usize> {
    let colons = memchr::memchr_iter(b':', line.as_bytes());
    colons.filter(|&colon| matches!(line.as_bytes().get(colon + 1), None | Some(b' ')))
}

fn last_word(text: &str) -> (&str, &str) {
    text.trim_end().rsplit_once(' ').unwrap_or(("", text.trim_end()))
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
    (word, rest.trim_start())
}

/// `name pid/tid [cpu] mode`, of which any may be left out.
fn parse_columns(columns: &str) -> Columns<'_> {
    let mut parsed = Columns::default();
    let mut rest = columns;
    let (before, word) = last_word(rest);
    let is_mode = word.chars().all(|letter| "KUHGgMESp".contains(letter));
    if is_mode && before.trim_end().ends_with(|last: char| last == ']' || last.is_ascii_digit()) {
        rest = before;
    }
    let (before, word) = last_word(rest);
    if let Some(cpu) = word.strip_prefix('[').and_then(|word| word.strip_suffix(']')) {
        (parsed.cpu, rest) = (cpu.parse().ok(), before);
    }
    let (before, word) = last_word(rest);
    let (pid, tid) = word.split_once('/').unwrap_or(("", word));
    if tid.parse::<i32>().is_ok() && (pid.is_empty() || pid.parse::<i32>().is_ok()) {
        (parsed.pid, parsed.tid, rest) = (pid.parse().ok(), tid.parse().ok(), before);
    }
    // perf calls a task whose name it does not know by a colon and its id.
    Columns {
        task_name: Some(rest.trim()).filter(|name| !name.starts_with(':')).unwrap_or(""),
        ..parsed
    }
}

/// The frame in a sample's own line. With `-F +addr`, the address of the data comes before it.
pub(super) fn last_frame(text: &str) -> &str {
    address_end(text).map_or(text, |end| &text[end - ADDRESS_WIDTH..])
}

/// The cookie in the line that stands for the frames which come later.
pub(super) fn parse_cookie(line: &str) -> Option<u64> {
    let (cookie, rest) = first_word(line);
    u64::from_str_radix(cookie, 16).ok().filter(|_| rest.starts_with("(cookie)"))
}

/// `address function+0x1c (module)`, of which the last two may be left out.
pub(super) fn parse_frame(model: &mut Model, text: &str) -> Option<FrameId> {
    let (address, rest) = first_word(text);
    let address = u64::from_str_radix(address, 16).ok()?;
    let with_module = rest.strip_suffix(" (deleted))").or(rest.strip_suffix(')'));
    let (function, path) = with_module
        .and_then(|it| it.rsplit_once(" (").or(it.strip_prefix('(').map(|path| ("", path))))
        .unwrap_or((rest, ""));
    let (module, kind) = match base_name(path) {
        _ if path.starts_with("[guest.kernel") => ("[guest kernel]", CodeKind::User),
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
