//! The program's writer against the collector's reader, over real shared memory.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::Ordering::Relaxed;
use std::vec::Vec;
use std::{format, vec};

use super::mapping::SealedFile;
use super::*;
use crate::runtime::writer::Writer;
use crate::shared::layout::{Header, MAGIC, SpanBufferMemory, VERSION, step};

const BUFFER_AREA: u32 = 64;

fn settings(calls_on_full: OnFull) -> Settings<'static> {
    Settings {
        token: 7,
        clock: Clock::Tsc,
        regions_on_full: OnFull::Drop,
        calls_on_full,
        ring_calls: 100,
        max_depth: 0,
        min_ticks: 0,
        selective: false,
        socket: "/a,b",
    }
}

fn memory(seals: i32) -> File {
    // SAFETY: the name is a C string, and the new descriptor has no other owner.
    let file = unsafe {
        File::from_raw_fd(libc::memfd_create(
            MEMFD_NAME.as_ptr(),
            libc::MFD_ALLOW_SEALING | libc::MFD_CLOEXEC,
        ))
    };
    file.set_len(1 << 30).unwrap();
    std::os::unix::fs::FileExt::write_all_at(
        &file,
        &(u128::from(VERSION) << 64 | u128::from(MAGIC)).to_le_bytes(),
        0,
    )
    .unwrap();
    // SAFETY: sealing touches no memory.
    assert_eq!(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_ADD_SEALS, seals) }, 0);
    file
}

fn buffer(settings: &Settings) -> (Writer, SpanBufferReader, SpanBufferMemory<'static>) {
    let segment = Segment::open(memory(libc::F_SEAL_SHRINK), settings).unwrap();
    let records = settings.ring_records(SpanBufferKind::Calls);
    let mapping = segment.file.map(BUFFER_AREA, SpanBufferMemory::len_bytes(records)).unwrap();
    let memory = std::boxed::Box::leak(mapping.into()) as &super::mapping::Mapping;
    let reader = SpanBufferReader::new(&segment, BUFFER_AREA, SpanBufferKind::Calls).unwrap();
    (
        Writer::new(memory.buffer(records), settings, SpanBufferKind::Calls),
        reader,
        memory.buffer(records),
    )
}

/// A seeded generator of numbers below a bound.
fn dice(mut state: u64) -> impl FnMut(u64) -> u64 {
    move |bound| {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) % bound
    }
}

/// Makes a random tree of calls, numbered from 1, that `read` looks at now and then. Checks that
/// each call that is read has its true parent. Returns how many calls were made and read.
fn check_nesting(
    writer: &mut Writer,
    seed: u64,
    mut read: impl FnMut(&mut dyn FnMut(u64, Step)),
) -> (u64, u64) {
    let (mut roll, mut stack, mut parents) = (dice(seed), vec![0], vec![0]);
    let (mut open, mut kept) = (Vec::new(), 0);
    for round in 0..=20 {
        for _ in 0..roll(3000) {
            if round < 20 && stack.len() < 40 && roll(2) == 0 {
                parents.push(stack[stack.len() - 1]);
                stack.push(parents.len() as u64 - 1);
                writer.enter(parents.len() as u64 - 1, 0, None);
            } else if stack.pop_if(|call| *call != 0).is_some() {
                writer.leave(step::EXIT);
            }
        }
        while round == 20 && stack.pop_if(|call| *call != 0).is_some() {
            writer.leave(step::EXIT);
        }
        read(&mut |_, step| match step {
            Step::Enter { what, .. } | Step::Resume { what, .. } => {
                assert_eq!(
                    parents[what as usize],
                    open.last().copied().unwrap_or(0),
                    "seed {seed}"
                );
                kept += u64::from(matches!(step, Step::Enter { .. }));
                open.push(what);
            }
            Step::Exit => assert!(open.pop().is_some()),
            Step::Overwritten => open.clear(),
            _ => assert!(matches!(step, Step::GapBegin | Step::GapEnd), "{step:?}"),
        });
    }
    assert_eq!(open, []);
    (parents.len() as u64 - 1, kept)
}

#[test]
fn a_full_ring_counts_what_it_drops_and_keeps_the_nesting() {
    for seed in 0..20 {
        let (mut writer, mut reader, _) = buffer(&settings(OnFull::Drop));
        let (made, kept) =
            check_nesting(&mut writer, seed, |take| _ = reader.read(reader.head(), take));
        assert!(kept < made);
        assert_eq!(kept + reader.counts().dropped, made);
    }
}

#[test]
fn a_ring_that_overwrites_knows_the_spans_around_what_it_keeps() {
    for seed in 0..20 {
        let (mut writer, mut reader, _) = buffer(&settings(OnFull::Overwrite));
        let (made, kept) = check_nesting(&mut writer, seed, |take| reader.read_newest(take));
        assert!(kept <= 20 * 100);
        assert_eq!(kept + reader.counts().overwritten, made);
    }
}

#[test]
fn noise_in_a_buffer_still_reads_as_nested_steps() {
    for seed in 0..200 {
        let (_, mut reader, memory) = buffer(&settings(OnFull::Overwrite));
        let mut roll = dice(seed);
        let mut noise = || [roll(8), roll(2000), u64::MAX - roll(8)][roll(3) as usize];
        for record in memory.ring.iter().chain(memory.frames.iter().map(|frame| &frame.entry)) {
            record.store([noise(), noise(), noise()]);
        }
        let mut depth = 0_usize;
        let mut take = |_, step| match step {
            Step::Enter { .. } | Step::Resume { .. } => depth += 1,
            Step::Exit | Step::Unwound => depth = depth.checked_sub(1).expect("a span is open"),
            Step::Overwritten => depth = 0,
            _ => {}
        };
        for _ in 0..4 {
            let control = memory.control;
            for word in [&control.head, &control.depth, &control.entries] {
                word.store(noise(), Relaxed);
            }
            reader.read(reader.head(), &mut take);
            reader.read_newest(&mut take);
            reader.read_unwritten(&mut take);
        }
        assert!(depth <= memory.frames.len());
    }
}

#[test]
fn memory_that_could_shrink_or_is_taken_is_refused() {
    let settings = settings(OnFull::Drop);
    assert_eq!(Segment::open(memory(0), &settings).err(), Some(Refusal::Invalid));

    let file = memory(libc::F_SEAL_SHRINK);
    let reopen = || {
        File::options()
            .read(true)
            .write(true)
            .open(format!("/proc/self/fd/{}", file.as_raw_fd()))
            .unwrap()
    };
    let first = Segment::open(reopen(), &settings).unwrap();
    assert_eq!(Segment::open(reopen(), &settings).err(), Some(Refusal::Taken));
    drop(first);
    assert!(Segment::open(reopen(), &settings).is_ok());
    assert!(SealedFile::new(file).unwrap().map(u32::MAX, size_of::<Header>()).is_none());
}

#[test]
fn settings_survive_as_text() {
    let settings = Settings { max_depth: 3, min_ticks: u64::MAX, ..settings(OnFull::Wait) };
    assert_eq!(Settings::parse(format!("{settings}").as_bytes()), Some(settings));
    assert_eq!(Settings::parse(b"1,7,0,0,9,100,0,0,0,/a"), None);
}
