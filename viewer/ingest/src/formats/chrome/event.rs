//! One trace event's members, still as text.

use super::json::{Scanner, Stop, members};

/// A member that is not there is empty.
#[derive(Default)]
pub(crate) struct RawEvent<'a> {
    pub phase: &'a [u8],
    pub name: &'a [u8],
    pub category: &'a [u8],
    pub time: &'a [u8],
    pub duration: &'a [u8],
    pub pid: &'a [u8],
    pub tid: &'a [u8],
    pub args: &'a [u8],
    pub id: &'a [u8],
    /// The id holds only in its process.
    pub is_id_local: bool,
    /// The events with this id belong together, whatever their categories.
    pub is_id_enough: bool,
    pub scope: &'a [u8],
    /// Whom an instant concerns: `g`, `p` or `t`.
    pub reach: &'a [u8],
    pub bind_id: &'a [u8],
    pub flows_in: bool,
    pub flows_out: bool,
    /// A flow ends in the span around it, and not in the next.
    pub binds_to_enclosing: bool,
    /// A sample's innermost frame in `stackFrames`.
    pub frame_id: &'a [u8],
    /// Or the names of its frames, outermost first.
    pub stack: &'a [u8],
    pub weight: &'a [u8],
}

impl<'a> RawEvent<'a> {
    #[inline]
    pub(super) fn scan(scanner: &mut Scanner<'a>) -> Result<Self, Stop> {
        let mut event = Self::default();
        scanner.expect(b'{')?;
        while let Some(key) = scanner.key()? {
            let value = scanner.value()?;
            match key {
                b"ph" => event.phase = value,
                b"name" if value != b"null" || scanner.is_after_string() => event.name = value,
                b"cat" => event.category = value,
                b"ts" => event.time = value,
                b"dur" => event.duration = value,
                // The time on a CPU is the best that is known of the duration.
                b"tdur" if event.duration.is_empty() => event.duration = value,
                b"pid" => event.pid = value,
                b"tid" => event.tid = value,
                b"args" if value.starts_with(b"{") && value.len() > 2 => event.args = value,
                b"id" => event.id = value,
                b"id2" => {
                    let (kind, id) = members(value).next().unwrap_or_default();
                    (event.id, event.is_id_local) = (id, kind == b"local");
                }
                b"scope" => event.scope = value,
                b"s" => event.reach = value,
                b"bind_id" => event.bind_id = value,
                b"flow_in" => event.flows_in = value == b"true",
                b"flow_out" => event.flows_out = value == b"true",
                b"bp" => event.binds_to_enclosing = value == b"e",
                b"sf" => event.frame_id = value,
                b"stack" => event.stack = value,
                b"weight" => event.weight = value,
                _ => {}
            }
        }
        Ok(event)
    }
}

/// What the summary calls the events of a phase.
pub(super) fn phase_name(phase: u8) -> String {
    let meaning = match phase {
        b'X' => "complete",
        b'B' => "begin",
        b'E' => "end",
        b'i' | b'I' => "instant",
        b'R' => "mark",
        b'C' => "counter",
        b'b' | b'S' => "async begin",
        b'e' | b'F' => "async end",
        b'n' | b'T' | b'p' => "async step",
        b's' => "flow start",
        b't' => "flow step",
        b'f' => "flow end",
        b'M' => "metadata",
        b'P' => "sample",
        b'N' | b'O' | b'D' => "object",
        _ if phase.is_ascii_graphic() => "other",
        _ => return "without a phase".to_owned(),
    };
    format!("{meaning} ({})", char::from(phase))
}
