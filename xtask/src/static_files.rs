//! A plain web server for a folder, such as Perfetto UI's. The browser tests use it too.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};

/// Serves the files of `dir` on loopback until the process ends, and returns the port.
pub fn serve(dir: PathBuf) -> io::Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let port = listener.local_addr()?.port();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let dir = dir.clone();
            std::thread::spawn(move || respond(stream, &dir));
        }
    });
    Ok(port)
}

fn respond(mut stream: TcpStream, dir: &Path) -> Option<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let path = request.first()?.split([' ', '?']).nth(1).filter(|path| !path.contains(".."))?;
    let path = dir.join(
        Some(path.trim_start_matches('/')).filter(|it| !it.is_empty()).unwrap_or("index.html"),
    );
    let content_type = match path.extension().and_then(|extension| extension.to_str()) {
        Some("html") => "text/html",
        Some("js") => "text/javascript",
        Some("css") => "text/css",
        Some("wasm") => "application/wasm",
        _ => "application/octet-stream",
    };
    let (status, body) =
        fs::read(path).map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
    // The policy keeps the page from looking for other servers, on this machine or elsewhere.
    let head = format!(
        "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Type: {content_type}\r\nContent-Length: {}\r\n\
         Content-Security-Policy: default-src 'self' blob: data: 'unsafe-inline' 'unsafe-eval'\r\n\r\n",
        body.len()
    );
    stream.write_all(&[head.as_bytes(), &body].concat()).ok()
}
