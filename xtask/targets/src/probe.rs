//! The memory that a program shares with the recorder, while the program writes anything to it.
//!
//! An input is a list of writes, each a 4-byte offset and an 8-byte value. Offset 0 stands for the
//! recorder's turn, and the value of the first turn gives its settings.

use std::fs::File;
use std::hint::black_box;
use std::mem::offset_of;
use std::os::unix::fs::FileExt;

use ringscope_probe::collector::layout::{self, *};
use ringscope_probe::collector::{
    BlockReader, Clock, OnFull, Segment, Settings, SpanBufferReader, Step, ThreadReader,
};
use rustix::fs::{MemfdFlags, SealFlags};

const FILE_BYTES: u64 = 16 << 20;
const WRITE_BYTES: usize = 12;
const MAX_TURNS: usize = 4;
/// Slots and definitions that are read. The further ones are no different.
const MAX_READ: usize = 4;

pub fn read(bytes: &[u8]) -> bool {
    let writes: Vec<(u64, [u8; 8])> = (bytes.as_chunks::<WRITE_BYTES>().0.iter())
        .map(|&[a, b, c, d, value @ ..]| (u32::from_le_bytes([a, b, c, d]).into(), value))
        .collect();
    let Some(&(_, choices)) = writes.iter().find(|write| write.0 == 0) else { return false };
    let settings = Settings {
        token: 0,
        clock: Clock::Monotonic,
        regions_on_full: OnFull::Drop,
        calls_on_full: [OnFull::Drop, OnFull::Wait, OnFull::Overwrite][usize::from(choices[0] % 3)],
        ring_calls: choices[1].into(),
        max_depth: choices[2].into(),
        min_ticks: 0,
        selective: true,
        socket: "",
    };
    let file = sealed_file();
    let (mut segment, mut buffers) = (None, Vec::new());
    for turn in writes.split(|write| write.0 == 0).take(MAX_TURNS) {
        for (offset, value) in turn {
            file.write_all_at(value, offset % FILE_BYTES).unwrap();
        }
        if segment.is_none() {
            segment = Segment::open(file.try_clone().unwrap(), &settings).ok();
            if let Some(segment) = segment.as_mut().filter(|_| choices[3] % 2 == 1) {
                segment.prepare_session(&settings);
                segment.enable();
            }
        }
        let Some(segment) = &segment else { return false };
        read_tables(segment, &mut buffers);
        buffers.iter_mut().for_each(|buffer| read_buffer(segment, buffer));
    }
    true
}

fn sealed_file() -> File {
    let flags = MemfdFlags::ALLOW_SEALING | MemfdFlags::CLOEXEC;
    let file = File::from(rustix::fs::memfd_create(MEMFD_NAME, flags).unwrap());
    file.set_len(FILE_BYTES).unwrap();
    file.write_all_at(&MAGIC.to_le_bytes(), 0).unwrap();
    rustix::fs::fcntl_add_seals(&file, SealFlags::SHRINK).unwrap();
    file
}

fn read_tables(segment: &Segment, buffers: &mut Vec<(SpanBufferReader, usize)>) {
    black_box((segment.is_intact(), segment.exited_ns(), segment.shortfalls()));
    segment.answer_selections(|_| vec![0..9, 4000..70_000, u64::MAX - 9..u64::MAX]);
    let ids = segment.definition_ids().take(MAX_READ);
    let definitions: Vec<_> = ids.filter_map(|id| segment.definition(id)).collect();
    for definition in &definitions {
        black_box(BlockReader::common().growth(segment, definition));
        if definition.kind == Kind::Gauge {
            black_box(segment.take_dropped_level(definition));
        }
    }
    let is_first = buffers.is_empty();
    for mut thread in
        segment.slots().take(MAX_READ).filter_map(|slot| ThreadReader::new(segment, slot))
    {
        black_box((thread.name(segment), thread.is_current(segment), thread.ended_ns(segment)));
        for definition in &definitions {
            thread.block.skip_past(segment, definition);
        }
        let kinds =
            [SpanBufferKind::Regions, SpanBufferKind::Calls].into_iter().filter(|_| is_first);
        buffers.extend(kinds.filter_map(|kind| Some((thread.buffer(segment, kind)?, 0))));
        if thread.is_gone(segment) {
            thread.release(segment);
        }
    }
}

