//! Gives the token to the browser that ringscope opens, without putting it on a command line.
//!
//! The browser is sent to a link that redirects to the token once, and only if the kernel says
//! that the connection is our user's. Web pages run as that user too, but do not know the link.
//! A file with the token would not do: a browser in a snap or a flatpak cannot read it.

use super::token::random_hex;
use anyhow::Result;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Router};
use procfs::net::TcpState;
use ringscope_perf::user::User;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

const REFUSAL: &str = "This link works once, for the user who started ringscope.\n\
                       Open the URL that ringscope printed.\n";

/// The two ends of the connection that a request came by.
#[derive(Clone, Copy)]
pub struct Endpoints {
    pub server: SocketAddr,
    pub client: SocketAddr,
}

/// The link's path, and its route. `token` is percent-encoded.
pub fn link(token: &str) -> Result<(String, Router)> {
    let path = format!("/open/{}", random_hex()?);
    let uid = User::behind_sudo().map_or(rustix::process::geteuid().as_raw(), |user| user.uid);
    let (page, is_used) = (format!("/#token={token}"), Arc::new(AtomicBool::new(false)));
    let respond = async move |Extension(endpoints): Extension<Endpoints>| -> Response {
        let client = tokio::task::spawn_blocking(move || client_uid(endpoints)).await;
        if client.ok().flatten() != Some(uid) || is_used.swap(true, Ordering::Relaxed) {
            return (StatusCode::FORBIDDEN, REFUSAL).into_response();
        }
        ([(header::CACHE_CONTROL, "no-store")], Redirect::to(&page)).into_response()
    };
    let router = Router::new().route(&path, axum::routing::get(respond));
    Ok((path, router))
}

/// `None` if the client is on another machine. A socket that is closing is listed as root's.
fn client_uid(endpoints: Endpoints) -> Option<u32> {
    let plain = |address: SocketAddr| (address.ip().to_canonical(), address.port());
    let mut sockets = [procfs::net::tcp, procfs::net::tcp6].into_iter().flat_map(|read| read());
    let client = sockets.find_map(|table| {
        table.into_iter().find(|socket| {
            socket.state == TcpState::Established
                && plain(socket.local_address) == plain(endpoints.client)
                && plain(socket.remote_address) == plain(endpoints.server)
        })
    });
    client.filter(|socket| socket.inode != 0).map(|socket| socket.uid)
}
