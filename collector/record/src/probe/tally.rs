//! What was left out, for the messages at the end of a recording.

use std::time::Duration;

use ringscope_probe::collector::Shortfalls;
use ringscope_protocol::probe::Run;

use crate::probe_options::Functions;

#[derive(Default)]
pub struct Tally {
    /// Some program has called a function hook.
    pub saw_hooks: bool,
    calls: u64,
    dropped_calls: u64,
    dropped_regions: u64,
    skipped: u64,
    overwritten: u64,
    waited_ns: u64,
    shortfalls: Shortfalls,
}

/// The amounts come from other programs, so they may be anything.
fn add(sum: &mut u64, amount: u64) {
    *sum = sum.saturating_add(amount);
}

impl Tally {
    pub fn add_run(&mut self, run: &Run, events: u64) {
        add(&mut self.calls, if run.is_calls { events } else { 0 });
        add(
            if run.is_calls { &mut self.dropped_calls } else { &mut self.dropped_regions },
            run.dropped,
        );
        add(&mut self.skipped, run.skipped);
        add(&mut self.overwritten, run.overwritten);
    }

    pub fn add_wait(&mut self, waited_ns: u64) {
        add(&mut self.waited_ns, waited_ns);
    }

    pub fn add_shortfalls(&mut self, Shortfalls { homeless, refused, unanswered }: Shortfalls) {
        add(&mut self.shortfalls.homeless, homeless);
        add(&mut self.shortfalls.refused, refused);
        add(&mut self.shortfalls.unanswered, unanswered);
    }

    pub fn messages(&self, functions: Option<&Functions>) -> Vec<String> {
        let counted = [
            (
                self.dropped_calls,
                "calls found their ring full and were dropped; use --on-full wait, or record fewer functions",
            ),
            (
                self.dropped_regions,
                "regions, marks or gauge values found their ring full and were dropped; use --on-full wait",
            ),
            (
                self.skipped,
                "calls or regions were skipped, since they interrupted the recording of another",
            ),
            (self.overwritten, "older calls were overwritten; --function-entries keeps more"),
            (
                self.shortfalls.homeless,
                "calls, regions or intervals were not recorded: too many threads, or no memory for a ring",
            ),
            (
                self.shortfalls.refused,
                "uses of a name were recorded without it, since the program has too many; keep variable text out of names",
            ),
            (
                self.shortfalls.unanswered,
                "files ran before their functions were selected, and lack their first calls",
            ),
        ];
        let counted = counted.into_iter().filter(|&(count, _)| count != 0);
        let mut messages: Vec<_> = counted.map(|(count, text)| format!("{count} {text}")).collect();
        if self.waited_ns != 0 {
            let waited = Duration::from_nanos(self.waited_ns);
            messages.push(format!(
                "threads waited {waited:.1?} for room in their rings, which their durations include"
            ));
        }
        if functions.is_some() && !self.saw_hooks {
            messages.push(
                "no instrumented function was called. Compile the program with -finstrument-functions \
                 (calls and durations) or -pg (calls only). A static program, or one that is attached \
                 to with -p, must also be linked with the library from `ringscope sdk`"
                    .to_owned(),
            );
        } else if functions.is_some_and(Functions::is_selective) && self.calls == 0 {
            messages.push(
                "no call passed the filters. A glob has to match a whole name, as in 'parse_*', \
                 and the program must not be stripped"
                    .to_owned(),
            );
        }
        messages
    }
}
