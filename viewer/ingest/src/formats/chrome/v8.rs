//! V8's CPU profile: a tree of nodes, and samples that each name one. DevTools sends it in pieces.

use ringscope_model::{CodeKind, DiagnosticKind, FrameName, Measure, Model, StackId, ThreadId};
use rustc_hash::FxHashMap;

use super::json::{Scanner, elements, members, unescape};
use crate::import::decimal;
use crate::import::file::{ImportedFile, base_name, shifted};

const EVENT: &str = "cpu";

#[derive(Default)]
pub(super) struct V8Profile {
    pub start_ns: Option<i64>,
    end_ns: Option<i64>,
    nodes: FxHashMap<i64, Node>,
    callers: FxHashMap<i64, i64>,
    /// Each with the time of its event.
    pieces: Vec<(i64, Piece)>,
}

#[derive(Default)]
struct Piece {
    nodes: Vec<i64>,
    steps_ns: Vec<i64>,
    lines: Vec<i64>,
}

#[derive(Default)]
struct Node {
    function: String,
    url: String,
    hits: u64,
    /// Lines, and how many of the node's samples are left for each.
    ticks: Vec<(i64, i64)>,
    /// Of its callers, once that is known.
    callers: Option<StackId>,
    is_being_resolved: bool,
}

impl V8Profile {
    /// Takes a whole profile, which may be cut short, or the `data` of an event at `time_ns`.
    pub fn add(&mut self, object: &[u8], time_ns: i64) {
        let mut piece = Piece::default();
        let inner = members(object).find(|(key, _)| *key == b"cpuProfile").map(|it| it.1);
        let numbers =
            |list, digits| elements(list).map(move |it| decimal::scaled(it, digits).unwrap_or(0));
        for (key, value) in open_members(object).chain(inner.into_iter().flat_map(open_members)) {
            match key {
                b"nodes" => elements(value).for_each(|node| self.add_node(node)),
                b"samples" => piece.nodes.extend(numbers(value, 0)),
                b"timeDeltas" => piece.steps_ns.extend(numbers(value, 3)),
                b"lines" => piece.lines.extend(numbers(value, 0)),
                b"startTime" => self.start_ns = decimal::scaled(value, 3),
                b"endTime" => self.end_ns = decimal::scaled(value, 3),
                _ => {}
            }
        }
        self.pieces.push((time_ns, piece));
    }

    fn add_node(&mut self, object: &[u8]) {
        let number = |object, wanted: &[u8]| {
            members(object).find(|it| it.0 == wanted).and_then(|it| decimal::scaled(it.1, 0))
        };
        let Some(id) = number(object, b"id") else { return };
        let mut node = Node::default();
        for (key, value) in members(object) {
            match key {
                b"callFrame" => {
                    let text = |wanted: &[u8]| {
                        members(value).find(|it| it.0 == wanted).map(|it| unescape(it.1))
                    };
                    node.url =
                        text(b"url").unwrap_or_default().trim_start_matches("file://").to_owned();
                    let line = number(value, b"lineNumber").unwrap_or(0).saturating_add(1);
                    let name = text(b"functionName").filter(|name| !name.is_empty());
                    node.function = name.map_or_else(|| format!("(anonymous):{line}"), Into::into);
                }
                b"children" => {
                    self.callers.extend(
                        elements(value).filter_map(|it| Some((decimal::scaled(it, 0)?, id))),
                    );
                }
                b"parent" => {
                    self.callers.extend(decimal::scaled(value, 0).map(|caller| (id, caller)))
                }
                b"hitCount" => node.hits = decimal::scaled(value, 0).unwrap_or(0).max(0) as u64,
                b"positionTicks" => {
                    node.ticks = elements(value)
                        .filter_map(|it| number(it, b"line").zip(number(it, b"ticks")))
                        .collect();
                }
                _ => {}
            }
        }
        self.nodes.insert(id, node);
    }

