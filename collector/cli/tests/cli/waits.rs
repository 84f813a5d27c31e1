//! The evidence for long waits, from BPF and from `/proc`, as it reaches the model.

use std::io::Write;
use std::process::Stdio;

use ringscope_engine::Loader;
use ringscope_model::store::Class;
use ringscope_model::{CodeKind, Model, SocketRole, StackId, ThreadId, Wait, WaitEnding};
use rustix::process::Signal;

use crate::harness::{Run, Sandbox, has_privilege, wait_until};

const PROC: &str = "--scheduler-source perf";
const BPF: &str = "--scheduler-source bpf";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("waits", &["-O2", "-fomit-frame-pointer"]);
    sandbox
}

struct Recorded(Model);

impl Recorded {
    fn open(sandbox: &Sandbox, file: &str) -> Self {
        let bytes = std::fs::read(sandbox.path(file)).unwrap();
        Self(Loader::load_all(Model::default(), [(file, &bytes[..])]).unwrap())
    }

    fn all(&self) -> impl Iterator<Item = (ThreadId, Wait)> {
        let waits = &self.0.waits;
        waits.threads().flat_map(|id| waits.of(id, self.0.range()).map(move |wait| (id, wait)))
    }

    fn functions(&self, stack: StackId) -> Vec<&str> {
        self.0.stacks.walk(stack).map(|frame| self.0.function_name(frame.function)).collect()
    }

    /// The longest wait under `function`.
    #[track_caller]
    fn under(&self, function: &str) -> Wait {
        let waits = self.all().map(|(_, wait)| wait);
        let under = waits.filter(|wait| self.functions(wait.details.stack).contains(&function));
        under.max_by_key(|wait| wait.range.len_ns()).unwrap_or_else(|| {
            let stacks = self.all().map(|(_, wait)| self.functions(wait.details.stack));
            panic!("no wait under {function}: {:#?}", stacks.take(20).collect::<Vec<_>>())
        })
    }

    /// Its system call, operation and resource.
    fn describe(&self, wait: &Wait) -> String {
        let details = &wait.details;
        let parts = [details.syscall, details.operation, details.resource.name];
        let parts = parts.map(|part| &self.0.strings[part]);
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
    }

    fn has_kernel_frame(&self, stack: StackId) -> bool {
        let functions = self.0.stacks.functions();
        self.0.stacks.walk(stack).any(|frame| functions[frame.function].kind == CodeKind::Kernel)
    }

    fn knows(&self, function: &str) -> bool {
        self.0.stacks.functions().values().any(|it| self.0.strings[it.name] == *function)
    }
}

/// Checks what both ways tell of `waits kinds`, which printed `printed`.
fn check_kinds(sandbox: &Sandbox, printed: &str) -> Recorded {
    let recorded = Recorded::open(sandbox, "recording.rscope");
    let words: Vec<_> = printed.split_whitespace().collect();
    let [pipe, polled, selected, epolled, port, futex, child] = words[..] else { panic!() };
    let lock = sandbox.dir().canonicalize().unwrap().join("lock");
    for (function, ending) in [
        ("on_pipe", format!("read pipe:[{pipe}]")),
        ("on_poll", format!("poll read pipe:[{polled}]")),
        ("on_select", format!("select6 read pipe:[{selected}]")),
        ("on_epoll", format!("wait read pipe:[{epolled}]")),
        ("on_tcp", format!("recvfrom TCP 127.0.0.1:{port}")),
        ("on_unix", "recvfrom socket".to_owned()),
        ("on_futex", format!("futex FUTEX_WAIT_BITSET futex {futex}")),
        ("on_lock", format!("flock LOCK_EX {}", lock.display())),
        ("on_open", "openat token=<REDACTED>".to_owned()),
        ("on_child", format!("wait4 child {child}")),
        ("on_timer", "clock_nanosleep".to_owned()),
    ] {
        let wait = recorded.under(function);
        let text = recorded.describe(&wait);
        assert!(text.ends_with(&ending), "{function}: {text}");
        assert!(recorded.has_kernel_frame(wait.details.stack), "{function}");
    }
    let tcp = recorded.under("on_tcp").details.resource;
    assert_eq!(tcp.role, SocketRole::Connected);
    assert!(recorded.0.strings[tcp.local_address].starts_with("127.0.0.1:"));
    assert_eq!(recorded.0.strings[tcp.peer_address], format!("127.0.0.1:{port}"));
    assert_eq!(recorded.under("on_unix").details.resource.role, SocketRole::Accepted);
    let bytes = std::fs::read(sandbox.path("recording.rscope")).unwrap();
    let has = |text: &[u8]| bytes.windows(text.len()).any(|window| window == text);
    assert!(has(b"on_pipe") && !has(b"PAYLOAD") && !has(b"hunter2"));
    recorded
}

