//! Page faults, swap, reclaim and compaction, asleep or on the CPU.

use crate::evidence::{CauseKind, Mechanism};

pub(super) const ALL: &[&Mechanism] = &[
    &COMPACTION,
    &BUSY_COMPACTION,
    &RECLAIM,
    &BUSY_RECLAIM,
    &SWAP,
    &BUSY_SWAP,
    &MAJOR_FAULT,
    &BUSY_MAJOR_FAULT,
    &COPY_ON_WRITE,
    &FIRST_TOUCH,
];

const COMPACTING: &[&str] = &["try_to_compact_pages", "__alloc_pages_direct_compact"];
const RECLAIMING: &[&str] = &[
    "try_to_free_pages",
    "try_to_free_mem_cgroup_pages",
    "mem_cgroup_handle_over_high",
    "__mem_cgroup_handle_over_high",
    "reclaim_throttle",
];
const SWAPPING: &[&str] = &["do_swap_page", "shmem_swapin_"];
const FAULTING: &[&str] = &["handle_mm_fault", "do_user_addr_fault", "asm_exc_page_fault"];

const BUSY: Mechanism = Mechanism { kind: CauseKind::Running, ..Mechanism::DEFAULT };

static COMPACTION: Mechanism = Mechanism {
    reason: "compaction",
    explains: |sleep| sleep.is_in(COMPACTING),
    describe: |it| format!("waiting for memory compaction{}", it.in_function()),
    ..Mechanism::DEFAULT
};

static BUSY_COMPACTION: Mechanism = Mechanism {
    reason: "compacting",
    runs_in: COMPACTING,
    describe: |_| "running memory compaction, to get a huge page".to_owned(),
    remark: |shares, remarks| {
        remarks.advise(shares, "Write `defer` to /sys/kernel/mm/transparent_hugepage/defrag.");
    },
    ..BUSY
};

static RECLAIM: Mechanism = Mechanism {
    reason: "reclaim",
    explains: |sleep| sleep.is_in(RECLAIMING),
    describe: |it| format!("waiting in memory reclaim{}", it.in_function()),
    remark: |shares, remarks| remarks.advise(shares, SHORT_OF_MEMORY),
    ..Mechanism::DEFAULT
};

static BUSY_RECLAIM: Mechanism = Mechanism {
    reason: "reclaiming",
    runs_in: RECLAIMING,
    describe: |_| "running direct memory reclaim".to_owned(),
    remark: |shares, remarks| remarks.advise(shares, SHORT_OF_MEMORY),
    ..BUSY
};

const SHORT_OF_MEMORY: &str = "The machine or the cgroup is short of memory. Raise the cgroup's \
                               memory.high and memory.max, or use less.";

static SWAP: Mechanism = Mechanism {
    reason: "swap",
    kind: CauseKind::Io,
    explains: |sleep| sleep.is_in(SWAPPING),
    describe: |it| format!("in major page faults{}, reading from swap", it.in_function()),
    remark: |shares, remarks| remarks.advise(shares, "mlockall keeps a program out of swap."),
    ..Mechanism::DEFAULT
};

static BUSY_SWAP: Mechanism = Mechanism {
    reason: "swapping in",
    runs_in: SWAPPING,
    describe: |_| "running major page faults, reading from swap".to_owned(),
    ..BUSY
};

static MAJOR_FAULT: Mechanism = Mechanism {
    reason: "major fault",
    kind: CauseKind::Io,
    explains: |sleep| sleep.is_in(FAULTING),
    describe: |it| format!("in major page faults{}{}", it.resource_after("on"), it.in_function()),
    remark: |shares, remarks| {
        let advice = "The file's pages were not in the page cache. mlock or MAP_POPULATE reads \
                      them beforehand.";
        remarks.advise(shares, advice);
    },
    ..Mechanism::DEFAULT
};

static BUSY_MAJOR_FAULT: Mechanism = Mechanism {
    reason: "file faults",
    runs_in: &["filemap_fault"],
    describe: |_| "running page faults on a mapped file".to_owned(),
    ..BUSY
};

static COPY_ON_WRITE: Mechanism = Mechanism {
    reason: "copy on write",
    runs_in: &["do_wp_page", "wp_page_copy", "do_huge_pmd_wp_page"],
    describe: |_| "running page faults that copy on write, as after a fork".to_owned(),
    ..BUSY
};

static FIRST_TOUCH: Mechanism = Mechanism {
    reason: "page faults",
    runs_in: FAULTING,
    describe: |_| "running page faults, on the first touch of memory".to_owned(),
    remark: |shares, remarks| {
        remarks.advise(shares, "Reuse that memory, or touch it beforehand (MAP_POPULATE).");
    },
    ..BUSY
};
