//! The viewer's static files, which `build.rs` puts into the binary. They need no token.

use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};

pub static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/viewer_files.rs"));

/// The page loads nothing from other hosts, yet may connect to a collector anywhere.
const CONTENT_SECURITY_POLICY: &str = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; \
    worker-src blob:; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; connect-src 'self' ws: wss:; \
    object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub fn service() -> MethodRouter {
    get(async |uri: Uri| respond(uri.path()))
}

fn respond(path: &str) -> Response {
    let wanted = match path.trim_start_matches('/') {
        "" => "index.html",
        name => name,
    };
    let Some(&(name, contents)) = FILES.iter().find(|(name, _)| *name == wanted) else {
        return (StatusCode::NOT_FOUND, "not found\n").into_response();
    };
    let content_type = mime_guess::from_path(name).first_or_octet_stream();
    let headers = [
        (header::CONTENT_TYPE, content_type.as_ref()),
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        // Another version of ringscope may have this port tomorrow.
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, contents).into_response()
}