const KINDS: &str = "-z0 -- ./waits kinds";

#[test]
fn bpf_tells_the_call_the_resource_the_result_and_the_waker() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    let printed =
        sandbox.ringscope(&format!("record {BPF} --wait-results on {KINDS}")).succeeds().stdout;
    let recorded = check_kinds(&sandbox, &printed);
    for (function, result) in [("on_pipe", 7), ("on_tcp", 7), ("on_epoll", 1), ("on_futex", 0)] {
        let wait = recorded.under(function);
        assert_eq!((wait.result, wait.details.ending), (Some(result), WaitEnding::Thread));
        assert_eq!(recorded.0.thread_name(wait.waker.unwrap()), "waits");
        let waker = recorded.functions(wait.details.waker_stack);
        assert!(waker.contains(&"release_all") && !waker[0].contains("bpf"), "{waker:?}");
    }
    let timer = recorded.under("on_timer");
    assert_eq!((timer.details.ending, timer.waker), (WaitEnding::Interrupt, None));
    let waker = recorded.functions(timer.details.waker_stack);
    assert!(waker.contains(&"hrtimer_wakeup") && !waker.contains(&"do_idle"), "{waker:?}");

    for (thread, wait) in recorded.all() {
        let state = recorded.0.states(thread).unwrap().row_at(wait.range.start).unwrap();
        assert!(state.len_ns() >= 1_000_000 || state.class != Class::Sleeping, "{wait:?}");
        let is_within = state.range().clip(wait.range) == wait.range;
        assert!(!state.class.is_blocked() || is_within, "{state:?} {wait:?}");
    }
}

#[test]
fn frequent_system_calls_cost_the_results_of_waits_and_nothing_else() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    let script = "dd if=/dev/zero of=/dev/null bs=1 count=500000; sleep 0.5; ./waits kinds";
    let mut recorder = sandbox.ringscope(&format!("record {BPF} -z0 -- sh -c"));
    let recorded = check_kinds(&sandbox, &recorder.arg(script).succeeds().stdout);
    let wait = recorded.under("on_pipe");
    assert_eq!((wait.result, wait.details.ending), (None, WaitEnding::Thread));
}

#[test]
fn proc_tells_the_call_and_the_resource_without_privilege() {
    let sandbox = sandbox();
    let printed = sandbox.unprivileged(&format!("record {KINDS}")).succeeds().stdout;
    let wait = check_kinds(&sandbox, &printed).under("on_pipe");
    assert_eq!((wait.result, wait.details.ending), (None, WaitEnding::Unseen));
}

#[test]
fn proc_gives_root_the_whole_kernel_stack() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    let printed = sandbox.ringscope(&format!("record {PROC} {KINDS}")).succeeds().stdout;
    let recorded = check_kinds(&sandbox, &printed);
    let functions = recorded.functions(recorded.under("on_pipe").details.stack);
    assert!(functions[0].contains("pipe_read") && functions.contains(&"vfs_read"), "{functions:?}");
}

