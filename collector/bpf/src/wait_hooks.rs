//! The programs that serve only the evidence of waits.
//!
//! A wait's result and its user stack are read as its system call returns. That hook slows every
//! system call of the machine, so while those are frequent it gives way to one that runs only as a
//! thread resumes, which has the stack but no result.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use aya::programs::kprobe::KProbeLinkId;
use aya::programs::perf_event::{PerfEventConfig, PerfEventScope, SamplePolicy, SoftwareEvent};
use aya::programs::tp_btf::BtfTracePointLinkId;
use aya::programs::{BtfTracePoint, KProbe, PerfEvent, ProgramError};
use aya::{Btf, Ebpf};
use ringscope_perf::CpuSet;

use crate::attach::{attach, program_of};
use crate::error::Error;
use crate::ring::Memory;

const RETURN: &str = "sys_exit";
const RESUME: &str = "sched_exit_tp";
/// Before Linux 6.15. Most compilers give the function the second name.
const RESUME_FUNCTIONS: [&str; 2] = ["finish_task_switch", "finish_task_switch.isra.0"];
/// A kernel without file locks or TCP lacks some of these.
const NOTES: [&str; 3] = ["signal_generate", "posix_lock_inode", "tcp_retransmit_skb"];

/// The system calls that one CPU may make with the hook: 20,000 a second, and a burst.
const NS_PER_CALL: u64 = 50_000;
const BURST_CALLS: u64 = 30_000;
/// Without the hook nothing counts them, so it is tried again after this long, with less credit.
const RETRY_NS: u64 = 10_000_000_000;
const RETRY_CALLS: u64 = 2_000;

enum Link {
    Return(BtfTracePointLinkId),
    Resume(BtfTracePointLinkId),
    ResumeProbe(KProbeLinkId),
}

pub struct WaitHooks {
    object: Arc<Mutex<Ebpf>>,
    memory: Arc<Memory>,
    /// `None` if the present hook stays.
    link: Option<Link>,
    /// By CPU: its calls so far, and how many more it may make.
    budgets: Vec<(u64, u64)>,
    /// When the budgets were last settled, or the hook was taken away.
    since_ns: u64,
}

impl WaitHooks {
    pub fn attach(
        shared: &Arc<Mutex<Ebpf>>,
        memory: &Arc<Memory>,
        cpus: &CpuSet,
        types: &Btf,
        has_results: Option<bool>,
    ) -> Result<Self, Error> {
        let mut guard = shared.lock().expect("no other thread has it yet");
        let object = &mut *guard;
        let failed = |name, error| Error::failed(&format!("attach to {name}"), error);
        attach(object, "netif_rx", types).map_err(|error| failed("netif_rx", error))?;
        for name in NOTES {
            match attach(object, name, types) {
                Ok(_) | Err(ProgramError::Btf(_)) => {}
                Err(error) => return Err(failed(name, error)),
            }
        }
        attach_to_major_faults(object, cpus).map_err(|error| failed("major faults", error))?;
        match program_of::<BtfTracePoint>(object, RESUME).load(RESUME, types) {
            Err(ProgramError::Btf(_)) => {
                // Without kprobes either, the hook on returns stays.
                let _ = program_of::<KProbe>(object, RESUME_FUNCTIONS[0]).load();
            }
            outcome => outcome.map_err(|error| failed(RESUME, error))?,
        }
        let link = attach(object, RETURN, types).map_err(|error| failed(RETURN, error))?;
        drop(guard);
        let mut hooks = Self {
            object: shared.clone(),
            memory: memory.clone(),
            link: Some(Link::Return(link)),
            budgets: vec![(0, BURST_CALLS); memory.cpus.len()],
            since_ns: ringscope_perf::now_ns(),
        };
        if has_results == Some(false) {
            hooks.swap();
        }
        hooks.link.take_if(|_| has_results.is_some());
        Ok(hooks)
    }

    /// Changes between the two hooks, if it is time to.
    pub fn govern(&mut self, now_ns: u64) {
        let elapsed_ns = now_ns.saturating_sub(self.since_ns);
        let has_results = matches!(self.link, Some(Link::Return(_)));
        if self.link.is_none() || (!has_results && elapsed_ns < RETRY_NS) {
            return;
        }
        self.since_ns = now_ns;
        let mut is_over = false;
        for (cpu, (counted, credit)) in self.memory.cpus.iter().zip(&mut self.budgets) {
            let calls = cpu.system_calls.load(Relaxed);
            let left = (*credit + elapsed_ns / NS_PER_CALL).checked_sub(calls - *counted);
            is_over |= left.is_none();
            *counted = calls;
            *credit = if has_results { left.unwrap_or(0).min(BURST_CALLS) } else { RETRY_CALLS };
        }
        if is_over || !has_results {
            self.link = self.swap();
        }
    }

    /// The new hook is attached first, so that no wait passes both. If that fails, the old one stays.
    fn swap(&mut self) -> Option<Link> {
        let object = &mut *self.object.lock().ok()?;
        let mut attach = |name| program_of::<BtfTracePoint>(object, name).attach().ok();
        let old = self.link.take()?;
        let new = match old {
            Link::Return(_) => attach(RESUME).map(Link::Resume).or_else(|| {
                let probe = program_of::<KProbe>(object, RESUME_FUNCTIONS[0]);
                let mut links = RESUME_FUNCTIONS.iter().map(|name| probe.attach(name, 0));
                links.find_map(Result::ok).map(Link::ResumeProbe)
            }),
            _ => attach(RETURN).map(Link::Return),
        }?;
        let _ = match old {
            Link::Return(link) => program_of::<BtfTracePoint>(object, RETURN).detach(link),
            Link::Resume(link) => program_of::<BtfTracePoint>(object, RESUME).detach(link),
            Link::ResumeProbe(link) => {
                program_of::<KProbe>(object, RESUME_FUNCTIONS[0]).detach(link)
            }
        };
        Some(new)
    }
}

fn attach_to_major_faults(object: &mut Ebpf, cpus: &CpuSet) -> Result<(), ProgramError> {
    let program = program_of::<PerfEvent>(object, "major_fault");
    program.load()?;
    for cpu in cpus.iter() {
        let event = PerfEventConfig::Software(SoftwareEvent::PageFaultsMaj);
        let scope = PerfEventScope::AllProcessesOneCpu { cpu };
        // An offline CPU refuses. Should it come online, its faults lack only their file.
        let _ = program.attach(event, scope, SamplePolicy::Period(1), false);
    }
    Ok(())
}
