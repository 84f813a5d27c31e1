//! CPU numbers for context-switch records that have none, as is perf's default for a command.

use ringscope_model::limits::MAX_CPUS;

use super::event::{Action, KernelEvent};

/// A thread that starts to run gets the lowest number that is free.
#[derive(Default)]
pub(super) struct VirtualCpus {
    /// By number, the thread that has it.
    holders: Vec<Option<u32>>,
}

impl VirtualCpus {
    pub fn were_used(&self) -> bool {
        !self.holders.is_empty()
    }

    /// `None` for an event that neither starts nor ends a run.
    pub fn number_for(&mut self, event: &KernelEvent) -> Option<u32> {
        let origin = event.origin.local.map(|(_, tid)| tid).or(event.origin.kernel_tid);
        let (tid, runs_on) = match event.action {
            Action::Arrive => (origin?, true),
            Action::Depart { .. } => (origin?, false),
            Action::Rename { tid, exec: true, .. } => (tid, true),
            Action::Exit(change) => (change.tid, false),
            _ => return None,
        };
        let find = |wanted| self.holders.iter().position(|&holder| holder == wanted);
        let number = find(Some(tid)).or_else(|| find(None)).unwrap_or(self.holders.len());
        if number == self.holders.len() && number < MAX_CPUS as usize {
            self.holders.push(None);
        }
        *self.holders.get_mut(number)? = runs_on.then_some(tid);
        Some(number as u32)
    }
}
