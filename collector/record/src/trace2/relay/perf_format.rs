//! Turns the lines that one Git process wrote in its perf format into its JSON events.
//!
//! A line is `TIME FILE:LINE | dDEPTH | THREAD | EVENT | rREPO | T_ABS | T_REL | CATEGORY | TEXT`.
//! It has no session id, but the file is named after the last part of one, which begins with the
//! time in UTC. The parent is the process one level up that was waiting for a child at that time.

use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

/// Local time differs from UTC by a multiple of this.
const ZONE_STEP_US: i64 = 15 * 60 * 1_000_000;
const DAY_US: i64 = 24 * 3600 * 1_000_000;
/// How much later a process's file can be made than that of one which started after it.
const MAX_LAG: SignedDuration = SignedDuration::from_secs(2);
/// An event whose quotes are still open at this size is given up.
const MAX_EVENT_BYTES: usize = 8 << 20;

/// The children that Git processes have started lately.
#[derive(Default)]
pub struct ProcessTree(Vec<Child>);

struct Child {
    parent_sid: String,
    parent_depth: u64,
    id: Value,
    pid: Option<u64>,
    start: Timestamp,
    end: Option<Timestamp>,
    is_found: bool,
}

impl ProcessTree {
    fn parent_sid(&mut self, depth: u64, pid: Option<u64>, start: Timestamp) -> Option<&str> {
        self.0.retain(|child| child.end.is_none_or(|end| start.duration_since(end) < MAX_LAG));
        let above =
            self.0.iter_mut().filter(|it| it.parent_depth + 1 == depth && it.start <= start);
        let child = above.max_by_key(|it| {
            (it.pid == pid, it.end.is_none_or(|end| start <= end), !it.is_found, it.start)
        })?;
        child.is_found = true;
        Some(&child.parent_sid)
    }
}

#[derive(Default)]
pub struct PerfLog {
    sid: String,
    time: Timestamp,
    /// The time of day on the line before.
    clock: Option<Time>,
    /// An event whose arguments go on in the next line.
    unended: String,
}

impl PerfLog {
    /// `None` unless the line ends an event. `name` is that of the file.
    pub fn read(&mut self, line: &[u8], name: &str, tree: &mut ProcessTree) -> Option<Value> {
        let line = String::from_utf8_lossy(line);
        let is_still_quoted = !self.unended.is_empty() && !line.contains('\'');
        self.unended += &line;
        if is_still_quoted && self.unended.len() < MAX_EVENT_BYTES {
            return None;
        }
        let record = std::mem::take(&mut self.unended);
        // A brief line has neither time nor place.
        let (clock, columns) = match record.split_once("| ").filter(|_| !record.starts_with('d')) {
            Some((place, columns)) => (place.split(' ').next()?.parse().ok(), columns),
            None => (None, &*record),
        };
        let columns: Vec<&str> = columns.splitn(8, " | ").collect();
        let [depth, thread, kind, repo, t_abs, t_rel, category, text] = columns[..] else {
            return None;
        };
        let (depth, kind, category) =
            (depth.strip_prefix('d')?.parse().ok()?, kind.trim(), category.trim());
        let text = text.strip_suffix('\n').unwrap_or(text);
        let unindented = text.trim_start_matches("..");
        let Some(mut event) = fields(kind, category, unindented) else {
            self.unended = if record.len() < MAX_EVENT_BYTES { record } else { String::new() };
            return None;
        };
        let (t_abs, t_rel) = (t_abs.trim().parse::<f64>().ok(), t_rel.trim().parse::<f64>().ok());
        self.advance(name, depth, clock, t_abs, tree);
        let is_nested = matches!(kind, "region_enter" | "region_leave" | "data" | "data_json");
        let common = json!({
            "event": kind,
            "sid": self.sid,
            "thread": thread.trim(),
            "time": format!("{:.6}", self.time),
            "repo": repo.trim().strip_prefix('r').and_then(|id| id.parse::<u64>().ok()),
            "t_abs": t_abs,
            "t_rel": t_rel,
            "nesting": is_nested.then_some((text.len() - unindented.len()) / 2 + 1),
            "category": (!category.is_empty() && kind != "def_param").then_some(category),
        });
        let all = event.as_object_mut()?;
        all.extend(common.as_object()?.clone());
        all.retain(|_, value| !value.is_null());
        self.follow_children(&event, depth, tree);
        Some(event)
    }

    /// The process has ended, perhaps without a word about its children.
    pub fn close(&self, tree: &mut ProcessTree) {
        for child in tree.0.iter_mut().filter(|child| child.parent_sid == self.sid) {
            child.end.get_or_insert(self.time);
        }
    }

