//! What would allow an event that the kernel has denied.

use crate::text::read_line;

/// Debian and Ubuntu add levels of `kernel.perf_event_paranoid` above this one, the kernel's
/// highest. They admit `CAP_SYS_ADMIN`, but not `CAP_PERFMON`.
const HIGHEST_MAINLINE_LEVEL: i32 = 2;

/// The advice for an event that is open to all where `kernel.perf_event_paranoid` is `level`.
pub(crate) fn remedy(level: i32) -> String {
    let paranoid = read_line("/proc/sys/kernel/perf_event_paranoid").and_then(|p| p.parse().ok());
    remedy_for(level, paranoid.unwrap_or(level), rustix::process::geteuid().is_root())
}

fn remedy_for(level: i32, paranoid: i32, is_root: bool) -> String {
    let lower = |level| format!("sudo sysctl kernel.perf_event_paranoid={level}");
    match (paranoid > HIGHEST_MAINLINE_LEVEL, is_root) {
        (true, true) => format!(
            "the kernel refuses it even to root: some events cannot be sampled, and at \
             kernel.perf_event_paranoid={paranoid} a container needs CAP_SYS_ADMIN"
        ),
        (true, false) => format!(
            "run with sudo, or allow it: {} (at {paranoid}, no capability but CAP_SYS_ADMIN helps)",
            lower(level)
        ),
        (false, true) => "the kernel refuses it even to root: some events cannot be sampled, \
                          and a container needs CAP_PERFMON"
            .to_owned(),
        (false, false) if paranoid > level => {
            format!("run with sudo, or allow it: {}", lower(level))
        }
        (false, false) => {
            "run with sudo (another user's task needs it), and in a container grant CAP_PERFMON"
                .to_owned()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cap_perfmon_is_advised_only_where_it_helps() {
        for (paranoid, is_root) in [(3, true), (3, false), (4, true), (4, false)] {
            let remedy = remedy_for(2, paranoid, is_root);
            assert!(
                remedy.contains("CAP_SYS_ADMIN") && !remedy.contains("CAP_PERFMON"),
                "{remedy}"
            );
        }
        assert!(remedy_for(0, 4, false).contains("kernel.perf_event_paranoid=0"));
        assert!(remedy_for(2, 2, true).contains("CAP_PERFMON"));
    }
}
