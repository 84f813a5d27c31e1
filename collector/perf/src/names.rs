//! Turns event names, as `perf record -e` takes them, into schemas.

use glob::Pattern;

use crate::pmu::Pmu;
use crate::probe::Probe;
use crate::{Error, Schema, Scope, generic, parse_number, sys, tracefs};

/// Reads a comma-separated list of events. Each inner list is a group, whose first event leads;
/// most have one member.
///
/// | Form | Example |
/// |---|---|
/// | Tracepoint, or a glob of them | `sched:sched_switch`, `sched/sched_switch`, `irq:*` |
/// | Software, hardware or cache event | `cpu-clock`, `cycles:u`, `LLC-load-misses`, `r1a8` |
/// | Event with terms | `cpu/event=0x3c,umask=1/`, `page-faults/period=100/` |
/// | Probe | `kprobe:vfs_read`, `uretprobe:/bin/bash:readline` |
/// | Group | `{cycles,instructions}` |
pub fn parse_events(list: &str) -> Result<Vec<Vec<Schema>>, Error> {
    let mut groups = Vec::new();
    for item in split_list(list)? {
        let Some(group) = item.strip_prefix('{') else {
            groups.extend(parse_one(item)?.into_iter().map(|schema| vec![schema]));
            continue;
        };
        let (members, modifiers) = group.rsplit_once('}').unwrap_or_default();
        let mut schemas = Vec::new();
        for member in split_list(members)? {
            schemas.extend(parse_one(member)?);
        }
        for schema in &mut schemas {
            apply_modifiers(schema, item, modifiers.trim_start_matches(':'))?;
        }
        groups.push(schemas);
    }
    Ok(groups)
}

/// The families of events that [`list_events`] can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind {
    /// Counted by the kernel, such as `page-faults`.
    Software,
    /// Counted by the processor under a portable name, such as `cycles`.
    Hardware,
    /// Named by a unit in sysfs, such as `msr/tsc/`.
    Pmu,
    /// Such as `sched:sched_switch`.
    Tracepoint,
}

/// The events of one kind that this machine has, by the names that [`parse_events`] takes.
pub fn list_events(kind: EventKind) -> Result<Vec<String>, Error> {
    let generic = |software| {
        let events = generic::all().into_iter();
        events.filter(move |e| (e.pmu_type == sys::PERF_TYPE_SOFTWARE) == software).map(|e| e.name)
    };
    let opens = |name: &String| {
        let scope = Scope::Task { tid: std::process::id(), inherit: false };
        let schemas = parse_one(&format!("{name}:u")).unwrap_or_default();
        schemas.into_iter().any(|schema| schema.counting().open(scope, None).is_ok())
    };
    let of_pmu = |pmu: Pmu| pmu.events().into_iter().map(move |e| format!("{}/{e}/", pmu.name));
    Ok(match kind {
        EventKind::Software => generic(true).collect(),
        EventKind::Hardware => generic(false).filter(opens).collect(),
        EventKind::Pmu => Pmu::all().into_iter().flat_map(of_pmu).collect(),
        EventKind::Tracepoint => tracefs::tracepoints()?,
    })
}

/// Splits at the commas that are outside groups and terms.
fn split_list(list: &str) -> Result<Vec<&str>, Error> {
    let mut items = Vec::new();
    let mut rest = list;
    loop {
        rest = rest.trim_start();
        let protected = if rest.starts_with('{') {
            rest.find('}').ok_or_else(|| Error::invalid(list, "a group lacks its closing `}`"))?
        } else {
            split_terms(rest).map_or(0, |(unit, terms, _)| unit.len() + terms.len() + 1)
        };
        let end = rest[protected..].find(',').map_or(rest.len(), |comma| protected + comma);
        match rest[..end].trim() {
            "" => return Err(Error::invalid(list, "an event's name is empty")),
            item => items.push(item),
        }
        match rest.get(end + 1..) {
            Some(more) => rest = more,
            None => return Ok(items),
        }
    }
}

/// The three parts of a leading `UNIT/TERMS/MODIFIERS`. The second slash tells it from a tracepoint.
fn split_terms(text: &str) -> Option<(&str, &str, &str)> {
    let (unit, rest) = text.split_once('/')?;
    let (terms, rest) = rest.split_once('/')?;
    let modifiers = rest.split(',').next()?.trim().trim_start_matches(':');
    let is_terms = !unit.contains(',') && !Probe::is_named_by(text) && is_modifiers(modifiers);
    is_terms.then_some((unit, terms, modifiers))
}

fn is_modifiers(text: &str) -> bool {
    text.chars().all(|letter| "ukp".contains(letter))
}

fn parse_one(text: &str) -> Result<Vec<Schema>, Error> {
    if Probe::is_named_by(text) {
        return Ok(vec![Schema::from_probe(text, Probe::define(text)?)?]);
    }
    let (name, terms, modifiers) =
        split_terms(text).unwrap_or_else(|| match text.rsplit_once(':') {
            Some((name, letters)) if is_modifiers(letters) => (name, "", letters),
            Some((name, letters)) if generic::find(name).is_some() => (name, "", letters),
            _ => (text, "", ""),
        });
    let pmu = split_terms(text).and_then(|_| Pmu::find(name));
    let mut schemas = match &pmu {
        Some(pmu) => vec![Schema::new(text, pmu.pmu_type, 0).on_cpus(pmu.cpus())],
        None => look_up(name, text)?,
    };
    for schema in &mut schemas {
        apply_modifiers(schema, text, modifiers)?;
        for term in terms.split(',').map(str::trim).filter(|term| !term.is_empty()) {
            apply_term(schema, term, pmu.as_ref())?;
        }
    }
    Ok(schemas)
}

