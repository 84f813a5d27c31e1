//! The uprobe events of the sites, and what their records say.

use std::collections::BTreeMap;

use ringscope_perf::{CpuSet, Schema, Scope, sys};
use ringscope_protocol::perf::{EventDecoder, Record};
use ringscope_protocol::spans::SpanField;
use ringscope_protocol::tracepoint::Field;
use ringscope_stacks::probes::{ProbeFile, UsdtArgument};

use super::sites::{Role, Site, Sites};
use crate::error::Error;
use crate::span_writer::text_field;

/// A longer text is cut here, once it is scrubbed.
const MAX_TEXT_BYTES: usize = 2048;

/// One hit of a probe.
pub struct Hit {
    pub time_ns: u64,
    pub pid: u32,
    pub tid: u32,
    pub site: u32,
    /// 0 outside Go.
    pub goroutine: u64,
    /// Lower in a callee than in its caller. In Go, whose stacks move, it counts from the stack's top.
    pub stack: i64,
    /// What lies on top of the stack, where a return probe may replace that; else 0.
    pub return_address: u64,
    pub fields: Vec<SpanField>,
}

/// Sites whose records have the same fields share an event, since each is opened on every thread.
pub fn define(sites: &Sites) -> Result<Vec<Schema>, Error> {
    let mut events = BTreeMap::<_, Vec<_>>::new();
    for (site, index) in sites.sites.iter().zip(0..) {
        let file = &sites.files[site.file];
        let fields = fields(site, index, file);
        let semaphore = match site.role {
            Role::Usdt { semaphore: Some(offset), .. } => format!("({offset:#x})"),
            _ => String::new(),
        };
        let fetches: String =
            fields.iter().map(|(name, fetch)| format!(" {name}={fetch}")).collect();
        let names: Vec<_> = fields.into_iter().map(|(name, _)| name).collect();
        let probes = events.entry((matches!(site.role, Role::Return), names)).or_default();
        probes.push((&file.file, format!("{:#x}{semaphore}{fetches}", site.offset)));
    }
    let define = |((is_return, _), probes): ((bool, _), Vec<_>)| {
        Ok(Schema::from_uprobes("--span", is_return, &probes)?)
    };
    events.into_iter().map(define).collect()
}

/// At a switch between two tasks that have inherited the same events, the kernel may just swap their
/// events. When one of them exits, it then takes the breakpoints out of the other. An event that reads
/// its count into each sample is never swapped. Returns false before Linux 6.12, which has no such event.
pub fn bind_to_tasks(schemas: &mut [Schema]) -> bool {
    let read =
        |schema: &mut Schema| schema.attr_mut().sample_type |= u64::from(sys::PERF_SAMPLE_READ);
    let mut trial = Schema::dummy("trial");
    read(&mut trial);
    let cpu = CpuSet::online().ok().and_then(|online| online.iter().next());
    let works = trial.open(Scope::Task { tid: std::process::id(), inherit: true }, cpu).is_ok();
    schemas.iter_mut().filter(|_| works).for_each(read);
    works
}

/// Each name, and how the kernel fetches it.
fn fields(site: &Site, index: u32, file: &ProbeFile) -> Vec<(String, String)> {
    let mut fields = vec![
        ("site".to_owned(), format!("\\{index}:u32")),
        ("stack".to_owned(), "%sp:u64".to_owned()),
    ];
    if site.is_go {
        let goroutine = if file.is_x86 { "%r14" } else { "%x28" };
        fields.push(("goroutine".to_owned(), format!("{goroutine}:u64")));
        fields.push(("top".to_owned(), format!("+8({goroutine}):u64")));
    }
    if site.reads_return_address {
        fields.push(("caller".to_owned(), "+0(%sp):u64".to_owned()));
    }
    for (number, argument) in wanted_arguments(&site.role) {
        fields.push((format!("number{number}"), format!("{}:u64", argument.fetch)));
        if argument.may_be_pointer() {
            fields.push((format!("text{number}"), format!("+0({}):string", argument.fetch)));
        }
    }
    fields
}

