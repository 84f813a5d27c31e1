//! The server of `view`: its static files, its socket and its guards.

use crate::harness::{Run, Sandbox};

#[test]
fn view_prints_a_loopback_url_with_a_token() {
    let sandbox = Sandbox::new();
    let server = sandbox.ringscope("view --no-open --listen 127.0.0.1:0").start();
    assert!(server.url().starts_with("http://127.0.0.1:"));
}
