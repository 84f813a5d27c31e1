//! What a language's runtime makes its threads wait for. Each is known by the runtime's own functions.

use ringscope_model::ResourceKind;

use crate::evidence::{CauseKind, Mechanism, Purpose, Sleep, WakerRole};

pub(super) const ALL: &[&Mechanism] =
    &[&GIL, &MONITOR, &SAFEPOINT, &STOPPED_WORLD, &SPARE, &COLLECTING];

pub(crate) static GIL: Mechanism = Mechanism {
    reason: "GIL",
    explains: is_taking_the_gil,
    is_repeated: true,
    waker: WakerRole::Followed,
    describe: |it| format!("waiting for Python's GIL{}", it.holder_after("held by")),
    remark: |shares, remarks| {
        let advice = "Only one Python thread runs at a time. Move that work to another process.";
        remarks.advise(shares, advice);
    },
    ..Mechanism::DEFAULT
};

/// The interpreter waits on a condition variable for nothing else, and a stripped one hides
/// `take_gil`.
fn is_taking_the_gil(sleep: &Sleep<'_>) -> bool {
    const CALLERS: [&str; 4] =
        ["PyEval_RestoreThread", "PyEval_AcquireThread", "_PyEval_EvalFrame", "_Py_HandlePending"];
    let mut callers = sleep.user_functions().skip_while(|name| !name.contains("cond_timedwait"));
    let caller = callers.find(|name| !name.contains("cond_timedwait"));
    sleep.resource_kind() == ResourceKind::Futex
        && (sleep.is_in(&["take_gil"])
            || caller.is_some_and(|name| CALLERS.iter().any(|it| name.starts_with(it))))
}

static MONITOR: Mechanism = Mechanism {
    reason: "monitor",
    explains: |sleep| sleep.is_in(&["ObjectMonitor::enter"]) && !sleep.is_in(&[SAFEPOINT_BLOCK]),
    is_repeated: true,
    waker: WakerRole::Followed,
    describe: |it| format!("waiting for a lock (a Java monitor){}", it.holder_after("held by")),
    ..Mechanism::DEFAULT
};

const SAFEPOINT_BLOCK: &str = "SafepointSynchronize::block";

static SAFEPOINT: Mechanism = Mechanism {
    reason: "safepoint",
    explains: |sleep| sleep.is_in(&[SAFEPOINT_BLOCK, "VMThread::execute", "VMThread::wait_until"]),
    waker: WakerRole::Followed,
    describe: |it| format!("waiting at a JVM safepoint{}", it.holder_after("for")),
    ..Mechanism::DEFAULT
};

static STOPPED_WORLD: Mechanism = Mechanism {
    reason: "stop the world",
    explains: |sleep| {
        sleep.is_in(&["runtime.gcstopm", "runtime.stopTheWorld", "runtime.gcParkAssist"])
    },
    waker: WakerRole::Followed,
    describe: |it| format!("stopped for Go's garbage collection{}", it.holder_after("by")),
    ..Mechanism::DEFAULT
};

static SPARE: Mechanism = Mechanism {
    reason: "spare thread",
    purpose: Purpose::Spare,
    explains: |sleep| sleep.is_in(&["runtime.stopm", "runtime.sysmon", "runtime.templateThread"]),
    waker: WakerRole::Followed,
    is_transitive: true,
    describe: |it| format!("idle in Go's scheduler{}", it.holder_after("until woken by")),
    ..Mechanism::DEFAULT
};

static COLLECTING: Mechanism = Mechanism {
    reason: "garbage collection",
    kind: CauseKind::Running,
    runs_in: &[
        // Go, the JVM, V8, CPython and Ruby.
        "runtime.gcDrain",
        "runtime.gcBgMarkWorker",
        "runtime.gcAssistAlloc",
        "G1",
        "GenCollectedHeap::",
        "SerialHeap::",
        "PSScavenge::",
        "PSParallelCompact::",
        "v8::internal::Heap::CollectGarbage",
        "gc_collect",
        "PyGC_Collect",
        "garbage_collect",
    ],
    describe: |_| "running garbage collection (GC)".to_owned(),
    ..Mechanism::DEFAULT
};
