//! Loading the programs, and switching them on and off.

use std::os::unix::fs::MetadataExt;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};

use aya::maps::RingBuf;
use aya::programs::ProgramError;
use aya::{Btf, Ebpf, EbpfLoader, Endianness, VerifierLogLevel};
use ringscope_perf::CpuSet;
use rustix::thread::{CapabilitySet, capabilities};

use crate::attach::attach;
use crate::call_cost;
use crate::error::Error;
use crate::kernel_types::PerCpuVariables;
use crate::layout::RECORD_BYTES;
use crate::mapping::Mapping;
use crate::python::PythonRing;
use crate::ring::{Memory, Ring};
use crate::target::{TargetGlobals, TargetRings, TargetSettings};
use crate::tracepoint::{Fields, Tracepoint};
use crate::wait_hooks::WaitHooks;
use crate::waits::{WaitRing, WaitSettings};
use crate::wakeups::Wakeups;

static OBJECT: &[u8] = aya::include_bytes_aligned!("generated/programs.o");

const KERNEL_BTF: &str = "/sys/kernel/btf/vmlinux";
/// The kernel gives the first pid namespace this fixed inode number.
const INITIAL_PID_NAMESPACE: u64 = 0xefff_fffc;
/// The first whose `sched_switch` passes the task's state.
const OLDEST_KERNEL: (u8, u8) = (5, 18);
const MIN_SLOT_BITS: u32 = 6;
/// A reader is woken when its ring is a quarter full, or has this many bits' worth of records.
const MAX_WAKEUP_BITS: u32 = 13;
/// Where `struct pcpu_hot`, of Linux 6.2 to 6.14, has the preemption count: after a pointer.
const PREEMPT_COUNT_IN_PCPU_HOT: i64 = 8;

/// What to record.
pub struct Settings<'a> {
    /// The CPUs that get a ring, including those that are offline now.
    pub cpus: &'a CpuSet,
    /// The size of each ring. It is rounded up to a power of two.
    pub ring_bytes: usize,
    /// With `None`, waits get no evidence.
    pub waits: Option<&'a WaitSettings>,
    /// With `None`, nothing is recorded of the target alone.
    pub target: Option<&'a TargetSettings>,
}

/// The programs, attached and switched off. Dropping this unloads them.
pub struct Programs {
    object: Arc<Mutex<Ebpf>>,
    wait_hooks: Option<WaitHooks>,
    memory: Arc<Memory>,
    cpus: CpuSet,
    tracepoints: Vec<Tracepoint>,
    target: Option<TargetRings>,
}

impl Programs {
    /// Fits the programs to the running kernel, and attaches them.
    pub fn load(settings: &Settings<'_>) -> Result<Self, Error> {
        check_machine()?;
        let btf = read_btf()?;
        let slots = settings.ring_bytes.div_ceil(RECORD_BYTES).next_power_of_two();
        let slot_bits = slots.ilog2().max(MIN_SLOT_BITS);
        // aya parses the kernel's types for itself, which takes as long as all the rest.
        let (mut object, types) = std::thread::scope(|scope| {
            let types = scope.spawn(|| Btf::parse(&btf, Endianness::default()));
            let object = load_object(&btf, settings, slot_bits)?;
            let types = types.join().expect("aya's parser does not panic");
            Ok((object, types.map_err(|error| Error::failed("read the kernel's BTF", error))?))
        })?;
        let call_ns = measure_call_ns(&mut object, &types).unwrap_or(0);

        let (cpus, slots) =
            (Mapping::new(&object, "rs_cpus")?, Mapping::new(&object, "rs_records")?);
        let memory = Arc::new(Memory { cpus, slots, slot_bits, call_ns });
        for (cpu, rank) in settings.cpus.iter().zip(0..) {
            memory.cpus[cpu as usize].first_slot.store(rank << slot_bits, Relaxed);
        }
        let mut tracepoints = Vec::new();
        for tracepoint in Tracepoint::all() {
            match attach(&mut object, tracepoint.short_name(), &types) {
                Ok(_) => tracepoints.push(tracepoint),
                // Only x86 has these, and not in every configuration.
                Err(ProgramError::Btf(_)) if tracepoint.fields() == Fields::Vector => {}
                Err(error) => {
                    return Err(Error::failed(&format!("attach to {}", tracepoint.name()), error));
                }
            }
        }
        let target = settings.target.map(|it| it.attach(&mut object, &types)).transpose()?;
        let (object, cpus) = (Arc::new(Mutex::new(object)), settings.cpus.clone());
        let attach_hooks = |waits: &WaitSettings| {
            WaitHooks::attach(&object, &memory, &cpus, &types, waits.has_results)
        };
        let wait_hooks = settings.waits.map(attach_hooks).transpose()?;
        Ok(Self { object, wait_hooks, memory, cpus, tracepoints, target })
    }

    /// Attaches the target's programs without the scheduler's. They run while the first value lives.
    pub fn load_for_target(
        target: &TargetSettings,
    ) -> Result<(impl Send + use<>, TargetRings), Error> {
        check_machine()?;
        let btf = read_btf()?;
        let cpus = &CpuSet::online().map_err(|error| Error::failed("list the CPUs", error))?;
        let settings = Settings { cpus, ring_bytes: 0, waits: None, target: Some(target) };
        let mut object = load_object(&btf, &settings, MIN_SLOT_BITS)?;
        let types = Btf::parse(&btf, Endianness::default())
            .map_err(|error| Error::failed("read the kernel's BTF", error))?;
        let rings = target.attach(&mut object, &types)?;
        Ok((object, rings))
    }

    /// Can be taken once.
    pub fn take_target(&mut self) -> Option<TargetRings> {
        self.target.take()
    }

