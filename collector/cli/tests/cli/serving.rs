//! The server of `view`: its static files, its socket and its guards.

use crate::harness::{NOBODY, has_privilege, has_program};
use crate::harness::{Received, Run, Running, Sandbox, Viewer, split_url, wait_until};
use ringscope_protocol::frame::SYNC;
use ringscope_protocol::socket::{ClientMessage, MAX_CLIENT_MESSAGE_BYTES, Refusal, ServerMessage};
use rustix::process::Signal;
use std::fs;
use std::io::{self, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

const VIEW: &str = "view --no-open --listen 127.0.0.1:0";

/// Begins like a recording, which is all that the server looks at, and is longer than one message.
fn trace() -> Vec<u8> {
    SYNC.into_iter().chain((0..800_000u32).flat_map(u32::to_le_bytes)).collect()
}

fn serve_trace(sandbox: &Sandbox) -> (Running, String) {
    fs::write(sandbox.path("trace"), trace()).unwrap();
    let server = sandbox.ringscope(VIEW).arg("trace").start();
    let url = server.url();
    (server, url)
}

fn get(url: &str, path: &str) -> String {
    let mut stream = TcpStream::connect(split_url(url).0).unwrap();
    write!(stream, "GET {path} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n").unwrap();
    io::read_to_string(stream).unwrap()
}

#[test]
fn by_default_it_listens_on_loopback_with_a_new_token_until_ctrl_c() {
    let sandbox = Sandbox::new();
    let servers = [(); 2].map(|()| sandbox.ringscope("view --no-open").start());
    let urls = servers.each_ref().map(Running::url);
    assert!(urls.iter().all(|url| url.starts_with("http://127.0.0.1:")), "{urls:?}");
    assert_ne!(split_url(&urls[0]).1, split_url(&urls[1]).1);
    let viewer = Viewer::join(&urls[1]);
    assert!(viewer.inputs.is_empty() && !viewer.live);
    for server in servers {
        server.signal(Signal::INT);
        assert_eq!(server.wait().exited(0).stdout, "");
    }
}

#[test]
fn http_gives_the_page_and_no_file_of_the_machine() {
    let sandbox = Sandbox::new();
    let (_server, url) = serve_trace(&sandbox);
    let page = get(&url, "/");
    assert!(page.starts_with("HTTP/1.1 200") && page.contains("text/html"), "{page}");
    assert!(page.contains("content-security-policy: default-src 'self'"), "{page}");
    for path in ["/trace", "/../trace", sandbox.path("trace").to_str().unwrap()] {
        assert!(get(&url, path).starts_with("HTTP/1.1 404"), "{path}");
    }
}

#[test]
fn files_and_directories_are_served_from_any_offset() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("parts")).unwrap();
    for name in ["first", "parts/b", "parts/a", "parts/a.old"] {
        fs::write(sandbox.path(name), trace()).unwrap();
    }
    let server = sandbox.ringscope(VIEW).args(["first", "parts"]).start();
    let mut viewer = Viewer::join(&server.url());
    let names: Vec<_> = viewer.inputs.iter().map(|input| input.name.as_str()).collect();
    assert_eq!(names, ["first", "a", "b"]);
    assert!(viewer.download(2, 0) == trace());
    assert!(viewer.download(0, 1_234_567) == trace()[1_234_567..]);
    assert!(viewer.download(1, u64::MAX).is_empty());
}

#[test]
fn no_more_is_sent_than_was_granted() {
    let sandbox = Sandbox::new();
    let (_server, url) = serve_trace(&sandbox);
    let mut viewer = Viewer::join(&url);
    viewer.read(0, 0, 10);
    assert_eq!(
        viewer.receive(),
        Received::Data { input: 0, offset: 0, bytes: trace()[..10].into() }
    );
    viewer.send(ClientMessage::Credit { input: 0, bytes: 5 });
    let bytes = trace()[10..15].into();
    assert_eq!(viewer.receive(), Received::Data { input: 0, offset: 10, bytes });
}

#[test]
fn a_viewer_that_never_reads_holds_up_no_other() {
    let sandbox = Sandbox::new();
    let (_server, url) = serve_trace(&sandbox);
    let mut stalled = Viewer::join(&url);
    (0..20).for_each(|_| stalled.read(0, 0, u64::MAX));
    assert!(Viewer::join(&url).download(0, 0) == trace());
}

#[test]
fn standard_input_is_live_and_a_late_viewer_gets_all_of_it() {
    let sandbox = Sandbox::new();
    let mut server = sandbox.ringscope(VIEW).arg("-").stdin(Stdio::piped()).start();
    let mut pipe = server.child.stdin.take().unwrap();
    let mut early = Viewer::join(&server.url());
    assert!(early.live && early.inputs[0].growing);
    early.read(0, 0, 1000);
    for (offset, line) in [(0, b"a 1\n"), (4, b"b 2\n")] {
        pipe.write_all(line).unwrap();
        assert_eq!(early.receive(), Received::Data { input: 0, offset, bytes: line.into() });
    }
    drop(pipe);
    assert_eq!(early.receive(), Received::Message(ServerMessage::Stopped));
    assert_eq!(early.receive(), Received::Message(ServerMessage::End { input: 0 }));

    let mut late = Viewer::join(&server.url());
    assert!(!late.live);
    assert_eq!(late.download(0, 0), b"a 1\nb 2\n");
}

