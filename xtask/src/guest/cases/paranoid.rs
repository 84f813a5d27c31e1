//! The level of `perf_event_paranoid` that Debian adds, and the advice that is given there.

use crate::guest::case::{Case, Outcome};
use anyhow::{Result, ensure};

pub const CASE: Case = Case { script: SCRIPT, check };

/// A recorder is what changes the user here.
const SCRIPT: &str = "
level=/proc/sys/kernel/perf_event_paranoid
trap \"echo $(cat $level) > $level\" EXIT
as_nobody() { ringscope record -e cpu-migrations -o outer --user 65534 -- \"$@\"; }
echo 3 > $level
if as_nobody ringscope doctor > at-3; then exit 1; fi
if as_nobody ringscope record -e cpu-clock:u -o - -- true 2> refusal; then exit 1; fi
echo 2 > $level
as_nobody ringscope doctor > at-2
";

fn check(outcome: &Outcome) -> Result<()> {
    for file in ["at-3", "refusal"] {
        let advice = outcome.text(file)?;
        let names_what_helps =
            advice.contains("kernel.perf_event_paranoid=2") && advice.contains("CAP_SYS_ADMIN");
        ensure!(names_what_helps && !advice.contains("CAP_PERFMON"), "{file}: {advice}");
    }
    Ok(())
}
