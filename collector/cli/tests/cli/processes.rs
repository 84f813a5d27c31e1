//! The command lines and exit statuses of the target's processes, and `report processes`.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Run, Sandbox, has_privilege, has_program};

fn labelled<'a>(report: &'a Value, label: &str) -> &'a Value {
    let found = report["processes"].as_array().unwrap().iter().find(|it| it["label"] == label);
    found.unwrap_or_else(|| panic!("no {label} in {report:#}"))
}

#[test]
fn the_briefest_process_has_its_command_line_and_status() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    let script = "/bin/true one '' 'two words' --password=hunter2; /bin/false; sh -c 'kill -9 $$'; (exit 7); exit 3";
    fs::write(sandbox.path("run.sh"), script).unwrap();
    sandbox.ringscope("record -z 0 sh run.sh").exits(3);
    let report = sandbox.report("processes");
    let all = report["processes"].as_array().unwrap();
    let expected = json!([
        [["sh", "run.sh"], 3],
        [["/bin/true", "one", "", "two words", "--password=<REDACTED>"], 0],
        [["/bin/false"], 1],
        [["sh", "-c", "kill -9 $$"], 137],
        [["sh", "run.sh"], 7],
    ]);
    assert_eq!(
        Value::from_iter(all.iter().map(|it| json!([it["argv"], it["exit_code"]]))),
        expected
    );
    assert!(all[1..].iter().all(|it| it["parent_pid"] == all[0]["pid"]));
    assert!(
        !String::from_utf8_lossy(&fs::read(sandbox.path("recording.rscope")).unwrap())
            .contains("hunter2")
    );
    sandbox.ringscope("export --format rscope -o excerpt").succeeds();
    assert_eq!(sandbox.report("processes excerpt")["processes"], report["processes"]);
}

#[test]
fn without_privilege_they_are_read_from_proc() {
    let sandbox = Sandbox::new();
    sandbox.unprivileged("record sh -c").arg("sleep 1; exit 4").exits(4);
    let report = sandbox.report("processes");
    assert_eq!(labelled(&report, "sleep 1")["argv"], json!(["sleep", "1"]));
    assert_eq!(report["processes"][0]["exit_code"], 4);
}

#[test]
fn the_critical_path_of_a_build_passes_what_it_waited_for() {
    if !has_privilege() || !has_program("make") {
        return;
    }
    let sandbox = Sandbox::new();
    // `side` begins first and ends before `slow` can, so nothing ever waits for it.
    let makefile = "app: side main.o\n\tcc -o app main.o\nside:\n\tsleep 0.05\n\ttouch side\n\
        main.o: slow\n\tcc -c main.c\nslow:\n\tsh after.sh\n";
    fs::write(sandbox.path("Makefile"), makefile).unwrap();
    fs::write(sandbox.path("after.sh"), "until [ -e side ]; do sleep 0.1; done; sleep 0.4")
        .unwrap();
    fs::write(sandbox.path("main.c"), "int main(void) { return 0; }").unwrap();
    sandbox.ringscope("record make -j2").env_remove("MAKEFLAGS").succeeds();
    let report = sandbox.report("processes");
    let critical_ns = |it: &Value| it["critical_ns"].as_i64().unwrap();
    for label in ["sleep 0.4", "cc1 main.c", "as main.o", "ld app"] {
        assert!(critical_ns(labelled(&report, label)) > 0, "{label} in {report:#}");
    }
    assert_eq!(critical_ns(labelled(&report, "sleep 0.05")), 0);
    let all = report["processes"].as_array().unwrap();
    assert_eq!(all.iter().map(critical_ns).sum::<i64>(), all[0]["duration_ns"]);
    sandbox.ringscope("export --format chrome -o trace.json").succeeds();
    let trace = fs::read_to_string(sandbox.path("trace.json")).unwrap();
    assert!(trace.contains("Process tree") && trace.contains(r#""argv":"sleep 0.4""#));
}

#[test]
fn a_snapshot_names_processes_whose_start_is_overwritten() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    fs::write(
        sandbox.path("loop.sh"),
        "n=0; while [ $n -lt 2000 ]; do /bin/true $n; n=$((n + 1)); done",
    )
    .unwrap();
    sandbox.ringscope("record --overwrite -m 64K sh loop.sh").succeeds().says("overwritten");
    let report = sandbox.report("processes");
    assert_eq!(labelled(&report, "sh loop.sh")["exit_code"], 0);
    assert!(report["processes"].as_array().unwrap().len() < 2000);
}

#[test]
fn an_added_event_keeps_the_default_set() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox
        .ringscope("record -e +sched:sched_process_exec,sched:sched_switch sh -c")
        .arg("sleep 0.01; sleep 0.01")
        .succeeds();
    let summary = sandbox.report("summary");
    assert_eq!(summary["events"]["sched:sched_process_exec"], 3);
    assert!(summary["events"]["sched:sched_waking"].as_u64() > Some(0));
    let text = summary.to_string();
    assert_eq!(text.matches(r#""name":"sched:sched_switch""#).count(), 1, "{summary:#}");
    assert!(text.contains(r#""name":"cpu-clock""#) || text.contains(r#""name":"cycles""#));
}
