//! `-p` takes the processes that its target has started already.

use super::{FILE, SEEK, Seeker, numbers, record_seeks, sandbox, stored::Stored};
use crate::harness::{RINGSCOPE, Run, Sandbox, has_privilege, has_program};

#[test]
fn an_existing_grandchild_is_recorded_and_a_stranger_is_not() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    let mut seeker = Seeker::start(sandbox.command("sh").args(["-c", "sh -c './seeks; :'; :"]));
    let mut stranger = Seeker::start(&mut sandbox.command("./seeks"));
    let recorder = record_seeks(&sandbox, &format!("-p {}", seeker.process.child.id())).start();
    recorder.stderr_line("Ctrl-C");
    stranger.order("10");
    ["10", "old:10", "child:10"].into_iter().for_each(|order| seeker.order(order));
    seeker.dismiss().wait();
    recorder.wait().exited(0);

    let stored = Stored::read(&sandbox.path(FILE));
    assert_eq!(stored.values(SEEK, "offset"), numbers(0..30));
    assert_eq!(targets(&stored), ["seeks", "seeks", "sh", "sh"]);
}

#[test]
fn the_recorder_is_no_part_of_the_shell_that_started_it() {
    let sandbox = Sandbox::new();
    let script = format!("'{RINGSCOPE}' record -e cpu-clock -p $$ --duration 10ms; :");
    sandbox.command("sh").args(["-c", &script]).succeeds();
    assert_eq!(targets(&Stored::read(&sandbox.path(FILE))), ["sh"]);
}

#[test]
fn a_child_of_another_user_is_left_out_by_name() {
    if !has_privilege() || !has_program("setpriv") {
        return;
    }
    let sandbox = sandbox();
    let script = "exec 3<&0; ./seeks <&3 & \
                  exec setpriv --reuid=65534 --regid=65534 --clear-groups sh -c 'echo changed; exec cat'";
    let seeker = Seeker::start(sandbox.command("sh").args(["-c", script]));
    seeker.process.stdout_line("changed");
    let arguments = format!("record -e cpu-clock --duration 10ms -p {}", seeker.process.child.id());
    let run = sandbox.unprivileged(&arguments).succeeds();
    run.says(&format!("left out the child processes {}", seeker.pid));
}

fn targets(stored: &Stored) -> Vec<&str> {
    let targets = stored.tasks.iter().filter(|task| task.target);
    let mut names: Vec<_> = targets.map(|task| task.name.as_str()).collect();
    names.sort_unstable();
    names
}
