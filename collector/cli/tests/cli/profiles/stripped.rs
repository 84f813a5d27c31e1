//! Stripped binaries, and their names on a machine that has the debug files.

use super::{OPTIMISED, Profile};
use crate::harness::{Run, Sandbox, has_program};
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};

const BUILD_ID: &str = "abcdef0123456789";

/// Records a stripped `shares` after `prepare`. Its debug file is `kept/deep/other-name`.
fn record(prepare: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .compile("shares", &[&OPTIMISED[..], &[&format!("-Wl,--build-id=0x{BUILD_ID}")]].concat());
    let script = format!(
        "mkdir -p kept/deep; objcopy --only-keep-debug shares kept/deep/other-name; strip shares; {prepare}"
    );
    sandbox.command("sh").args(["-ec", &script]).succeeds();
    sandbox.ringscope("record -e cpu-clock -F 999 -- ./shares 200").succeeds();
    sandbox
}

#[test]
fn symbols_that_are_packed_into_the_binary_are_used() {
    if has_program("xz") {
        let pack = "objcopy -g kept/deep/other-name s; xz s; objcopy --add-section .gnu_debugdata=s.xz shares";
        Profile::read(&record(pack), "").has_shares();
    }
}

#[test]
fn symfs_names_a_recording_by_build_id() {
    let sandbox = record("cp shares kept");
    assert_eq!(Profile::read(&sandbox, "").total("spin"), 0.0);
    let named = Profile::read(&sandbox, "--symfs kept");
    named.has_shares();
    assert!(named.total("step") > 0.0, "inlined functions come too");

    sandbox.ringscope("export --format rscope --symfs kept -o named.rscope").succeeds();
    assert_eq!(Profile::read(&sandbox, "named.rscope").0["tree"], named.0["tree"]);

    sandbox.compile("shares", &OPTIMISED);
    fs::rename(sandbox.path("shares"), sandbox.path("kept/deep/other-name")).unwrap();
    let of_other_build = sandbox.ringscope("report profile --symfs kept").succeeds();
    assert!(
        !of_other_build
            .says(&format!("no symbols for shares with the build id {BUILD_ID}"))
            .stdout
            .split_whitespace()
            .any(|word| word == "spin")
    );
}

/// A server on loopback that has `file` for our build, or else never answers. It tells each path.
fn serve(file: Option<Vec<u8>>) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (sender, paths)) = (format!("http://{}", listener.local_addr().unwrap()), channel());
    std::thread::spawn(move || {
        let mut unanswered = Vec::new();
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let path = head[0].split(' ').nth(1).unwrap().to_owned();
            let (status, body) = match &file {
                Some(file) if path == format!("/buildid/{BUILD_ID}/debuginfo") => (200, &file[..]),
                _ => (404, &[][..]),
            };
            sender.send(path).unwrap();
            match file {
                Some(_) => {
                    write!(
                        stream,
                        "HTTP/1.1 {status} X\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                        body.len()
                    )
                    .unwrap();
                    stream.write_all(body).unwrap();
                }
                None => unanswered.push(stream),
            }
        }
    });
    (url, paths)
}

fn report_with(sandbox: &Sandbox, url: &str, cache: &str) -> Command {
    let mut command = sandbox.ringscope("report profile --tree --json");
    command
        .env("DEBUGINFOD_URLS", url)
        .env("DEBUGINFOD_CACHE_PATH", sandbox.path(cache))
        .env("NO_PROXY", "*");
    command
}

#[test]
fn debuginfod_is_asked_once_and_not_waited_for() {
    let sandbox = record("");
    let (url, paths) = serve(Some(fs::read(sandbox.path("kept/deep/other-name")).unwrap()));
    Profile(report_with(&sandbox, &url, "cache").succeeds().json()).has_shares();
    assert_eq!(paths.try_iter().filter(|path| path.contains(BUILD_ID)).count(), 1);
    assert!(sandbox.path(&format!("cache/{BUILD_ID}/debuginfo")).exists());
    Profile(report_with(&sandbox, &url, "cache").succeeds().json()).has_shares();
    assert_eq!(paths.try_iter().count(), 0, "both the file and the misses are in the cache");

    let (url, paths) = serve(None);
    report_with(&sandbox, &url, "empty")
        .env("DEBUGINFOD_TIMEOUT", "1")
        .succeeds()
        .says("asked no more");
    assert_eq!(paths.try_iter().count(), 1);

    let (url, _paths) = serve(Some(fs::read("/bin/sh").unwrap()));
    report_with(&sandbox, &url, "empty").succeeds().says("a file of another build");
    assert!(!sandbox.path(&format!("empty/{BUILD_ID}/debuginfo")).exists());
}