#[test]
fn without_the_token_nothing_is_told() {
    let sandbox = Sandbox::new();
    let (_server, url) = serve_trace(&sandbox);
    let mut silent = Viewer::connect(&url);
    let token = split_url(&url).1;
    for wrong in ["", &token[1..], &format!("{token}0"), &"0".repeat(token.len())] {
        let mut viewer = Viewer::connect(&url);
        viewer.hello(wrong);
        assert_eq!(viewer.refusal(), Refusal::Token);
    }
    let mut hasty = Viewer::connect(&url);
    hasty.send(ClientMessage::Credit { input: 0, bytes: 100 });
    assert_eq!(hasty.refusal(), Refusal::Token);
    assert_eq!(silent.refusal(), Refusal::Token);
}

#[test]
fn bad_messages_end_their_own_connection_only() {
    let sandbox = Sandbox::new();
    let (_server, url) = serve_trace(&sandbox);
    let mut bystander = Viewer::join(&url);
    let no_input = ClientMessage::Credit { input: 1, bytes: 1 }.to_text();
    for message in ["{".into(), "[".repeat(50_000).into(), vec![0].into(), no_input.into()] {
        let mut viewer = Viewer::join(&url);
        viewer.socket.send(message).unwrap();
        assert_eq!(viewer.refusal(), Refusal::BadMessage);
    }

    // The header of a masked text frame that is one byte too long: the rest is not waited for.
    let mut oversized = Viewer::join(&url);
    let len_bytes = MAX_CLIENT_MESSAGE_BYTES as u64 + 1;
    let header = [&[0x81, 0xff][..], &len_bytes.to_be_bytes(), &[0; 4]].concat();
    oversized.socket.get_mut().write_all(&header).unwrap();
    assert_eq!(oversized.refusal(), Refusal::BadMessage);

    let mut stale = Viewer::join(&url);
    stale.send(ClientMessage::Read { recording: "earlier".into(), input: 0, offset: 0 });
    assert_eq!(stale.refusal(), Refusal::OtherRecording);
    assert!(bystander.download(0, 0) == trace());
}

#[test]
fn too_many_viewers_are_refused_until_one_leaves() {
    let sandbox = Sandbox::new();
    let (_server, url) = serve_trace(&sandbox);
    let mut viewers: Vec<_> = (0..64).map(|_| Viewer::join(&url)).collect();
    assert_eq!(Viewer::connect(&url).refusal(), Refusal::Busy);

    let mut leaving = viewers.pop().unwrap();
    leaving.socket.send("bye".into()).unwrap();
    leaving.refusal();
    assert_eq!(Viewer::join(&url).inputs.len(), 1);
}

#[test]
fn a_token_file_is_created_private_and_then_reused() {
    let sandbox = Sandbox::new();
    let token = || {
        let url = sandbox.ringscope(VIEW).args(["--token-file", "token"]).start().url();
        split_url(&url).1.to_owned()
    };
    assert_eq!(token(), token());
    assert_eq!(sandbox.path("token").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    fs::write(sandbox.path("token"), "a&b\n").unwrap();
    assert_eq!(token(), "a%26b");
    fs::write(sandbox.path("token"), "\n").unwrap();
    sandbox.ringscope(VIEW).args(["--token-file", "token"]).exits(1).says("empty");
}

#[test]
fn the_browser_gets_the_token_by_a_link_that_serves_its_user_once() {
    if !has_privilege() || !has_program("curl") {
        return;
    }
    let sandbox = Sandbox::new();
    let script = "echo \"$(id -u) $1\" > opening; mv opening opened";
    fs::write(sandbox.path("browser"), script).unwrap();
    let mut view = sandbox.ringscope("view --listen 127.0.0.1:0 --token-file token");
    let server = view.env("SUDO_UID", NOBODY.to_string()).env("BROWSER", "sh browser").start();
    wait_until("the browser has run", || sandbox.path("opened").exists());
    let opened = fs::read_to_string(sandbox.path("opened")).unwrap();
    let link = opened.trim().strip_prefix(&format!("{NOBODY} ")).unwrap();
    assert!(!link.contains(split_url(&server.url()).1));

    let follow = |uid| {
        let mut curl = sandbox.command("curl");
        curl.args(["-q", "--noproxy", "*", "-so/dev/null", "-w%{http_code} %{redirect_url}", link]);
        curl.uid(uid).succeeds().stdout
    };
    assert_eq!(follow(NOBODY - 1), "403 ");
    assert_eq!(follow(NOBODY), format!("303 {}", server.url()));
    assert_eq!(follow(NOBODY), "403 ");
}

#[test]
fn files_that_hold_the_token_are_closed_to_other_users() {
    let sandbox = Sandbox::new();
    let mode = |name| sandbox.path(name).metadata().unwrap().permissions().mode() & 0o777;
    for name in ["token", "log"] {
        fs::write(sandbox.path(name), "hunter2").unwrap();
        fs::set_permissions(sandbox.path(name), fs::Permissions::from_mode(0o644)).unwrap();
    }
    let mut view = sandbox.ringscope(&format!("{VIEW} --token-file token"));
    let _server = view.stderr(fs::File::create(sandbox.path("log")).unwrap()).start();
    let log = || fs::read_to_string(sandbox.path("log")).unwrap();
    wait_until("the URL is printed", || log().contains("#token=hunter2"));
    assert_eq!((mode("token"), mode("log")), (0o640, 0o600));
}

#[test]
fn what_cannot_be_served_fails_at_once() {
    let sandbox = Sandbox::new();
    sandbox.ringscope(VIEW).arg("missing.rscope").exits(1).says("cannot open missing.rscope");
    sandbox.ringscope(VIEW).arg(".").exits(1).says("holds no recording");
    sandbox.ringscope("view --listen 8080").exits(2).says("an address and a port");
    let first = sandbox.ringscope(VIEW).start();
    let taken = format!("view --no-open --listen {}", split_url(&first.url()).0);
    sandbox.ringscope(&taken).exits(1).says("cannot listen on");
}