    /// A sample counts for the time until the next, as in DevTools. Returns how many there were.
    pub fn write(
        mut self,
        model: &mut Model,
        file: &mut ImportedFile,
        thread: ThreadId,
        offset_ns: i64,
    ) -> u64 {
        self.pieces.sort_by_key(|piece| piece.0);
        let start_ns = self.start_ns.or(self.pieces.first().map(|it| it.0)).unwrap_or(0);
        let (mut time_ns, mut samples) = (start_ns, Vec::new());
        let is_timed = self.pieces.iter().all(|(_, it)| it.steps_ns.len() >= it.nodes.len());
        for (_, piece) in std::mem::take(&mut self.pieces).into_iter().filter(|_| is_timed) {
            for (index, (&node, &step_ns)) in piece.nodes.iter().zip(&piece.steps_ns).enumerate() {
                time_ns = time_ns.saturating_add(step_ns);
                samples.push((shifted(time_ns, offset_ns), node, piece.lines.get(index).copied()));
            }
        }
        if samples.is_empty() {
            return self.write_hits(model, thread, shifted(start_ns, offset_ns));
        }
        samples.sort_by_key(|sample| sample.0);
        let (first, last) = (samples[0].0, samples[samples.len() - 1].0);
        let usual_ns = (last - first) / (samples.len() as i64 - 1).max(1);
        let end = self.end_ns.map(|it| shifted(it, offset_ns)).filter(|&end| end > last);
        let (event, mut cut_short) = (model.sampled_event(EVENT, Measure::CpuTime), 0);
        for (index, &(time, node, line)) in samples.iter().enumerate() {
            let next = samples.get(index + 1).map(|it| it.0).or(end).unwrap_or(last + usual_ns);
            cut_short += u64::from(!self.nodes.contains_key(&node));
            let stack = self.stack(model, node, line);
            model.add_sample(event, thread, time, stack, (next - time) as u64);
        }
        file.note(
            model,
            DiagnosticKind::StacksCutShort,
            cut_short,
            "samples have nodes that the profile lacks",
        );
        samples.len() as u64
    }

    /// Without the list of samples or their times, the nodes still have their counts.
    fn write_hits(mut self, model: &mut Model, thread: ThreadId, time: i64) -> u64 {
        let mut hits: Vec<(i64, u64)> = self.nodes.iter().map(|(&id, it)| (id, it.hits)).collect();
        hits.retain(|it| it.1 > 0);
        hits.sort_unstable();
        for &(node, count) in &hits {
            let (event, stack) = (
                model.sampled_event("samples", Measure::Samples),
                self.stack(model, node, Some(0)),
            );
            model.add_sample(event, thread, time, stack, count);
        }
        hits.iter().map(|it| it.1).fold(0, u64::saturating_add)
    }

    /// A file says only how many of a node's samples each line had, so those are dealt out.
    fn stack(&mut self, model: &mut Model, id: i64, line: Option<i64>) -> StackId {
        let callers = self.callers_of(model, id);
        let Some(node) = self.nodes.get_mut(&id) else { return callers };
        let line = line.or_else(|| {
            let (line, left) = node.ticks.last_mut()?;
            let (line, is_used_up) = (*line, *left <= 1);
            *left = left.saturating_sub(1);
            node.ticks.pop_if(|_| is_used_up);
            Some(line)
        });
        node.push(model, callers, line.and_then(|it| it.try_into().ok()).unwrap_or(0))
    }

    /// A node that is missing, or its own caller, cuts the stack short.
    fn callers_of(&mut self, model: &mut Model, id: i64) -> StackId {
        let (mut path, mut next) = (Vec::new(), Some(id));
        let mut stack = loop {
            let Some(at) = next else { break StackId::EMPTY };
            match self.nodes.get_mut(&at) {
                Some(&mut Node { callers: Some(callers), .. }) if at == id => return callers,
                Some(node @ &mut Node { callers: Some(callers), .. }) => {
                    break node.push(model, callers, 0);
                }
                Some(node) if !node.is_being_resolved => node.is_being_resolved = true,
                _ => break model.cut_short_stack(),
            }
            path.push(at);
            next = self.callers.get(&at).copied();
        };
        for at in path.into_iter().rev() {
            let node = self.nodes.get_mut(&at).expect("it was found on the way up");
            node.callers = Some(stack);
            if at != id {
                stack = node.push(model, stack, 0);
            }
        }
        stack
    }
}

impl Node {
    fn push(&self, model: &mut Model, callers: StackId, line: u32) -> StackId {
        if self.function == "(root)" && callers == StackId::EMPTY {
            return callers;
        }
        let module = if self.url.starts_with("node:") { &self.url } else { base_name(&self.url) };
        let kind = if self.url.is_empty() { CodeKind::User } else { CodeKind::Jit };
        let frame = model.frame(&FrameName {
            kind,
            file: &self.url,
            line,
            ..FrameName::new(&self.function, module)
        });
        model.stacks.push(callers, frame)
    }
}

/// As [`members`], but a last value that is cut short comes as far as it goes.
fn open_members(object: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let body = object.trim_ascii_start().strip_prefix(b"{").unwrap_or_default();
    let mut scanner = Scanner::new(body);
    std::iter::from_fn(move || {
        let key = scanner.key().ok()??;
        let start = scanner.peek().map(|_| scanner.at).ok()?;
        Some((
            key,
            scanner.value().unwrap_or_else(|_| {
                scanner.at = body.len();
                &body[start..]
            }),
        ))
    })
}
