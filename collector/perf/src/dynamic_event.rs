//! Defines kprobes and uprobes in tracefs, where they become ordinary tracepoints.
//!
//! The `uprobe` and `kprobe` PMUs would need no clean-up, but an inherited event of theirs makes the
//! traced program's `fork` fail, and they can fetch no arguments.

use std::fs::{File, OpenOptions};
use std::io::{ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

use object::{Object, ObjectSegment, ObjectSymbol};

use crate::error::Error;
use crate::text::{nearest, parse_number};
use crate::tracefs;

const GROUP_PREFIX: &str = "ringscope_";

static NEXT: AtomicU32 = AtomicU32::new(0);

/// A kprobe or uprobe in tracefs, which is removed on drop. Its events must be closed by then.
#[derive(Debug)]
pub(crate) struct DynamicEvent {
    control_file: &'static str,
    pub group: String,
    pub event: String,
}

impl DynamicEvent {
    pub fn is_named_by(text: &str) -> bool {
        ["kprobe:", "kretprobe:", "uprobe:", "uretprobe:"].iter().any(|kind| text.starts_with(kind))
    }

    /// Defines `KIND:PLACE [ARGUMENT...]`, with arguments in the kernel's own notation.
    pub fn define(text: &str) -> Result<Self, Error> {
        // The kernel would take what follows a line break for a second command.
        if text.contains(char::is_control) {
            return Err(Error::invalid(text, "a kprobe or uprobe is written on one line"));
        }
        let (kind, rest) = text.split_once(':').unwrap_or_default();
        let (place, arguments) = rest.split_once(' ').unwrap_or((rest, ""));
        let (control_file, place, _program) = if kind.starts_with('u') {
            let (program, offset) = locate(text, place)?;
            // Naming the open file leaves the kernel no other file to find.
            let place = format!("/proc/self/fd/{}:{offset:#x}", program.as_raw_fd());
            ("uprobe_events", place, Some(program))
        } else {
            ("kprobe_events", place.to_owned(), None)
        };
        remove_leftovers(control_file);

        let group = format!("{GROUP_PREFIX}{}", std::process::id());
        let event = format!("event_{}", NEXT.fetch_add(1, Ordering::Relaxed));
        let (letter, result) = match kind.ends_with("retprobe") {
            true if arguments.is_empty() => ('r', "retval=$retval:s64"),
            true => ('r', ""),
            false => ('p', ""),
        };
        let command = format!("{letter}:{group}/{event} {place} {arguments}{result}");
        let path = tracefs::root()?.join(control_file);
        match send(&path, &command) {
            Ok(()) => Ok(Self { control_file, group, event }),
            Err(_) if !path.exists() => {
                Err(Error::unsupported(text, format!("the kernel has no {}", path.display())))
            }
            Err(error) => Err(match error.kind() {
                ErrorKind::PermissionDenied => Error::Denied {
                    action: format!("define {text}"),
                    remedy: "run with sudo".to_owned(),
                },
                ErrorKind::NotFound => Error::invalid(text, "the kernel has no such function"),
                _ => Error::invalid(
                    text,
                    format!(
                        "the kernel refused the {kind} ({error}); tracefs's error_log says why"
                    ),
                ),
            }),
        }
    }
}

impl DynamicEvent {
    /// Defines one event of many uprobes, or with `is_return` uretprobes. Each is a file and
    /// `OFFSET[(SEMAPHORE)] [ARGUMENT...]`, and all have arguments of the same names and types.
    pub fn define_uprobes(
        name: &str,
        is_return: bool,
        probes: &[(&File, String)],
    ) -> Result<Self, Error> {
        let control_file = "uprobe_events";
        let path = tracefs::root()?.join(control_file);
        remove_leftovers(control_file);
        let group = format!("{GROUP_PREFIX}{}", std::process::id());
        let event = format!("event_{}", NEXT.fetch_add(1, Ordering::Relaxed));
        let defined = Self { control_file, group, event };
        let letter = if is_return { 'r' } else { 'p' };
        for (file, probe) in probes {
            let Self { group, event, .. } = &defined;
            let command =
                format!("{letter}:{group}/{event} /proc/self/fd/{}:{probe}", file.as_raw_fd());
            send(&path, &command).map_err(|error| match error.kind() {
                ErrorKind::PermissionDenied => Error::Denied {
                    action: format!("define the uprobes of {name}"),
                    remedy: "run with sudo".to_owned(),
                },
                _ if !path.exists() => Error::unsupported(name, "the kernel has no uprobes"),
                _ => Error::io(format!("define the uprobe {probe} for {name}"), error),
            })?;
        }
        Ok(defined)
    }
}

impl Drop for DynamicEvent {
    fn drop(&mut self) {
        remove(self.control_file, &format!("{}/{}", self.group, self.event));
    }
}

/// Removes the events of recorders that were killed. The kernel keeps any that is in use.
fn remove_leftovers(control_file: &str) {
    for line in tracefs::read(control_file).unwrap_or_default().lines() {
        let name = line.split([':', ' ']).nth(1).unwrap_or_default();
        let owner = name.strip_prefix(GROUP_PREFIX).and_then(|rest| rest.split('/').next());
        let owner = owner.and_then(|pid| pid.parse::<u32>().ok());
        if owner.is_some_and(|pid| !Path::new(&format!("/proc/{pid}")).exists()) {
            remove(control_file, name);
        }
    }
}

fn remove(control_file: &str, name: &str) {
    if let Ok(root) = tracefs::root() {
        // An event that stays is inert, and the next recorder that defines one tries again.
        let _ = send(&root.join(control_file), &format!("-:{name}"));
    }
}

fn send(control_file: &Path, command: &str) -> std::io::Result<()> {
    // Without `append`, opening the file would remove everybody's events.
    OpenOptions::new().append(true).open(control_file)?.write_all(format!("{command}\n").as_bytes())
}

/// Opens the program of `PATH:SYMBOL` or `PATH:0xOFFSET`, and finds the place's offset in its file.
fn locate(text: &str, place: &str) -> Result<(File, u64), Error> {
    let (path, symbol) = place
        .split_once(':')
        .ok_or_else(|| Error::invalid(text, "a uprobe looks like uprobe:/bin/bash:readline"))?;
    if !Path::new(path).is_file() {
        return Err(Error::invalid(text, format!("{path} is not a file")));
    }
    let program = File::open(path).map_err(|cause| Error::io(format!("open {path}"), cause))?;
    if let Some(offset) = parse_number(symbol) {
        return Ok((program, offset));
    }
    let cache = object::ReadCache::new(&program);
    let elf = object::File::parse(&cache)
        .map_err(|error| Error::invalid(text, format!("{path} is not an ELF file ({error})")))?;
    let functions = || {
        let symbols = elf.symbols().chain(elf.dynamic_symbols());
        symbols.filter(|s| s.is_definition() && s.kind() == object::SymbolKind::Text)
    };
    let Some(address) = functions().find(|s| s.name() == Ok(symbol)).map(|s| s.address()) else {
        let names = functions().filter_map(|s| Some(s.name().ok()?.to_owned()));
        let nearest = nearest(symbol, names);
        let nearest = nearest.iter().map(|name| text.replacen(place, &format!("{path}:{name}"), 1));
        return match nearest.collect::<Vec<_>>() {
            none if none.is_empty() => {
                Err(Error::invalid(text, format!("{path} has no function of that name")))
            }
            nearest => Err(Error::UnknownEvent { name: text.to_owned(), nearest }),
        };
    };
    let offset = elf.segments().find_map(|segment| {
        let (start, len) = segment.file_range();
        start.checked_add(address.checked_sub(segment.address()).filter(|&into| into < len)?)
    });
    let offset = offset.ok_or_else(|| Error::invalid(text, "no segment holds the function"))?;
    drop(elf);
    Ok((program, offset))
}