    fn advance(
        &mut self,
        name: &str,
        depth: u64,
        clock: Option<Time>,
        t_abs: Option<f64>,
        tree: &mut ProcessTree,
    ) {
        let start = || {
            let start = DateTime::strptime("%Y%m%dT%H%M%S%.f", name.split('Z').next()?).ok()?;
            TimeZone::UTC.to_timestamp(start).ok()
        };
        if self.sid.is_empty() {
            self.time = start().unwrap_or_else(Timestamp::now);
            let pid = name.rsplit_once("-P").and_then(|(_, pid)| u64::from_str_radix(pid, 16).ok());
            let parent = tree.parent_sid(depth, pid, self.time);
            self.sid = parent.map_or_else(|| name.to_owned(), |parent| format!("{parent}/{name}"));
        }
        let (before, period_us) = match self.clock {
            Some(before) => (before, DAY_US),
            None => (TimeZone::UTC.to_datetime(self.time).time(), ZONE_STEP_US),
        };
        let time = match clock {
            Some(clock) => {
                let step_us = clock.duration_since(before).as_micros() as i64 + period_us / 2;
                let step =
                    SignedDuration::from_micros(step_us.rem_euclid(period_us) - period_us / 2);
                self.time.checked_add(step).ok()
            }
            None => t_abs
                .and_then(|seconds| SignedDuration::try_from_secs_f64(seconds).ok())
                .and_then(|elapsed| start()?.checked_add(elapsed).ok()),
        };
        (self.time, self.clock) = (time.unwrap_or(self.time), clock);
    }

    fn follow_children(&self, event: &Value, parent_depth: u64, tree: &mut ProcessTree) {
        let id = event["child_id"].clone();
        if event["event"] == "child_start" {
            let (parent_sid, start) = (self.sid.clone(), self.time);
            let (pid, end, is_found) = (None, None, false);
            tree.0.push(Child { parent_sid, parent_depth, id, pid, start, end, is_found });
        } else if event["event"] == "child_exit"
            && let Some(child) =
                tree.0.iter_mut().rfind(|it| it.id == id && it.parent_sid == self.sid)
        {
            (child.pid, child.end) = (event["pid"].as_u64(), Some(self.time));
        }
    }
}

/// What `text` says in an event of this kind; `None` if its arguments have no end yet.
fn fields(kind: &str, category: &str, text: &str) -> Option<Value> {
    let (head, list) = text.split_once("argv:").unwrap_or((text, ""));
    let argv = || words(list);
    let after =
        |key: &str| head.split(' ').find_map(|word| word.strip_prefix(key)?.strip_prefix(':'));
    let number = |key| after(key).and_then(|text| serde_json::from_str::<Value>(text).ok());
    let child_id = || head.strip_prefix("[ch")?.split(']').next()?.parse::<u64>().ok();
    let (key, value) = text.split_once(':').unwrap_or((text, ""));
    Some(match kind {
        "version" => json!({ "exe": text }),
        "start" => json!({ "argv": shlex::split(text)? }),
        "exit" | "atexit" => json!({ "code": number("code") }),
        "signal" => json!({ "signo": number("signo") }),
        "cmd_path" => json!({ "path": text }),
        "cmd_ancestry" => json!({ "ancestry": words(value)? }),
        "cmd_name" | "cmd_mode" => {
            let (name, hierarchy) = text.split_once(" (").unzip();
            let hierarchy = hierarchy.map(|it| it.trim_end_matches(')'));
            json!({ "name": name.unwrap_or(text), "hierarchy": hierarchy })
        }
        "alias" => json!({ "alias": after("alias"), "argv": argv()? }),
        "child_start" => json!({
            "child_id": child_id(), "child_class": after("class"), "hook_name": after("hook"),
            "argv": argv()?,
        }),
        "child_exit" | "child_ready" => json!({
            "child_id": child_id(), "pid": number("pid"), "code": number("code"),
            "ready": after("ready"),
        }),
        "exec" => json!({ "exec_id": number("id"), "argv": argv()? }),
        "exec_result" => json!({ "exec_id": number("id"), "code": number("code") }),
        "def_param" => {
            json!({ "scope": category.strip_prefix("scope:"), "param": key, "value": value })
        }
        "def_repo" => json!({ "worktree": shlex::split(value)?.concat() }),
        "region_enter" | "region_leave" => {
            let (label, message) = split_label(text);
            json!({ "label": label, "msg": message })
        }
        "data" => json!({ "key": key, "value": value }),
        "data_json" => json!({ "key": key, "value": serde_json::from_str::<Value>(value).ok() }),
        "counter" | "th_counter" => json!({ "name": after("name"), "count": number("value") }),
        "timer" | "th_timer" => json!({
            "name": after("name"), "intervals": number("intervals"), "t_total": number("total"),
            "t_min": number("min"), "t_max": number("max"),
        }),
        _ => json!({ "msg": (!text.is_empty()).then_some(text) }),
    })
}

/// The words of `[a 'b c']`.
fn words(list: &str) -> Option<Vec<String>> {
    let inside = list.strip_prefix('[').map_or(list, |it| it.strip_suffix(']').unwrap_or(it));
    shlex::split(inside)
}

/// A label can have spaces, so the message is taken to begin with a path, a key or a number.
fn split_label(text: &str) -> (Option<&str>, Option<&str>) {
    let Some(text) = text.strip_prefix("label:") else { return (None, Some(text.trim())) };
    let begins_message = |(at, _): &(usize, &str)| {
        let word = text[at + 1..].split(' ').next().unwrap_or_default();
        word.contains(['/', '.', ':']) || word.starts_with(|first: char| first.is_ascii_digit())
    };
    match text.match_indices(' ').find(begins_message) {
        Some((at, _)) => (Some(&text[..at]), Some(&text[at + 1..])),
        None => (Some(text.trim_end()), None),
    }
}
