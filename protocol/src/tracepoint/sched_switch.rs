//! `sched:sched_switch` as a struct.

use super::{Field, FormatError, TracepointFormat};

/// Finds the fields once, then decodes any number of records.
#[derive(Clone, Debug)]
pub struct SchedSwitchDecoder {
    prev_comm: Field,
    prev_pid: Field,
    prev_prio: Field,
    prev_state: Field,
    next_comm: Field,
    next_pid: Field,
    next_prio: Field,
}

/// The kernel calls thread ids "pid" here. They are those of the initial pid namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SchedSwitch<'a> {
    pub prev_comm: &'a [u8],
    pub prev_pid: u32,
    pub prev_prio: i32,
    pub prev_state: TaskState,
    pub next_comm: &'a [u8],
    pub next_pid: u32,
    pub next_prio: i32,
}

/// The state in which a task leaves its CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TaskState {
    /// It still wants to run: it was preempted, or yielded.
    Runnable,
    /// Asleep, idle, parked or stopped.
    Sleeping,
    Uninterruptible,
    Dead,
}

impl TaskState {
    /// From `prev_state`. Which bit means what has changed several times, so the letters of the
    /// field's own format decide.
    #[inline]
    pub fn from_field(field: &Field, raw: &[u8]) -> Option<Self> {
        let state = field.number(raw)?;
        let Some(symbols) = &field.symbols else { return Some(Self::from_bits(state)) };
        let names = symbols.names.iter().filter(|(bits, _)| state & bits != 0);
        Some(Self::from_letters(names.filter_map(|(_, name)| name.bytes().next())))
    }

    /// From `prev_state` where its format is not known.
    pub fn from_bits(state: i64) -> Self {
        // Only kernels before 4.14 join another bit to `D`: this one for an idle worker.
        const NO_LOAD: i64 = 0x400;
        if state & 2 != 0 {
            return if state & NO_LOAD != 0 { Self::Sleeping } else { Self::Uninterruptible };
        }
        let set = b"SDTtXZPI".iter().enumerate().filter(|(bit, _)| state >> bit & 1 != 0);
        Self::from_letters(set.map(|(_, &letter)| letter))
    }

    /// From the letters that the kernel prints, such as `R+`, `S` or `D|K`.
    pub fn from_letters(letters: impl IntoIterator<Item = u8>) -> Self {
        let mut state = Self::Runnable;
        for letter in letters {
            match letter {
                b'X' | b'Z' | b'x' => return Self::Dead,
                // An old kernel prints an idle worker as `D|N`.
                b'N' | b'I' => return Self::Sleeping,
                b'D' => state = Self::Uninterruptible,
                b'S' | b'T' | b't' | b'P' => state = Self::Sleeping,
                _ => {}
            }
        }
        state
    }
}

impl SchedSwitchDecoder {
    pub fn new(format: &TracepointFormat) -> Result<Self, FormatError> {
        let field = |name: &str| format.field(name).cloned();
        Ok(Self {
            prev_comm: field("prev_comm")?,
            prev_pid: field("prev_pid")?,
            prev_prio: field("prev_prio")?,
            prev_state: field("prev_state")?,
            next_comm: field("next_comm")?,
            next_pid: field("next_pid")?,
            next_prio: field("next_prio")?,
        })
    }

    /// Decodes a sample's raw bytes; `None` if they are too short.
    pub fn decode<'a>(&self, raw: &'a [u8]) -> Option<SchedSwitch<'a>> {
        Some(SchedSwitch {
            prev_comm: self.prev_comm.text(raw)?,
            prev_pid: self.prev_pid.number(raw)? as u32,
            prev_prio: self.prev_prio.number(raw)? as i32,
            prev_state: TaskState::from_field(&self.prev_state, raw)?,
            next_comm: self.next_comm.text(raw)?,
            next_pid: self.next_pid.number(raw)? as u32,
            next_prio: self.next_prio.number(raw)? as i32,
        })
    }
}
