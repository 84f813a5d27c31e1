//! One run of the fuzzer, which goes on after a panic so that one build finds many faults.

use std::path::PathBuf;
use std::sync::Mutex;
use std::{env, fs, panic};

use crate::{TARGETS, Target};

/// The place and the message of the newest panic.
static PANIC: Mutex<(String, String)> = Mutex::new((String::new(), String::new()));

pub struct Campaign {
    pub target: &'static Target,
    /// It has `corpus` and `faults` in it. Without it, a panic ends the run as usual.
    dir: Option<PathBuf>,
}

impl Campaign {
    pub fn new(name: &str) -> Self {
        let target = TARGETS.iter().find(|target| target.name == name).expect("no such target");
        Self { target, dir: env::var_os("RINGSCOPE_FUZZ_DIR").map(PathBuf::from) }
    }

    pub fn begin(&self) {
        let Some(dir) = &self.dir else { return };
        for (name, bytes) in self.target.seeds() {
            fs::write(dir.join("corpus").join(name), bytes).unwrap();
        }
        panic::set_hook(Box::new(|info| {
            let place = info.location().map_or_else(String::new, |place| {
                let file = place.file().rsplit("src/").next().unwrap_or_default();
                format!("{}-{}", file.replace('/', "-"), place.line())
            });
            *PANIC.lock().unwrap() = (place, info.to_string());
        }));
    }

    /// Keeps the shortest input for each line of code that panics.
    pub fn run(&self, bytes: &[u8]) -> bool {
        let Some(dir) = &self.dir else { return (self.target.run)(bytes) };
        panic::catch_unwind(|| (self.target.run)(bytes)).unwrap_or_else(|_| {
            let (place, message) = &*PANIC.lock().unwrap();
            let path = dir.join("faults").join(place);
            let known_bytes = path.metadata().map(|known| known.len()).ok();
            if known_bytes.is_none() {
                eprintln!("{message}");
            }
            if known_bytes.is_none_or(|known| known > bytes.len() as u64) {
                fs::write(path, bytes).unwrap();
            }
            false
        })
    }
}