/// Whatever the ring holds, its steps must nest.
fn read_buffer(segment: &Segment, (buffer, depth): &mut (SpanBufferReader, usize)) {
    let mut take = |_, step| match step {
        Step::Enter { what, .. } | Step::Resume { what, .. } => {
            *depth += 1;
            if what != 0 {
                black_box(segment.code(what));
            }
        }
        Step::Exit | Step::Unwound => *depth = depth.checked_sub(1).expect("a span is open"),
        Step::Overwritten => *depth = 0,
        _ => {}
    };
    match buffer.overwrites() {
        true => buffer.read_newest(&mut take),
        false => _ = buffer.read(buffer.head(), &mut take),
    }
    buffer.read_unwritten(&mut take);
    black_box(buffer.counts());
}

/// A program with one thread, a name of each kind and a module, for each way to treat a full ring.
pub fn seeds() -> Vec<Vec<u8>> {
    const BLOCK_AREA: u64 = 30;
    const BUFFER_AREA: u64 = 32;
    const RING_RECORDS: usize = 1024;
    let pair = |low: u64, high: u64| high << 32 | low;
    let (slot, module) =
        (offset_of!(Header, slots), offset_of!(Header, modules) + size_of::<Module>());
    let names = offset_of!(Header, names);
    let mut tables = vec![
        (offset_of!(Header, version), pair(VERSION.into(), (LAUNCH_SESSION << 1).into())),
        (offset_of!(Header, slots_used), pair(1, 2)),
        (slot, pair(slot_state::LIVE.into(), 7)),
        (slot + offset_of!(Slot, buffer_sessions), pair(1, 1)),
        (slot + offset_of!(Slot, buffer_areas), pair(BUFFER_AREA + 8, BUFFER_AREA)),
        (slot + offset_of!(Slot, block_area), BLOCK_AREA),
        (BLOCK_AREA as usize * AREA_ALIGN, 5),
        (module + offset_of!(Module, len), 8192),
        (module + offset_of!(Module, inode), 1),
        (module + offset_of!(Module, path), pair(3, BLOCK_AREA + 1)),
        (module + offset_of!(Module, asked), 1),
        (names, 4),
    ];
    for (id, kind) in [Kind::Counter, Kind::Timer, Kind::Gauge, Kind::Path].into_iter().enumerate()
    {
        let at = names + offset_of!(Names, definitions) + id * size_of::<layout::Definition>();
        tables.extend([(at, pair(kind as u64, 3)), (at + 8, 0)]);
    }
    let buffer = BUFFER_AREA as usize * AREA_ALIGN;
    let ring =
        buffer + SpanBufferMemory::len_bytes(RING_RECORDS) - RING_RECORDS * size_of::<Record>();
    let steps =
        [step::ENTER, step::RESUME, step::POINT, step::GAP_BEGIN, step::UNWOUND, step::EXIT];
    let mut writes = vec![(buffer + offset_of!(SpanBufferControl, depth), 2)];
    for (index, step) in steps.into_iter().enumerate() {
        let at = ring + index * size_of::<Record>();
        let (stamp, code) = ((index as u64) << step::BITS | step, 1 << CODE_ADDRESS_BITS | 64);
        writes.extend([(at, stamp), (at + 8, code), (at + 16, 0), (buffer, index as u64 + 1)]);
    }
    let seed = |settings: u64| {
        let all = [&tables[..], &[(0, settings)], &writes, &[(0, 0), (buffer, 2000)]].concat();
        let bytes = |(offset, value): (usize, u64)| {
            (offset as u32).to_le_bytes().into_iter().chain(value.to_le_bytes())
        };
        all.into_iter().flat_map(bytes).collect()
    };
    [0x0100, 0x0102, 0x0100_0102].map(seed).into()
}
