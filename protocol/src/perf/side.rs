//! The records that are not samples: tasks, mappings, switches, loss and throttling.

use super::{Cursor, Record, RecordKind, text_until_nul};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SideRecord<'a> {
    /// A thread took a name, by `exec` or by renaming.
    Comm {
        pid: u32,
        tid: u32,
        name: &'a [u8],
        exec: bool,
    },
    Fork(TaskChange),
    Exit(TaskChange),
    Mmap(Mapping<'a>),
    /// The ring was full, and this many records of any event were dropped just before.
    Lost {
        count: u64,
    },
    /// The hardware dropped samples.
    LostSamples {
        count: u64,
    },
    Throttle,
    Unthrottle,
    /// The task in the trailer got a CPU or left it. `preempted` means that it left runnable.
    Switch {
        out: bool,
        preempted: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaskChange {
    pub pid: u32,
    pub parent_pid: u32,
    pub tid: u32,
    pub parent_tid: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mapping<'a> {
    pub pid: u32,
    pub tid: u32,
    pub address: u64,
    pub len_bytes: u64,
    pub file_offset: u64,
    pub path: &'a [u8],
    pub executable: bool,
    /// Empty unless the kernel gave one, in which case `device` and `inode` are zero.
    pub build_id: &'a [u8],
    /// Major and minor.
    pub device: (u32, u32),
    pub inode: u64,
}

/// What these two bits of `misc` mean depends on the record's kind.
const MISC_BIT_13: u16 = 1 << 13;
const MISC_BIT_14: u16 = 1 << 14;

impl<'a> SideRecord<'a> {
    /// `None` for a sample, for a kind that is not listed here, and for a record cut short.
    pub fn parse(record: Record<'a>) -> Option<Self> {
        let cursor = &mut Cursor::new(record.body());
        let misc = |bit: u16| record.misc() & bit != 0;
        Some(match record.kind() {
            RecordKind::COMM => Self::Comm {
                pid: cursor.u32()?,
                tid: cursor.u32()?,
                name: text_until_nul(cursor.rest()),
                exec: misc(MISC_BIT_13),
            },
            RecordKind::FORK => Self::Fork(TaskChange::parse(cursor)?),
            RecordKind::EXIT => Self::Exit(TaskChange::parse(cursor)?),
            RecordKind::MMAP | RecordKind::MMAP2 => Self::Mmap(Mapping::parse(record)?),
            RecordKind::LOST => Self::Lost { count: cursor.u64().and(cursor.u64())? },
            RecordKind::LOST_SAMPLES => Self::LostSamples { count: cursor.u64()? },
            RecordKind::THROTTLE => Self::Throttle,
            RecordKind::UNTHROTTLE => Self::Unthrottle,
            RecordKind::SWITCH | RecordKind::SWITCH_CPU_WIDE => {
                Self::Switch { out: misc(MISC_BIT_13), preempted: misc(MISC_BIT_14) }
            }
            _ => return None,
        })
    }
}

impl TaskChange {
    fn parse(cursor: &mut Cursor<'_>) -> Option<Self> {
        Some(Self {
            pid: cursor.u32()?,
            parent_pid: cursor.u32()?,
            tid: cursor.u32()?,
            parent_tid: cursor.u32()?,
        })
    }
}

impl<'a> Mapping<'a> {
    fn parse(record: Record<'a>) -> Option<Self> {
        let cursor = &mut Cursor::new(record.body());
        let mut mapping = Self {
            pid: cursor.u32()?,
            tid: cursor.u32()?,
            address: cursor.u64()?,
            len_bytes: cursor.u64()?,
            file_offset: cursor.u64()?,
            executable: record.misc() & MISC_BIT_13 == 0,
            ..Self::default()
        };
        if record.kind() == RecordKind::MMAP2 {
            let identity = cursor.bytes(24)?;
            if record.misc() & MISC_BIT_14 != 0 {
                mapping.build_id = identity[4..].get(..usize::from(identity[0]))?;
            } else {
                let mut identity = Cursor::new(identity);
                mapping.device = (identity.u32()?, identity.u32()?);
                mapping.inode = identity.u64()?;
            }
            let _protection_and_flags = cursor.u64()?;
        }
        mapping.path = text_until_nul(cursor.rest());
        Some(mapping)
    }
}