/// The events that `name` stands for. `text` is the name with its modifiers, as the user wrote it.
fn look_up(name: &str, text: &str) -> Result<Vec<Schema>, Error> {
    if let Some(event) = generic::find(name) {
        let cores = match event.pmu_type {
            sys::PERF_TYPE_SOFTWARE => Vec::new(),
            _ => Pmu::hybrid_cores(),
        };
        if cores.is_empty() {
            return Ok(vec![Schema::new(text, event.pmu_type, event.config)]);
        }
        let on_core = |pmu: &Pmu| {
            let config = event.config | u64::from(pmu.pmu_type) << 32;
            Schema::new(text, event.pmu_type, config).on_cpus(pmu.cpus())
        };
        return Ok(cores.iter().map(on_core).collect());
    }
    if let Some(config) = name.strip_prefix('r').and_then(|hex| u64::from_str_radix(hex, 16).ok()) {
        return Ok(vec![Schema::new(text, sys::PERF_TYPE_RAW, config)]);
    }
    let name = name.replacen('/', ":", 1);
    let mut schemas = Vec::new();
    if name.contains(['*', '?', '[']) {
        let pattern = Pattern::new(&name).map_err(|error| Error::invalid(text, error.msg))?;
        for matched in tracefs::tracepoints()?.iter().filter(|event| pattern.matches(event)) {
            schemas.extend(Schema::from_tracepoint(matched)?.map(Schema::matched_by_glob));
        }
    } else {
        schemas.extend(Schema::from_tracepoint(&name)?);
    }
    if schemas.is_empty() {
        let known = [EventKind::Pmu, EventKind::Tracepoint].into_iter().flat_map(list_events);
        let known = generic::all().into_iter().map(|event| event.name).chain(known.flatten());
        return Err(Error::UnknownEvent { name: text.to_owned(), nearest: nearest(&name, known) });
    }
    Ok(schemas)
}

fn apply_modifiers(schema: &mut Schema, text: &str, modifiers: &str) -> Result<(), Error> {
    if !is_modifiers(modifiers) {
        return Err(Error::invalid(text, "the modifiers are u (user), k (kernel) and p (precise)"));
    }
    let (user, kernel) = (modifiers.contains('u'), modifiers.contains('k'));
    if user || kernel {
        schema.set_modes(user, kernel);
    }
    if modifiers.contains('p') {
        schema.attr_mut().set_precise_ip(modifiers.matches('p').count().min(3) as u64);
    }
    Ok(())
}

fn apply_term(schema: &mut Schema, term: &str, pmu: Option<&Pmu>) -> Result<(), Error> {
    let positive = |value| {
        let number = parse_number(value).filter(|&number| number > 0);
        number.ok_or_else(|| Error::invalid(term, "its value must be a number above 0"))
    };
    match (term.split_once('='), pmu) {
        (Some(("period", value)), _) => schema.set_period(positive(value)?),
        (Some(("freq", value)), _) => schema.set_frequency(positive(value)?),
        (Some(("name", value)), _) => schema.set_name(value),
        (_, Some(pmu)) => pmu.apply(term, schema.attr_mut())?,
        (_, None) => return Err(Error::invalid(term, "the terms are period=, freq= and name=")),
    }
    Ok(())
}

/// Up to three of `known` that the user may have meant by `name`, the likeliest first.
pub(crate) fn nearest(name: &str, known: impl Iterator<Item = String>) -> Vec<String> {
    fn without_system(name: &str) -> &str {
        name.split_once(':').map_or(name, |(_, event)| event)
    }
    let likeness = |other: &str| {
        let whole = strsim::normalized_damerau_levenshtein(name, other);
        let (event, other_event) = (without_system(name), without_system(other));
        let part = strsim::normalized_damerau_levenshtein(event, other_event);
        let contained = if other_event.contains(event) { 0.6 + part / 4.0 } else { 0.0 };
        whole.max(part * 0.95).max(contained)
    };
    let mut scored: Vec<_> = known.map(|other| (likeness(&other), other)).collect();
    scored.retain(|(score, _)| *score >= 0.55);
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    scored.dedup();
    scored.into_iter().take(3).map(|(_, name)| name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_inside_terms_and_groups_do_not_split() {
        let items = [
            "sched/sched_switch",
            "sched/sched_waking",
            "cpu/event=1,umask=2/u",
            "{a,b}:k",
            "uprobe:/bin/sh:main",
            "cs",
        ];
        assert_eq!(split_list(&items.join(",")).unwrap(), items);
    }

    #[test]
    fn terms_and_modifiers_reach_the_attributes() {
        let groups = parse_events("{faults/period=100,name=f/,cs}:u,cpu-clock:k").unwrap();
        let names = |group: &Vec<Schema>| group.iter().map(|s| s.name().to_owned()).collect();
        let names: Vec<Vec<_>> = groups.iter().map(names).collect();
        assert_eq!(names, [vec!["f", "cs"], vec!["cpu-clock:k"]]);
        let (faults, clock) = (groups[0][0].attr(), groups[1][0].attr());
        assert_eq!((faults.config, faults.sample_period, faults.exclude_kernel()), (2, 100, 1));
        assert_eq!((clock.freq(), clock.exclude_user(), clock.exclude_kernel()), (1, 1, 0));
    }

    #[test]
    fn bad_names_are_explained() {
        for (text, expected) in [
            ("cpu-clok", "did you mean cpu-clock"),
            ("cs,", "empty"),
            ("{cs", "closing"),
            ("{}", "empty"),
            ("cs:x", "modifiers"),
            ("cs/period=0/", "above 0"),
            ("cs/umask=1/", "the terms are"),
        ] {
            let error = parse_events(text).unwrap_err().to_string();
            assert!(error.contains(expected), "{text}: {error}");
        }
    }
}
