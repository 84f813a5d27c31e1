//! The viewer in a headless Chromium, driven through the few WebDriver calls that tasks need.

use crate::process::{Run, command};
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

const LOAD_TIMEOUT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub struct Browser {
    port: u16,
    /// The path of the WebDriver session.
    session: String,
    _driver: Background,
}

/// A program that is ended when this is dropped.
pub struct Background(Child);

/// Starts `ringscope view` on `files`, and returns it with its URL.
pub fn serve(ringscope: &Path, files: &[&Path]) -> Result<(Background, String)> {
    let mut view = command(ringscope, "view --no-open --listen 127.0.0.1:0");
    let mut server = Background::start(view.args(files).stderr(Stdio::piped()))?;
    let stderr = server.0.stderr.take().context("stderr is piped")?;
    Ok((server, format!("http://{}", word_after(stderr, "http://")?)))
}

impl Browser {
    pub fn start() -> Result<Self> {
        let mut chromedriver = command("chromedriver", "--port=0");
        let mut driver =
            Background::start(chromedriver.stdout(Stdio::piped()).stderr(Stdio::null()))?;
        let stdout = driver.0.stdout.take().context("stdout is piped")?;
        let port =
            word_after(stdout, "started successfully on port ")?.trim_end_matches('.').parse()?;
        let mut browser = Self { port, session: "/session".to_owned(), _driver: driver };
        let arguments = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"];
        let wanted =
            json!({"goog:chromeOptions": {"args": arguments}, "timeouts": {"implicit": 60_000}});
        let session =
            browser.call("POST", "", &json!({"capabilities": {"alwaysMatch": wanted}}))?;
        browser.session += &format!("/{}", session["sessionId"].as_str().context("no session")?);
        Ok(browser)
    }

    pub fn open(&self, url: &str) -> Result<()> {
        // A URL that differs only in its fragment would not load the page again.
        self.call("POST", "/url", &json!({"url": "about:blank"}))?;
        self.call("POST", "/url", &json!({"url": url})).map(drop)
    }

    pub fn upload(&self, files: &[PathBuf]) -> Result<()> {
        let input = self.call(
            "POST",
            "/element",
            &json!({"using": "css selector", "value": "input[type=file]"}),
        )?;
        let id = input.as_object().and_then(|input| input.values().next()?.as_str());
        let paths: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
        let path = format!("/element/{}/value", id.context("the page has no file input")?);
        self.call("POST", &path, &json!({"text": paths.join("\n")})).map(drop)
    }

    /// Waits until the page has drawn all of its input, and returns the number of events.
    pub fn wait_until_ready(&self) -> Result<u64> {
        let start = Instant::now();
        loop {
            let body = self.script("return { ...document.body.dataset }")?;
            match body["state"].as_str() {
                Some("ready") => return Ok(body["events"].as_str().unwrap_or_default().parse()?),
                Some("error") => {
                    bail!("the page says {}", self.script("return document.body.innerText")?)
                }
                _ => ensure!(start.elapsed() < LOAD_TIMEOUT, "the page stays at {body}"),
            }
            thread::sleep(POLL_INTERVAL);
        }
    }

    fn script(&self, body: &str) -> Result<Value> {
        self.call("POST", "/execute/sync", &json!({"script": body, "args": []}))
    }

    fn call(&self, method: &str, path: &str, body: &Value) -> Result<Value> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port))?;
        stream.set_read_timeout(Some(LOAD_TIMEOUT))?;
        let (session, body) = (&self.session, body.to_string());
        let head = format!(
            "{method} {session}{path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {}",
            body.len()
        );
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
        let mut reader = BufReader::new(stream);
        reader.by_ref().lines().map_while(Result::ok).find(String::is_empty);
        let answer = serde_json::Deserializer::from_reader(reader).into_iter::<Value>().next();
        let value = answer.context("chromedriver did not answer")??["value"].take();
        ensure!(value["error"].is_null(), "chromedriver says {}", value["message"]);
        Ok(value)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = self.call("DELETE", "", &json!({}));
    }
}

impl Background {
    fn start(command: &mut Command) -> Result<Self> {
        command.spawn().map(Self).with_context(|| format!("cannot run `{}`", command.line()))
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Reads a program's output up to the word after `marker`, and discards the rest as it comes.
fn word_after(output: impl Read + Send + 'static, marker: &str) -> Result<String> {
    let (mut reader, mut text) = (BufReader::new(output), String::new());
    while !text.contains(marker) {
        ensure!(reader.read_line(&mut text)? > 0, "it ended after saying: {text}");
    }
    thread::spawn(move || io::copy(&mut reader, &mut io::sink()));
    let after = text.split(marker).nth(1).and_then(|rest| rest.split_whitespace().next());
    Ok(after.unwrap_or_default().to_owned())
}
