//! Turns event names, as `perf record -e` takes them, into schemas.

use glob::Pattern;
use perf_event_open_sys::bindings as sys;

use crate::dynamic_event::DynamicEvent;
use crate::error::Error;
use crate::event::Scope;
use crate::pmu::Pmu;
use crate::schema::Schema;
use crate::text::{nearest, parse_number};
use crate::{generic, tracefs};

impl Schema {
    /// The one event of this name; [`parse_events`] lists the forms.
    pub fn from_name(name: &str) -> Result<Self, Error> {
        match <[Self; 1]>::try_from(parse_events(name)?.concat()) {
            Ok([schema]) => Ok(schema),
            Err(all) => Err(Error::invalid(name, format!("it names {} events", all.len()))),
        }
    }
}

/// Reads a comma-separated list of events. Each inner list is a group, whose first event leads;
/// most have one member. A hybrid processor gets an event, or a group, for each kind of core.
///
/// | Form | Example |
/// |---|---|
/// | Tracepoint, or a glob of them | `sched:sched_switch`, `sched/sched_switch`, `irq:*` |
/// | Software, hardware or cache event | `cpu-clock`, `cycles:u`, `LLC-load-misses`, `r1a8` |
/// | Event with terms | `cpu/event=0x3c,umask=1/`, `page-faults/period=100/` |
/// | kprobe or uprobe | `kprobe:vfs_read`, `uretprobe:/bin/bash:readline` |
/// | Group | `{cycles,instructions}` |
pub fn parse_events(list: &str) -> Result<Vec<Vec<Schema>>, Error> {
    parse_for_cores(list, Pmu::hybrid_cores())
}

/// `cores` has a unit for each kind of core, if there are several kinds.
fn parse_for_cores(list: &str, cores: &[Pmu]) -> Result<Vec<Vec<Schema>>, Error> {
    let mut groups = Vec::new();
    for item in split_list(list)? {
        let Some(group) = item.strip_prefix('{') else {
            groups.extend(parse_one(item, cores)?.into_iter().map(|schema| vec![schema]));
            continue;
        };
        let (members, modifiers) = group.rsplit_once('}').unwrap_or_default();
        let mut schemas = Vec::new();
        for member in split_list(members)? {
            schemas.extend(parse_one(member, cores)?);
        }
        for schema in &mut schemas {
            apply_modifiers(schema, item, modifiers.trim_start_matches(':'))?;
        }
        groups.extend(split_by_core(schemas, cores));
    }
    Ok(groups)
}

/// The kernel refuses a group with events of two kinds of core. A member of neither kind joins
/// each group, and counts there on that kind alone.
fn split_by_core(members: Vec<Schema>, cores: &[Pmu]) -> Vec<Vec<Schema>> {
    let mut kinds: Vec<_> = cores.iter().map(Pmu::cpus).collect();
    kinds.retain(|kind| members.iter().any(|member| member.cpus() == kind.as_ref()));
    if kinds.len() < 2 {
        return vec![members];
    }
    let group_on = |kind: &Option<_>| {
        let joins = |it: &&Schema| it.cpus().is_none() || it.cpus() == kind.as_ref();
        members.iter().filter(joins).map(|member| member.clone().on_cpus(kind.clone())).collect()
    };
    let is_of_other_unit =
        |it: &&Schema| it.cpus().is_some() && !kinds.contains(&it.cpus().cloned());
    let others = members.iter().filter(is_of_other_unit).map(|member| vec![member.clone()]);
    kinds.iter().map(group_on).chain(others).collect()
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
        let schemas = parse_one(&format!("{name}:u"), Pmu::hybrid_cores()).unwrap_or_default();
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
    let is_terms =
        !unit.contains(',') && !DynamicEvent::is_named_by(text) && is_modifiers(modifiers);
    is_terms.then_some((unit, terms, modifiers))
}

fn is_modifiers(text: &str) -> bool {
    text.chars().all(|letter| "ukp".contains(letter))
}

fn parse_one(text: &str, cores: &[Pmu]) -> Result<Vec<Schema>, Error> {
    if DynamicEvent::is_named_by(text) {
        return Ok(vec![Schema::from_dynamic_event(text, DynamicEvent::define(text)?)?]);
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
        None => look_up(name, text, cores)?,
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
fn look_up(name: &str, text: &str, cores: &[Pmu]) -> Result<Vec<Schema>, Error> {
    if let Some(event) = generic::find(name) {
        if cores.is_empty() || event.pmu_type == sys::PERF_TYPE_SOFTWARE {
            return Ok(vec![Schema::new(text, event.pmu_type, event.config)]);
        }
        let on_core = |pmu: &Pmu| {
            let config = event.config | u64::from(pmu.pmu_type) << 32;
            Schema::new(text, event.pmu_type, config).on_cpus(pmu.cpus())
        };
        return Ok(cores.iter().map(on_core).collect());
    }
    if let Some(config) = name.strip_prefix('r').and_then(|hex| u64::from_str_radix(hex, 16).ok()) {
        let on_core = |pmu: &Pmu| Schema::new(text, pmu.pmu_type, config).on_cpus(pmu.cpus());
        return Ok(match cores {
            [] => vec![Schema::new(text, sys::PERF_TYPE_RAW, config)],
            _ => cores.iter().map(on_core).collect(),
        });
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
    fn each_kind_of_core_gets_a_group_of_its_own() {
        let sysfs = tempfile::tempdir().unwrap();
        let cores =
            [("cpu_core", "4", "0-3"), ("cpu_atom", "10", "4-7")].map(|(name, id, cpus)| {
                let dir = sysfs.path().join(name);
                std::fs::create_dir(&dir).unwrap();
                std::fs::write(dir.join("type"), id).unwrap();
                std::fs::write(dir.join("cpus"), cpus).unwrap();
                Pmu::at(dir).unwrap()
            });
        let groups = |list| {
            let describe = |it: &Schema| {
                let cpus = it.cpus().map_or("all".to_owned(), ToString::to_string);
                format!("{}:{:x} on {cpus}", it.attr().type_, it.attr().config)
            };
            let group =
                |members: &Vec<_>| members.iter().map(describe).collect::<Vec<_>>().join(", ");
            parse_for_cores(list, &cores).unwrap().iter().map(group).collect::<Vec<_>>()
        };
        let expected = [
            "0:400000000 on 0-3, 0:400000001 on 0-3, 1:2 on 0-3",
            "0:a00000000 on 4-7, 0:a00000001 on 4-7, 1:2 on 4-7",
        ];
        assert_eq!(groups("{cycles,instructions,faults}"), expected);
        assert_eq!(groups("r1a8"), ["4:1a8 on 0-3", "10:1a8 on 4-7"]);
        assert_eq!(groups("{faults,cs}"), ["1:2 on all, 1:3 on all"]);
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
