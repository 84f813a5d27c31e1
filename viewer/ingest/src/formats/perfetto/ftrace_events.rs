//! The fields of `FtraceEvent`, and how the kernel would print each.

use std::fmt::Write;

use crate::import::protobuf::{Fields, Value};

pub(super) const PRINT: u32 = 3;
pub(super) const SWITCH: u32 = 4;
pub(super) const NEW_TASK: u32 = 235;
const GENERIC: u32 = 327;

/// Each number with its tracepoint's name, and the names of the fields from 1 on.
const EVENTS: &[(u32, &str, &str)] = &[
    (PRINT, "print", ""),
    (
        SWITCH,
        "sched_switch",
        "prev_comm prev_pid prev_prio prev_state next_comm next_pid next_prio",
    ),
    (11, "power:cpu_frequency", "state cpu_id"),
    (13, "power:cpu_idle", "state cpu_id"),
    (17, "sched_wakeup", WAKEUP),
    (18, "sched:sched_blocked_reason", "pid caller io_wait"),
    (20, "sched_waking", WAKEUP),
    (21, "ipi_entry", "reason"),
    (22, "ipi_exit", "reason"),
    (23, "ipi:ipi_raise", "target_cpus reason"),
    (24, "softirq_entry", "vec"),
    (25, "softirq_exit", "vec"),
    (26, "irq:softirq_raise", "vec"),
    (36, "irq_handler_entry", "irq name handler"),
    (37, "irq_handler_exit", "irq ret"),
    (45, "block:block_rq_issue", "dev sector nr_sector bytes rwbs comm cmd"),
    (46, "vmscan:mm_vmscan_direct_reclaim_begin", "order may_writepage gfp_flags"),
    (47, "vmscan:mm_vmscan_direct_reclaim_end", "nr_reclaimed"),
    (50, "binder:binder_transaction", "debug_id target_node to_proc to_thread reply code flags"),
    (51, "binder:binder_transaction_received", "debug_id"),
    (57, "workqueue:workqueue_execute_end", "work function"),
    (58, "workqueue:workqueue_execute_start", "work function"),
    (113, "power:suspend_resume", "action val start"),
    (114, "sched_wakeup_new", WAKEUP),
    (125, "block_rq_complete", "dev sector nr_sector errors rwbs cmd error"),
    (NEW_TASK, "task:task_newtask", "pid comm clone_flags oom_score_adj"),
    (236, "task:task_rename", "pid oldcomm newcomm oom_score_adj"),
    (237, "sched:sched_process_exec", "filename pid old_pid"),
    (238, "sched:sched_process_exit", "comm pid tgid prio"),
    (239, "sched:sched_process_fork", "parent_comm parent_pid child_comm child_pid"),
    (240, "sched:sched_process_free", "comm pid prio"),
    (325, "signal:signal_generate", "code comm group pid result sig"),
    (329, "sys_enter", "id args"),
    (330, "sys_exit", "id ret"),
    (491, "sched_migrate_task", "comm pid prio orig_cpu dest_cpu running load"),
    (553, "timer:hrtimer_expire_entry", "hrtimer now function"),
    (554, "timer:hrtimer_expire_exit", "hrtimer"),
    (559, "local_timer_entry", "vector"),
    (560, "local_timer_exit", "vector"),
];
const WAKEUP: &str = "comm pid prio success target_cpu";

/// The event's name, and its fields as `name=value`. One that is not listed has numbers for both.
pub(super) fn print(number: u32, event: &Fields<'_>) -> (String, String) {
    let mut body = String::new();
    let mut add = |name: &str, value| {
        let _ = match value {
            Value::Bytes(text) => write!(body, " {name}={}", String::from_utf8_lossy(text)),
            _ => write!(body, " {name}={}", value.number() as i64),
        };
    };
    let text =
        |fields: &Fields<'_>, number| String::from_utf8_lossy(fields.bytes(number)).into_owned();
    let name = match EVENTS.iter().find(|it| it.0 == number) {
        Some(&(PRINT, name, _)) => {
            return (name.to_owned(), format!("tracing_mark_write: {}", text(event, 2).trim_end()));
        }
        Some((_, name, fields)) => {
            for (field, name) in (1..).zip(fields.split(' ')) {
                event.get(field).into_iter().for_each(|value| add(name, value));
            }
            (*name).to_owned()
        }
        None if number == GENERIC => {
            for field in event.all(2).map(Value::fields) {
                field
                    .clone()
                    .filter(|it| it.0 > 1)
                    .take(1)
                    .for_each(|(_, value)| add(&text(&field, 1), value));
            }
            text(event, 1)
        }
        None => {
            event.clone().for_each(|(field, value)| add(&format!("field_{field}"), value));
            format!("ftrace_event_{number}")
        }
    };
    (name, body.trim_start().to_owned())
}