/// An end mostly repeats the pointers of its beginning, so it adds only its numbers.
fn wanted_arguments(role: &Role) -> impl Iterator<Item = (usize, &UsdtArgument)> {
    let (arguments, begins) = match role {
        Role::Usdt { arguments, begins, .. } => (&arguments[..], *begins),
        _ => (&[][..], false),
    };
    let known =
        arguments.iter().enumerate().filter_map(|(number, it)| Some((number, it.as_ref()?)));
    known.filter(move |(_, argument)| begins || !argument.may_be_pointer())
}

pub struct HitDecoder {
    /// All events have the same attributes.
    decoder: EventDecoder,
    /// Each event's id, and its fields in the order of [`fields`].
    formats: Vec<(u64, Vec<Field>)>,
}

impl HitDecoder {
    pub fn new(schemas: &[Schema]) -> Result<Self, Error> {
        let decoder = |schema: &Schema| {
            EventDecoder::new(&schema.describe())
                .map_err(|e| Error::refused(format!("cannot read the uprobes' format: {e}")))
        };
        let mut decoders = schemas.iter().map(decoder).collect::<Result<Vec<_>, _>>()?;
        let formats = decoders.iter().filter_map(|it| it.format.as_ref()).map(|format| {
            (
                format.id(),
                format.fields().filter(|it| !it.name().starts_with("__probe")).cloned().collect(),
            )
        });
        Ok(Self { formats: formats.collect(), decoder: decoders.swap_remove(0) })
    }

    pub fn decode(&self, record: Record<'_>, sites: &[Site]) -> Option<Hit> {
        let sample = self.decoder.sample(record)?;
        let (raw, origin) = (sample.raw, sample.origin);
        let id = u64::from(u16::from_ne_bytes(*raw.first_chunk()?));
        let mut fields = self.formats.iter().find(|(it, _)| *it == id)?.1.iter();
        let mut number = || fields.next()?.number(raw);
        let (index, stack) = (number()? as u32, number()?);
        let site = sites.get(index as usize)?;
        let (goroutine, top) = if site.is_go { (number()? as u64, number()?) } else { (0, 0) };
        let return_address = if site.reads_return_address { number()? as u64 } else { 0 };
        let prefix =
            if matches!(site.role, Role::Usdt { begins: false, .. }) { "end_" } else { "" };
        let mut arguments = Vec::new();
        for (place, argument) in wanted_arguments(&site.role) {
            let (name, number) =
                (format!("{prefix}arg{place}"), argument.value(fields.next()?.number(raw)?));
            let text = if argument.may_be_pointer() {
                fields.next()?.text(raw).and_then(readable)
            } else {
                None
            };
            arguments.push(match text {
                Some(text) => text_field(&name, &text),
                None => ringscope_protocol::table!(SpanField { name, number }),
            });
        }
        let (time_ns, pid, tid) = (origin.time_ns?, origin.pid?, origin.tid?);
        Some(Hit {
            time_ns,
            pid,
            tid,
            site: index,
            goroutine,
            stack: stack.wrapping_sub(top),
            return_address,
            fields: arguments,
        })
    }
}

/// What a pointer leads to, if that is text. The kernel may have cut it within a character.
fn readable(bytes: &[u8]) -> Option<String> {
    let text = bytes.utf8_chunks().next()?.valid();
    let is_whole = text.len() == bytes.len() || text.len() > MAX_TEXT_BYTES;
    if !is_whole || text.contains(|it: char| it.is_control() && !it.is_whitespace()) {
        return None;
    }
    let mut text = text.to_owned();
    if text.len() > MAX_TEXT_BYTES {
        crate::scrub::text(&mut text);
        text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
        text.push('…');
    }
    Some(text)
}
