//! The viewer in a headless Chromium, driven through the few WebDriver calls that tasks need.

use crate::process::{Run, command, is_root};
use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

const LOAD_TIMEOUT: Duration = Duration::from_secs(120);
/// A benchmark waits in one script for the largest recording to load.
const SCRIPT_TIMEOUT: Duration = Duration::from_secs(1200);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub struct Browser {
    port: u16,
    /// The path of the WebDriver session.
    session: String,
    driver: Background,
}

/// A program that is ended when this is dropped.
pub struct Background(Child);

/// Starts `ringscope view` on `files`, and returns it with its URL.
pub fn serve(ringscope: &Path, files: &[&Path]) -> Result<(Background, String)> {
    start_server(command(ringscope, "view --no-open --listen 127.0.0.1:0").args(files))
}

/// Starts a ringscope command that serves, and returns it with its URL.
pub fn start_server(ringscope: &mut Command) -> Result<(Background, String)> {
    let mut server = Background::start(ringscope.stderr(Stdio::piped()))?;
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
        let mut browser = Self { port, session: "/session".to_owned(), driver };
        let mut arguments = vec![
            "--headless",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--window-size=1600,1000",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        arguments.extend(is_root().then_some("--no-sandbox"));
        let timeouts = json!({"implicit": 60_000, "script": SCRIPT_TIMEOUT.as_millis()});
        let wanted = json!({"goog:chromeOptions": {"args": arguments}, "timeouts": timeouts});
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
        self.upload_to("input[type=file]", files)
    }

    pub fn upload_to(&self, selector: &str, files: &[PathBuf]) -> Result<()> {
        let input =
            self.call("POST", "/element", &json!({"using": "css selector", "value": selector}))?;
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

    /// A line of `/proc/PID/status`, such as `VmHWM`, for the renderer in which it is largest. That
    /// one holds the page and its workers.
    pub fn renderer_bytes(&self, key: &str) -> Result<u64> {
        let (mut pids, mut largest_kib) = (vec![self.driver.0.id().to_string()], None);
        while let Some(pid) = pids.pop() {
            let read = |path: PathBuf| fs::read_to_string(path).unwrap_or_default();
            let dir = Path::new("/proc").join(pid);
            for task in fs::read_dir(dir.join("task")).into_iter().flatten().flatten() {
                pids.extend(read(task.path().join("children")).split_whitespace().map(Into::into));
            }
            if read(dir.join("cmdline")).contains("--type=renderer") {
                let status = read(dir.join("status"));
                let kib = status.split(key).nth(1).and_then(|rest| rest.split_whitespace().nth(1));
                largest_kib = largest_kib.max(kib.and_then(|kib| kib.parse::<u64>().ok()));
            }
        }
        Ok(largest_kib.context("Chromium has no renderer")? << 10)
    }

    /// Runs the body of a function in the page, and waits for a promise that it returns.
    pub fn script(&self, body: &str) -> Result<Value> {
        self.call("POST", "/execute/sync", &json!({"script": body, "args": []}))
    }

    fn call(&self, method: &str, path: &str, body: &Value) -> Result<Value> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port))?;
        stream.set_read_timeout(Some(SCRIPT_TIMEOUT))?;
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
    pub fn start(command: &mut Command) -> Result<Self> {
        command.spawn().map(Self).with_context(|| format!("cannot run `{}`", command.line()))
    }

    pub fn silent(command: &mut Command) -> Result<Self> {
        Self::start(command.stdout(Stdio::null()).stderr(Stdio::null()))
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    /// Lets it clean up, as Ctrl-C would.
    pub fn interrupt(mut self) -> Result<()> {
        kill_process(Pid::from_child(&self.0), Signal::INT)?;
        Ok(self.0.wait().map(drop)?)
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