#[test]
fn threads_that_the_target_waited_for_are_kept_and_no_others() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    let _bystander = sandbox.command(sandbox.compile("shares", &[])).arg("100000").start();
    let server = sandbox.command(sandbox.path("waits")).arg("serve").start();
    let port = server.stdout_line("port").replace("port", "");
    sandbox.ringscope(&format!("record {BPF} -- ./waits ask {port}")).succeeds();
    let recorded = Recorded::open(&sandbox, "recording.rscope");
    let pid_of = |wait: Wait| recorded.0.tasks.process_of(wait.waker.unwrap()).pid;
    assert_eq!(pid_of(recorded.under("ask")), server.child.id());
    let holder = pid_of(recorded.under("await_holder"));
    assert!(recorded.under("hold_asleep").range.len_ns() >= 99_000_000);
    assert!(!recorded.knows("seventy") && !recorded.knows("spin"));

    let profile = |filter: &str| sandbox.report(&format!("profile {filter}")).to_string();
    assert!(profile("").contains("\"ask\"") && !profile("").contains("hold_busy"));
    assert!(profile(&format!("--pid {holder}")).contains("hold_busy"));
}

#[test]
fn waits_from_before_the_start_and_past_the_end_count() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    for source in [BPF, PROC] {
        let mut command = sandbox.command(sandbox.path("waits"));
        let mut target = command.arg("before").stdin(Stdio::piped()).start();
        let pid = target.child.id();
        let waits_in = |function: &str| {
            let wchan = || std::fs::read_to_string(format!("/proc/{pid}/wchan")).unwrap();
            wait_until("it waits", || wchan().contains(function));
        };
        waits_in("pipe");
        let arguments = format!("record {source} -p {pid} --control-socket control -o {pid}");
        let recorder = sandbox.ringscope(&arguments).start();
        wait_until("it records", || sandbox.ringscope("ctl control status").run().status.success());
        std::thread::sleep(std::time::Duration::from_millis(500));
        target.child.stdin.as_mut().unwrap().write_all(b"x").unwrap();
        waits_in("pause");
        recorder.signal(Signal::INT);
        recorder.wait().exited(0);

        let recorded = Recorded::open(&sandbox, &pid.to_string());
        let waits: Vec<_> = recorded.all().map(|(_, wait)| wait).collect();
        let first = waits.iter().find(|it| recorded.describe(it).starts_with("read pipe:["));
        assert!(recorded.functions(first.unwrap().details.stack).contains(&"main"), "{source}");
        assert_eq!(recorded.under("for_ever").details.ending, WaitEnding::Unfinished, "{source}");
    }
}

#[test]
fn idle_workers_share_few_stacks_and_the_longest_wait_has_its_own() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    sandbox.ringscope(&format!("record {BPF} -- ./waits pool")).succeeds();
    let recorded = Recorded::open(&sandbox, "recording.rscope");
    let waits = recorded.all().map(|(_, wait)| wait.details);
    let idle: Vec<_> = waits.filter(|it| recorded.functions(it.stack).contains(&"idle")).collect();
    let own = idle.iter().filter(|details| !details.stack_is_borrowed).count();
    assert!(idle.len() > 7000 && own < idle.len() / 4, "{own} of {}", idle.len());
    let longest = recorded.under("idle");
    assert!(longest.range.len_ns() > 690_000_000 && !longest.details.stack_is_borrowed);
}

#[test]
fn a_sleep_outside_any_call_has_its_stack() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    sandbox.ringscope(&format!("record {BPF} -- ./waits stopped")).succeeds();
    let recorded = Recorded::open(&sandbox, "recording.rscope");
    let wait = recorded.under("do_signal_stop");
    assert_eq!((&recorded.describe(&wait)[..], wait.result), ("SIGSTOP", None));
    assert!(recorded.functions(wait.details.stack).contains(&"main") && wait.waker.is_some());
}

#[test]
fn a_frame_can_be_named_again_from_its_address_and_build_id() {
    let sandbox = Sandbox::new();
    sandbox.compile("shares", &["-Wl,--build-id=0x0123456789abcdef"]);
    sandbox.ringscope("record -e cpu-clock -- ./shares").succeeds();
    let model = Recorded::open(&sandbox, "recording.rscope").0;
    let mut frames = model.stacks.frames().values();
    let frame = frames.find(|frame| model.function_name(frame.function) == "seventy").unwrap();
    assert_eq!(&model.strings[frame.build_id], "0123456789abcdef");
    let address = format!("{:#x}", frame.address);
    let named = sandbox.command("addr2line").args(["-fe", "shares", &address]).succeeds().stdout;
    assert!(named.starts_with("seventy\n"), "{named}");
}
