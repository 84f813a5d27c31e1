//! The records that `perf script` prints with `--show-switch-events` and `--show-task-events`.

use ringscope_model::Model;
use ringscope_protocol::perf::TaskChange;

use crate::kernel::Action;

/// `text` follows `PERF_RECORD_`.
pub(super) fn parse(model: &mut Model, text: &str) -> Option<Action> {
    let (kind, rest) = text.split_at(text.find([' ', '(', ':'])?);
    let mut words = rest.split_whitespace();
    Some(match kind {
        "SWITCH" | "SWITCH_CPU_WIDE" if words.next()? == "IN" => Action::Arrive,
        "SWITCH" | "SWITCH_CPU_WIDE" => {
            Action::Depart { preempted: words.next() == Some("preempt") }
        }
        "FORK" => Action::Fork(task_change(rest)?),
        "EXIT" => Action::Exit(task_change(rest)?),
        // `COMM exec: name:pid/tid`
        "COMM" => {
            let (before, task) = rest.split_once(": ")?;
            let (name, ids) = task.rsplit_once(':')?;
            let (pid, tid) = ids.trim().split_once('/')?;
            let (name, exec) = (model.strings.intern(name), before == " exec");
            Action::Rename { pid: pid.parse().ok()?, tid: tid.parse().ok()?, name, exec }
        }
        _ => return None,
    })
}

/// `(pid:tid):(parent_pid:parent_tid)`
fn task_change(text: &str) -> Option<TaskChange> {
    let mut ids = text.split(['(', ':', ')']).filter_map(|id| id.parse().ok());
    let (pid, tid, parent_pid, parent_tid) = (ids.next()?, ids.next()?, ids.next()?, ids.next()?);
    Some(TaskChange { pid, tid, parent_pid, parent_tid })
}
