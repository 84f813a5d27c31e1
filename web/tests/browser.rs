//! A headless Chromium, driven as a user would, with calls that wait for the page.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use fantoccini::actions::{
    InputSource, KeyAction, KeyActions, MOUSE_BUTTON_LEFT, MouseActions, PointerAction,
    TouchActions,
};
use fantoccini::elements::Element;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use tokio::runtime::{self, Runtime};

use crate::collector::profile_dir;
use crate::process::{Run, Running, wait_until};
use ringscope_harness::has_program;

/// The colour of a running thread.
pub const RUNNING: [u8; 3] = [0x2a, 0xa7, 0x83];

/// One browser at a time: several would only take turns on the CPUs, and slow other tests.
static TURN: Mutex<()> = Mutex::new(());

pub struct Browser {
    client: Client,
    runtime: Runtime,
    _driver: Running,
    _turn: MutexGuard<'static, ()>,
}

impl Browser {
    /// `None`, with a note, on a machine without Chromium.
    pub fn start() -> Option<Self> {
        Self::start_for("127.0.0.1")
    }

    /// A Chromium that can reach `address`, and no other.
    pub fn start_for(address: &str) -> Option<Self> {
        if !has_program("chromedriver") {
            return None;
        }
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let driver = Command::new("chromedriver")
            .arg("--port=0")
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .start();
        let line = driver.stdout_line("started successfully");
        let port = line.trim_end_matches('.').rsplit(' ').next().unwrap();
        let arguments = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--window-size=1024,1000",
            "--force-device-scale-factor=2",
            "--no-proxy-server",
            &format!("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {address}"),
        ];
        let capabilities = json!({"goog:chromeOptions": {"args": arguments}});
        Some(Self::connect(driver, port, capabilities, turn))
    }

    /// `None`, with a note, on a machine without Firefox. `cargo xtask test` fetches its driver.
    pub fn firefox() -> Option<Self> {
        let fetched = profile_dir().with_file_name("geckodriver").join("bin/geckodriver");
        if !(has_program("firefox-esr") && (fetched.exists() || has_program("geckodriver"))) {
            return None;
        }
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let driver = Command::new(if fetched.exists() { fetched } else { "geckodriver".into() })
            .args(["--port=0", "--binary=/usr/bin/firefox-esr"])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .start();
        let line = driver.stdout_line("Listening on");
        let options = json!({
            "args": ["--headless", "--width=1024", "--height=1000"],
            "prefs": {"network.dns.disabled": true, "network.proxy.type": 0},
        });
        let port = line.rsplit(':').next().unwrap();
        Some(Self::connect(driver, port, json!({"moz:firefoxOptions": options}), turn))
    }

    fn connect(
        driver: Running,
        port: &str,
        mut capabilities: Value,
        turn: MutexGuard<'static, ()>,
    ) -> Self {
        capabilities["timeouts"] = json!({"script": 120_000});
        // Tests make their own certificates.
        capabilities["acceptInsecureCerts"] = true.into();
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities(capabilities.as_object().unwrap().clone());
        let runtime = runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let client =
            runtime.block_on(builder.connect(&format!("http://127.0.0.1:{port}"))).unwrap();
        Self { client, runtime, _driver: driver, _turn: turn }
    }

    pub fn open(&self, url: &str) {
        self.runtime.block_on(self.client.goto(url)).unwrap();
    }

    /// Runs the body of an async function, which gets `arguments`.
    #[track_caller]
    pub fn script(&self, body: &str, arguments: &[Value]) -> Value {
        let script = format!("return (async function () {{ {body} }})(...arguments)");
        self.runtime.block_on(self.client.execute(&script, arguments.to_vec())).unwrap()
    }

    /// The text of all that `selector` finds, a line each.
    pub fn text(&self, selector: &str) -> String {
        let script = "return [...document.querySelectorAll(arguments[0])].map(found => found.textContent).join('\\n')";
        self.script(script, &[selector.into()]).as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn wait_for_text(&self, selector: &str, text: &str) {
        wait_until(&format!("{selector} says {text:?}"), || self.text(selector).contains(text));
    }

    #[track_caller]
    pub fn wait_for(&self, selector: &str) {
        let script = "return document.querySelector(arguments[0]) !== null";
        wait_until(&format!("there is {selector}"), || {
            self.script(script, &[selector.into()]) == true
        });
    }

    #[track_caller]
    pub fn wait_for_state(&self, state: &str) {
        self.wait_for(&format!("body[data-state={state}] .top-bar"));
    }

    pub fn events(&self) -> u64 {
        self.script("return Number(document.body.dataset.events)", &[]).as_u64().unwrap()
    }

    pub fn fragment(&self) -> String {
        self.script("return location.hash", &[]).as_str().unwrap().to_owned()
    }

    /// How many of the canvas's pixels have this colour.
    pub fn pixels(&self, color: [u8; 3]) -> u64 {
        let script = "
            const canvas = document.querySelector('.plot canvas');
            if (!canvas) return 0;
            const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
            return new Uint32Array(data.buffer).filter(pixel => pixel === arguments[0]).length";
        self.script(script, &[u32::from_le_bytes([color[0], color[1], color[2], u8::MAX]).into()])
            .as_u64()
            .unwrap()
    }

    pub fn upload(&self, paths: &[PathBuf]) {
        let paths: Vec<_> = paths.iter().map(|path| path.to_str().unwrap()).collect();
        self.type_into("input[type=file]", &paths.join("\n"));
    }

    #[track_caller]
    pub fn type_into(&self, selector: &str, text: &str) {
        self.runtime.block_on(self.find(selector).send_keys(text)).unwrap();
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.runtime.block_on(self.find(selector).click()).unwrap();
    }

    /// Shows only the tracks that match, which are then on screen however many CPUs there are.
    pub fn filter_tracks(&self, text: &str) {
        self.type_into("#track-filter", text);
        self.click(".corner .span");
    }

    /// Leaves the finding that a recording may have opened on.
    pub fn show_everything(&self) {
        self.press(&format!("{}f", fantoccini::key::Key::Escape));
    }

    /// The values of one key of the URL's fragment.
    pub fn address(&self, key: &str) -> Vec<String> {
        let script = "return new URLSearchParams(location.hash.slice(1)).getAll(arguments[0])";
        serde_json::from_value(self.script(script, &[key.into()])).unwrap()
    }

    pub fn has(&self, selector: &str) -> bool {
        self.script("return document.querySelector(arguments[0]) !== null", &[selector.into()])
            == true
    }

    pub fn value(&self, selector: &str) -> String {
        self.wait_for(selector);
        let value =
            self.script("return document.querySelector(arguments[0]).value", &[selector.into()]);
        value.as_str().unwrap().to_owned()
    }

    /// Clicks a button that copies, and returns the text.
    pub fn copy(&self, selector: &str) -> String {
        self.script("window.copied = null; navigator.clipboard.writeText = async text => { window.copied = text }", &[]);
        self.click(selector);
        let copied = || self.script("return window.copied", &[]);
        wait_until("it is copied", || copied().is_string());
        copied().as_str().unwrap().to_owned()
    }

    /// Chooses a format in the open Export dialog, and returns the file.
    pub fn download(&self, format: &str) -> Vec<u8> {
        let catch = "window.saved = null;
            const create = window.createUrl ??= URL.createObjectURL;
            URL.createObjectURL = blob => create(window.saved = blob);
            HTMLAnchorElement.prototype.click = () => {};";
        self.script(catch, &[]);
        self.click(&format!("dialog button[value={format}]"));
        wait_until("the file is saved", || self.script("return !!window.saved", &[]) == true);
        let read = "return Array.from(new Uint8Array(await saved.arrayBuffer()), byte => String.fromCharCode(byte + 256)).join('')";
        self.script(read, &[]).as_str().unwrap().chars().map(|code| u32::from(code) as u8).collect()
    }

    /// Gives a collector's URL to the Connect dialog, and clicks the button that `selector` finds.
    pub fn connect_to(&self, url: &str, selector: &str) {
        self.click(".top-bar > button:nth-of-type(2)");
        self.type_into("dialog .connect input", url);
        self.click(&format!("dialog {selector}"));
    }

    /// Moves two fingers, which are `from` pixels to each side of `x`, until they are `to`.
    pub fn pinch(&self, (x, y): (f64, f64), from: f64, to: f64) {
        let finger = |name: &str, side: f64| {
            let go = |px: f64| PointerAction::MoveTo { duration: None, x: x + side * px, y };
            let button = MOUSE_BUTTON_LEFT;
            let steps =
                [go(from), PointerAction::Down { button }, go(to), PointerAction::Up { button }];
            steps.into_iter().fold(TouchActions::new(name.into()), TouchActions::then)
        };
        let fingers = vec![finger("thumb", -1.0), finger("index", 1.0)];
        self.runtime.block_on(self.client.perform_actions(fingers)).unwrap();
    }

    /// Taps each of `keys`, wherever the focus is.
    pub fn press(&self, keys: &str) {
        let taps =
            keys.chars().flat_map(|value| [KeyAction::Down { value }, KeyAction::Up { value }]);
        self.runtime
            .block_on(
                self.client
                    .perform_actions(taps.fold(KeyActions::new("keys".into()), KeyActions::then)),
            )
            .unwrap();
    }

    /// Drags between two points of the window.
    pub fn drag(&self, from: (f64, f64), to: (f64, f64)) {
        let go = |(x, y)| PointerAction::MoveTo { duration: None, x, y };
        let button = MOUSE_BUTTON_LEFT;
        let steps =
            [go(from), PointerAction::Down { button }, go(to), PointerAction::Up { button }];
        let actions = steps.into_iter().fold(MouseActions::new("mouse".into()), MouseActions::then);
        self.runtime.block_on(self.client.perform_actions(actions)).unwrap();
    }

    #[track_caller]
    fn find(&self, selector: &str) -> Element {
        self.wait_for(selector);
        self.runtime.block_on(self.client.find(Locator::Css(selector))).unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let text = self
                .runtime
                .block_on(self.client.execute("return document.body.innerText", Vec::new()));
            eprintln!("the page says: {text:?}");
        }
        _ = self.runtime.block_on(self.client.clone().close());
    }
}