    /// Those that this kernel has.
    pub fn tracepoints(&self) -> &[Tracepoint] {
        &self.tracepoints
    }

    /// Each CPU with its ring.
    pub fn rings(&self) -> impl Iterator<Item = (u32, Ring)> {
        self.cpus.iter().map(|cpu| (cpu, Ring { memory: self.memory.clone(), cpu }))
    }

    /// Can be taken once.
    pub fn take_wakeups(&mut self) -> Result<Wakeups, Error> {
        let map = self.object().take_map("rs_wakeups").expect("it is taken once");
        RingBuf::try_from(map).map(Wakeups).map_err(|error| Error::failed("map a ring", error))
    }

    /// Can be taken once.
    pub fn take_waits(&mut self) -> Result<WaitRing, Error> {
        let hooks = self.wait_hooks.take().expect("it is taken once, and only with settings");
        WaitRing::take_from(&mut self.object(), hooks)
    }

    fn object(&self) -> MutexGuard<'_, Ebpf> {
        self.object.lock().expect("nothing panics while it has the object")
    }

    /// Can be taken once.
    pub fn take_python(&mut self) -> Result<PythonRing, Error> {
        PythonRing::take_from(&mut self.object())
    }

    /// While they are off, the programs return at once.
    pub fn set_enabled(&self, enabled: bool) {
        for cpu in self.cpus.iter() {
            self.memory.cpus[cpu as usize].enabled.store(enabled.into(), SeqCst);
        }
    }
}

/// What can be told at once, before the kernel's types are read.
fn check_machine() -> Result<(), Error> {
    if !cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
        return Err(Error::Unsupported("the programs are written for x86-64 and arm64"));
    }
    let oldest = aya::util::KernelVersion::new(OLDEST_KERNEL.0, OLDEST_KERNEL.1, 0);
    if aya::util::KernelVersion::current().is_ok_and(|version| version < oldest) {
        return Err(Error::Unsupported("it needs Linux 5.18"));
    }
    let held = capabilities(None).map_or(CapabilitySet::empty(), |sets| sets.effective);
    let may = |it| held.intersects(it | CapabilitySet::SYS_ADMIN);
    (may(CapabilitySet::BPF) && may(CapabilitySet::PERFMON)).then_some(()).ok_or(Error::Denied)
}

fn read_btf() -> Result<Vec<u8>, Error> {
    let lacking = |_| Error::Unsupported("the kernel was built without CONFIG_DEBUG_INFO_BTF");
    std::fs::read(KERNEL_BTF).map_err(lacking)
}

fn load_object(btf: &[u8], settings: &Settings<'_>, slot_bits: u32) -> Result<Ebpf, Error> {
    let (cpus, waits) = (settings.cpus, settings.waits.unwrap_or(&WaitSettings::OFF));
    let no_variables = || Error::Unsupported("the kernel's BTF lacks its per-CPU variables");
    let variables = PerCpuVariables::parse(btf).ok_or_else(no_variables)?;
    let is_x86 = cfg!(target_arch = "x86_64");
    let mut preempt_count_from_runqueue = 0;
    if is_x86 {
        let in_hot = || Some(variables.offset_of("pcpu_hot")? + PREEMPT_COUNT_IN_PCPU_HOT);
        let count = variables.offset_of("__preempt_count").or_else(in_hot);
        let (count, runqueue) =
            count.zip(variables.offset_of("runqueues")).ok_or_else(no_variables)?;
        preempt_count_from_runqueue = count - runqueue;
    }
    // Kernels that count how often interrupts were disabled keep that where this count used to be.
    let hardirq_mask: u32 = match variables.offset_of("local_interrupt_disable_state") {
        Some(_) => 0x0f00_0000,
        None => 0x000f_0000,
    };
    let namespace = std::fs::metadata("/proc/self/ns/pid").map_or(0, |file| file.ino());
    let namespace = if namespace == INITIAL_PID_NAMESPACE { 0 } else { namespace as u32 };
    let slots = u32::try_from((cpus.len() as u64) << slot_bits)
        .map_err(|_| Error::Unsupported("the rings are too large for one BPF array"))?;

    let mut globals = TargetGlobals::default();
    let mut loader = EbpfLoader::new();
    if let Some(target) = settings.target {
        target.configure(&mut loader, &mut globals);
    }
    { loader }
        .verifier_log_level(VerifierLogLevel::DEBUG | VerifierLogLevel::STATS)
        .map_max_entries("rs_cpus", cpus.iter().max().unwrap_or(0) + 1)
        .map_max_entries("rs_records", slots)
        .map_max_entries("rs_py_stacks", PythonRing::ring_bytes(cpus.len()))
        .override_global("slot_bits", &slot_bits, true)
        .override_global("wakeup_bits", &(slot_bits - 2).min(MAX_WAKEUP_BITS), true)
        .override_global("is_x86", &u8::from(is_x86), true)
        .override_global("hardirq_mask", &hardirq_mask, true)
        .override_global("preempt_count_from_runqueue", &preempt_count_from_runqueue, true)
        .override_global("pid_namespace", &namespace, true)
        .override_global("long_wait_ns", &waits.long_wait_ns, true)
        .override_global("samples_departures", &u8::from(waits.samples_departures), true)
        .override_global("ignored_pid", &waits.ignored_pid, true)
        .override_global("syscall_subjects", &waits.syscall_subjects, true)
        .load(OBJECT)
        .map_err(|error| Error::failed("load the programs", error))
}

/// The program stays attached, for the evidence of waits.
fn measure_call_ns(object: &mut Ebpf, types: &Btf) -> Option<u64> {
    let without_ns = call_cost::of_passing_ns();
    attach(object, call_cost::TRACEPOINT, types).ok()?;
    call_cost::of_passing_ns()?.checked_sub(without_ns?)
}
