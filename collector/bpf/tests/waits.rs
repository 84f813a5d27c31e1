//! What the programs send about waits, before the recorder has picked from it.

#[macro_use(test)]
extern crate ringscope_harness;
use ringscope_harness::{has_privilege, main};

use std::thread;
use std::time::Duration;

use ringscope_bpf::{Programs, Settings, WaitHead, WaitSettings};
use ringscope_perf::CpuSet;

/// A record that follows no long wait would be one that short waits pay for.
#[test]
fn a_return_is_sent_only_after_a_long_wait() {
    if !has_privilege() {
        return;
    }
    for has_results in [true, false] {
        let waits = WaitSettings {
            long_wait_ns: 1_000_000,
            samples_departures: false,
            has_results: Some(has_results),
            ignored_pid: 0,
            syscall_subjects: [0; _],
        };
        let cpus = &CpuSet::online().unwrap();
        let settings = Settings { cpus, ring_bytes: 1 << 20, waits: Some(&waits), target: None };
        let mut programs = Programs::load(&settings).unwrap();
        let mut ring = programs.take_waits().unwrap();
        programs.set_enabled(true);
        (0..20).for_each(|_| thread::sleep(Duration::from_millis(3)));
        programs.set_enabled(false);

        let (mut awaited, mut returned) = (Vec::new(), Vec::new());
        ring.read(|record| {
            let head = record.head;
            match head.kind {
                WaitHead::WOKEN if head.has(WaitHead::WILL_RETURN) => awaited.push(head.tid),
                WaitHead::RETURNED => returned.push(head.tid),
                _ => {}
            }
            true
        });
        assert_eq!(ring.lost(), 0);
        let own_tid = rustix::thread::gettid().as_raw_pid() as u32;
        assert!(returned.contains(&own_tid), "{returned:?}");
        returned.retain(|tid| !awaited.contains(tid));
        assert!(returned.is_empty(), "{returned:?}, with results: {has_results}");
    }
}
