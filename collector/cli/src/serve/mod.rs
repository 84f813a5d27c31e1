//! The server behind `view` and `live`: the viewer's static files, and a WebSocket with the data.
//!
//! It runs on a thread of its own and shares nothing with a recorder but files, so no viewer can
//! slow a recording. A browser never names a path: it chooses among the inputs of a [`Catalog`].

mod assets;
mod browser;
mod catalog;
mod checkpoint;
mod login;
mod socket;
mod tls;
mod token;

pub use assets::FILES as VIEWER_FILES;
pub use catalog::{Catalog, Growing};

use crate::terminal::note;
use anyhow::{Context, Result, bail};
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use login::Endpoints;
use ringscope_protocol::request::{Answer, Request};
use socket::Answerer;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;
use token::Token;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

/// Tried first, so that `ssh -L` lines and the browser's settings stay valid between runs.
const USUAL_PORT: u16 = 7464;
/// Further connections wait. A browser opens up to six while it loads the page.
const MAX_HTTP_CONNECTIONS: usize = 128;
/// How long a connection may take over a request, or idle between two.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REQUEST_BYTES: usize = 64 << 10;
/// A peer that acknowledges nothing for this long gives up its place. A viewer then resumes.
const DEAD_PEER_MS: u32 = 60_000;
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[group(id = "serving")]
#[command(next_help_heading = "Serving")]
pub struct Options {
    /// Where to listen; port 0 picks one [default: 127.0.0.1:7464, or any free port]
    #[arg(long, value_name = "ADDR:PORT", value_parser = parse_listen)]
    listen: Option<String>,

    /// Print the viewer's URL without opening a browser
    #[arg(long)]
    no_open: bool,

    /// Take the token from FILE, which is created with a random one if it is missing
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,

    /// Serve HTTPS with the certificate chain in this PEM file
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The certificate's private key, as a PEM file
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

fn parse_listen(text: &str) -> Result<String, &'static str> {
    match text.rsplit_once(':') {
        Some((host, port)) if !host.is_empty() && port.parse::<u16>().is_ok() => Ok(text.into()),
        _ => Err("expected an address and a port, such as 127.0.0.1:7464 or [::1]:0"),
    }
}

/// A server that has its port and its token, so that little is left to fail.
pub struct Server {
    listener: TcpListener,
    token: Token,
    /// Where the user finds the token, if others can read what we print.
    token_path: Option<PathBuf>,
    tls: Option<TlsAcceptor>,
    answerer: Answerer,
    open_browser: bool,
}

impl Server {
    pub fn bind(options: &Options) -> Result<Self> {
        let listener = match &options.listen {
            Some(address) => TcpListener::bind(address).with_context(|| {
                format!("cannot listen on {address} (with --listen, port 0 picks a free one)")
            })?,
            None => TcpListener::bind((Ipv4Addr::LOCALHOST, USUAL_PORT))
                .or_else(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))
                .context("cannot listen on 127.0.0.1")?,
        };
        listener.set_nonblocking(true)?;
        let token = match &options.token_file {
            Some(path) => Token::from_file(path)?,
            None => Token::random()?,
        };
        let tls_files = options.tls_cert.as_ref().zip(options.tls_key.as_ref());
        let token_path = match &options.token_file {
            _ if token::make_stderr_private() => None,
            Some(path) => Some(path.clone()),
            None => Some(token.save()?),
        };
        Ok(Self {
            listener,
            token,
            token_path,
            tls: tls_files.map(|(chain, key)| tls::acceptor(chain, key)).transpose()?,
            answerer: Arc::new(|_| bail!("this server shows files, and records nothing")),
            open_browser: !options.no_open,
        })
    }

    pub fn answering(
        self,
        answer: impl Fn(Request) -> Result<Answer> + Send + Sync + 'static,
    ) -> Self {
        Self { answerer: Arc::new(answer), ..self }
    }

    /// Serves `catalog` until the process ends, prints the URL and opens a browser on it.
    pub fn start(self, catalog: Catalog) -> Result<()> {
        let address = self.listener.local_addr()?;
        let (token, is_encrypted) = (self.token.for_url(), self.tls.is_some());
        let (login_path, login) = login::link(&token)?;
        let mut router = socket::router(self.token, catalog, self.answerer);
        if self.open_browser {
            router = router.merge(login);
        }
        let router = router.fallback_service(assets::service());

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(async { self.listener.try_into() })?;
        let serve = move || runtime.block_on(accept(listener, self.tls, router));
        thread::Builder::new().name("server".into()).spawn(serve)?;

        let (system, port) = (rustix::system::uname(), address.port());
        let host = system.nodename().to_string_lossy();
        if !address.ip().is_loopback() && !is_encrypted {
            note!(
                "warning: the token and the recording cross the network unencrypted. Give \
                 --tls-cert and --tls-key, or listen on 127.0.0.1:{port} and run \
                 `ssh -L {port}:127.0.0.1:{port} {host}`"
            );
        }
        let scheme = if is_encrypted { "https" } else { "http" };
        let origin = format!("{scheme}://{}", reachable(address));
        let see_file = |path: PathBuf| format!("(see the token file {})", path.display());
        let shown = self.token_path.map_or(token, see_file);
        note!("the viewer is at {origin}/#token={shown}");
        if address.ip().is_unspecified() {
            note!("from another machine: {scheme}://{host}:{port}/#token={shown}");
        }
        if self.open_browser {
            browser::open(&format!("{origin}{login_path}"));
        }
        Ok(())
    }
}

/// An address at which a browser on this machine finds a server that listens on `address`.
fn reachable(mut address: SocketAddr) -> SocketAddr {
    match address {
        _ if !address.ip().is_unspecified() => {}
        SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
    }
    address
}

async fn accept(listener: tokio::net::TcpListener, tls: Option<TlsAcceptor>, router: Router) {
    let permits = Arc::new(Semaphore::new(MAX_HTTP_CONNECTIONS));
    while let Ok(permit) = permits.clone().acquire_owned().await {
        let Ok((stream, client)) = listener.accept().await else {
            // Out of descriptors, most likely, until some connection ends.
            tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
            continue;
        };
        // Live data comes in small pieces, which must not wait for an acknowledgement.
        let _ = stream.set_nodelay(true);
        let _ = rustix::net::sockopt::set_tcp_user_timeout(&stream, DEAD_PEER_MS);
        let Ok(server) = stream.local_addr() else { continue };
        let endpoints = Extension(Endpoints { server, client });
        let (tls, router) = (tls.clone(), router.clone().layer(endpoints));
        tokio::spawn(async move {
            match tls {
                Some(tls) => {
                    if let Ok(Ok(stream)) = timeout(REQUEST_TIMEOUT, tls.accept(stream)).await {
                        serve_http(stream, router).await;
                    }
                }
                None => serve_http(stream, router).await,
            }
            drop(permit);
        });
    }
}

async fn serve_http(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static, router: Router) {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(REQUEST_TIMEOUT)
        .max_buf_size(MAX_REQUEST_BYTES)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router))
        .with_upgrades();
    // A connection that fails concerns its client alone.
    let _ = connection.await;
}
