//! What must not reach a recording.

use super::*;
use crate::harness::{has_privilege, has_program};

const WRITE: &str = "syscalls:sys_enter_write";

/// The file must be uncompressed.
fn stored_text(sandbox: &Sandbox) -> String {
    String::from_utf8_lossy(&std::fs::read(sandbox.path(FILE)).unwrap()).into_owned()
}

#[test]
fn the_command_line_and_marks_are_scrubbed() {
    let sandbox = sandbox();
    let mut record = sandbox.ringscope("record -e dummy -z 0 --control-socket socket -- sh -c");
    record.arg("./seeks || { mysql -phunter2; mkdir -p kept; curl -u me:hunter2 url; }");
    let seeker = Seeker::start(record.args(["sshpass", "-p", "hunter2", "ssh", "-p", "2222"]));
    ctl(&sandbox, "mark retry with redis-cli -a hunter2 token=hunter2 done");
    seeker.dismiss().wait().exited(0);
    let text = stored_text(&sandbox);
    assert!(!text.contains("hunter2"));
    for kept in ["mkdir -p kept", "2222", "redis-cli -a <REDACTED> token=<REDACTED> done"] {
        assert!(text.contains(kept), "{kept}");
    }
}

#[test]
fn the_marks_of_a_program_are_scrubbed() {
    if !has_program("cc") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.ringscope("sdk sdk").succeeds();
    let source = "#include <ringscope.h>\n\
                  int main(void) { rs_mark(\"db\", \"login password=hunter2\"); }";
    std::fs::write(sandbox.path("mark.c"), source).unwrap();
    sandbox.command("cc").args("-o mark mark.c -Isdk sdk/libringscope.a".split(' ')).succeeds();
    sandbox.ringscope("record -e dummy -z 0 -- ./mark").succeeds();
    let text = stored_text(&sandbox);
    assert!(text.contains("login password=<REDACTED>") && !text.contains("hunter2"));
}

#[test]
fn written_bytes_are_kept_only_on_request() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("script"), "echo hunter2 >file").unwrap();
    let printed = |command: &str| sandbox.ringscope(command).succeeds().stdout;
    let recorded = |options: &str| {
        printed(&format!("record -e {WRITE},syscalls:sys_enter_openat {options} -- sh script"));
        printed(&format!("stream --load {FILE}"))
    };
    let events = recorded("");
    let stored = Stored::read(&sandbox.path(FILE));
    assert_eq!(stored.values(WRITE, "count"), [8]);
    assert!(!stored.samples(WRITE)[0].raw.windows(7).any(|bytes| bytes == b"hunter2"));
    assert!(!printed(&format!("stream -e {WRITE} -- sh script")).contains("hunter2"));
    // Older kernels copy neither paths nor bytes.
    let copies = stored.schema(WRITE).format.as_ref().unwrap().contains("__buf_val");
    assert_eq!(events.contains("script"), copies);
    assert_eq!(recorded("--payloads").contains("hunter2"), copies);
}
