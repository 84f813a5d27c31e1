//! From the names that the user gave to the places that get a probe, and what a hit there means.

use std::collections::{BTreeMap, BTreeSet};

use glob::Pattern;
use ringscope_perf::nearest;
use ringscope_stacks::probes::{
    ExitKind, ProbeFile, ProbePoints, ProbedFunction, UsdtArgument, UsdtProbe,
};

use crate::error::Error;
use crate::notice::Notifier;
use crate::span_request::{SpanCode, SpanRequest};

/// Each is a breakpoint that the kernel sets and removes by itself.
const MAX_SITES: usize = 8192;
/// The most that a USDT probe can have.
const MAX_ARGUMENTS: usize = 12;

/// A function, or a pair of probes.
pub struct Span {
    pub category: String,
    pub name: String,
    /// The code, by its first addresses, whose `ret` can end a call.
    pub ends_within: Vec<u64>,
    /// A call may end with a return probe.
    pub has_return_probe: bool,
}

/// A probed instruction. Spans are given by their index.
#[derive(Default)]
pub struct Site {
    pub file: usize,
    pub offset: u64,
    pub is_go: bool,
    pub reads_return_address: bool,
    pub role: Role,
}

#[derive(Default)]
pub struct CodeRole {
    pub enters: Option<u32>,
    /// The first address of the code that holds it.
    pub within: u64,
    pub returns: bool,
    /// It may be a tail call whose return is not seen.
    pub jumps: bool,
    pub restarts: Option<u32>,
}

pub enum Role {
    Code(CodeRole),
    /// A return probe.
    Return,
    Usdt {
        span: u32,
        begins: bool,
        semaphore: Option<u64>,
        arguments: Vec<Option<UsdtArgument>>,
    },
}

impl Default for Role {
    fn default() -> Self {
        Self::Code(CodeRole::default())
    }
}

#[derive(Default)]
pub struct Sites {
    pub files: Vec<ProbeFile>,
    pub spans: Vec<Span>,
    pub sites: Vec<Site>,
    /// By file, address, and whether it is a return probe.
    of_code: BTreeMap<(usize, u64, bool), usize>,
    pairs: BTreeSet<(usize, String, String, String)>,
}

impl Sites {
    /// `files` are those that the request names.
    pub fn add(
        &mut self,
        request: &SpanRequest,
        files: Vec<ProbeFile>,
        notifier: &Notifier,
    ) -> Result<(), Error> {
        let shown = request.file.display().to_string();
        let mut outcomes = Vec::new();
        for file in files {
            let file = self.index_of(file);
            outcomes.push(match &request.code {
                SpanCode::Function(wanted) => {
                    let category = request.file.file_name().unwrap_or_default().to_string_lossy();
                    self.add_functions(file, &shown, &category, wanted, notifier)
                }
                SpanCode::Probes { provider, begin, end } => {
                    self.add_pair(file, &shown, provider, [begin, end])
                }
            });
            if self.sites.len() > MAX_SITES {
                return Err(Error::refused(format!(
                    "--span would set over {MAX_SITES} probes in {shown}; choose fewer functions"
                )));
            }
        }
        outcomes.into_iter().reduce(Result::or).unwrap_or(Ok(()))
    }

    fn index_of(&mut self, file: ProbeFile) -> usize {
        use std::os::unix::fs::MetadataExt;
        let identity = |it: &ProbeFile| it.file.metadata().ok().map(|it| (it.dev(), it.ino()));
        self.files.iter().position(|known| identity(known) == identity(&file)).unwrap_or_else(
            || {
                self.files.push(file);
                self.files.len() - 1
            },
        )
    }

    fn add_functions(
        &mut self,
        file: usize,
        shown: &str,
        category: &str,
        wanted: &str,
        notifier: &Notifier,
    ) -> Result<(), Error> {
        let functions = matching(&self.files[file], shown, wanted)?;
        let (mut refused, mut open_ended, count) = (Vec::new(), BTreeSet::new(), functions.len());
        for function in functions {
            if self.sites.len() > MAX_SITES {
                break;
            }
            match self.add_function(file, category, &function) {
                Ok(true) => {}
                Ok(false) => _ = open_ended.insert(function.name),
                Err(reason) => refused.push((function.name, reason)),
            }
        }
        if let Some((name, reason)) = refused.first() {
            if refused.len() == count {
                return Err(Error::refused(format!("cannot time {name} of {shown}: {reason}")));
            }
            notifier.say(format!(
                "left out {}: of the first, {reason}",
                listed(refused.iter().map(|it| &it.0))
            ));
        }
        if !open_ended.is_empty() {
            notifier.say(format!(
                "a call of {} that ends in a tail call through a pointer or into a library is timed up to that jump, \
                 since a return probe could break this program",
                listed(open_ended.iter())
            ));
        }
        Ok(())
    }

    /// Returns whether every end of a call will be seen.
    fn add_function(
        &mut self,
        file: usize,
        category: &str,
        function: &ProbedFunction,
    ) -> Result<bool, &'static str> {
        let (probed, start) = (&self.files[file], function.addresses.start);
        if function.is_resolver {
            return Err(
                "it only picks an implementation for this processor; `ringscope list FILE` has those, given a debug file",
            );
        } else if function.is_go && (probed.has_old_go || function.symbol.ends_with(".abi0")) {
            return Err("its goroutine cannot be told in assembly code, nor before Go 1.18");
        }
        let ProbePoints { entry, exits } = probed
            .probe_points(function)
            .ok_or("its code cannot be decoded with certainty, so a probe might corrupt it")?;
        let span = self.spans.len() as u32;
        let entry =
            self.code_role(file, entry, start, function.is_go).ok_or("it lies outside the file")?;
        // It has several names, or was asked for twice.
        if entry.enters.is_some() {
            return Ok(true);
        }
        entry.enters = Some(span);
        for exit in &exits {
            if exit.kind == ExitKind::ReturnProbe {
                self.site(file, exit.address, true)
                    .into_iter()
                    .for_each(|site| site.role = Role::Return);
            } else if let Some(role) =
                self.code_role(file, exit.address, exit.within, function.is_go)
            {
                role.returns |= exit.kind == ExitKind::Return;
                role.jumps |= exit.kind == ExitKind::Jump;
                role.restarts = role.restarts.or((exit.kind == ExitKind::Restart).then_some(span));
            }
        }
        let ends_within: BTreeSet<u64> = exits
            .iter()
            .filter(|it| it.kind != ExitKind::ReturnProbe)
            .map(|exit| exit.within)
            .collect();
        self.spans.push(Span {
            category: category.to_owned(),
            name: function.name.clone(),
            ends_within: ends_within.into_iter().collect(),
            has_return_probe: exits.iter().any(|exit| exit.kind == ExitKind::ReturnProbe),
        });
        Ok(exits.iter().all(|exit| exit.kind != ExitKind::Jump))
    }

    fn site(&mut self, file: usize, address: u64, is_return: bool) -> Option<&mut Site> {
        let offset = self.files[file].offset_of(address)?;
        let index = *self.of_code.entry((file, address, is_return)).or_insert_with(|| {
            self.sites.push(Site { file, offset, ..Site::default() });
            self.sites.len() - 1
        });
        Some(&mut self.sites[index])
    }

    fn code_role(
        &mut self,
        file: usize,
        address: u64,
        within: u64,
        is_go: bool,
    ) -> Option<&mut CodeRole> {
        let reads_return_address = self.files[file].allows_return_probes;
        let site = self.site(file, address, false)?;
        site.reads_return_address = reads_return_address;
        let Role::Code(role) = &mut site.role else { return None };
        (site.is_go, role.within) = (site.is_go || is_go, within);
        Some(role)
    }

    fn add_pair(
        &mut self,
        file: usize,
        shown: &str,
        provider: &str,
        names: [&String; 2],
    ) -> Result<(), Error> {
        let (probed, span, mut sites) = (&self.files[file], self.spans.len() as u32, Vec::new());
        for (name, begins) in names.into_iter().zip([true, false]) {
            // DTrace writes a dash for the two underscores of the note.
            let is_meant =
                |it: &&UsdtProbe| it.provider == provider && it.name == name.replace('-', "__");
            let site = |probe: &UsdtProbe| {
                let semaphore = probe.semaphore.and_then(|address| probed.offset_of(address));
                let arguments = probe.arguments.iter().take(MAX_ARGUMENTS).cloned().collect();
                let role = Role::Usdt { span, begins, semaphore, arguments };
                Some(Site {
                    file,
                    offset: probed.offset_of(probe.address)?,
                    role,
                    ..Site::default()
                })
            };
            let known = sites.len();
            sites.extend(probed.probes.iter().filter(is_meant).filter_map(site));
            if sites.len() == known {
                let all = probed.probes.iter().map(|it| format!("{}:{}", it.provider, it.name));
                let remedy = match &nearest(&format!("{provider}:{name}"), all)[..] {
                    [] if probed.probes.is_empty() => "it was built without any".to_owned(),
                    [] => format!("`ringscope list {shown}:` prints those it has"),
                    names => format!("did you mean {}?", names.join(", ")),
                };
                return Err(Error::refused(format!(
                    "{shown} has no USDT probe {provider}:{name}; {remedy}"
                )));
            }
        }
        if self.pairs.insert((file, provider.to_owned(), names[0].clone(), names[1].clone())) {
            self.sites.extend(sites);
            let (category, name) = (provider.to_owned(), names[0].clone());
            self.spans.push(Span {
                category,
                name,
                ends_within: Vec::new(),
                has_return_probe: false,
            });
        }
        Ok(())
    }
}

/// A name such as Go's `main.(*Server).Serve` looks like a glob, so names are tried first.
fn matching(file: &ProbeFile, shown: &str, wanted: &str) -> Result<Vec<ProbedFunction>, Error> {
    let is_named = |it: &&ProbedFunction| {
        (it.name == wanted && !it.is_piece)
            || it.symbol == wanted
            || (wanted.contains('(')
                && wanted.starts_with(&it.name)
                && it.signature().is_some_and(|it| it == wanted))
    };
    let named = file.functions.iter().filter(is_named);
    let mut found: Vec<_> =
        named.map(|it| ProbedFunction { name: wanted.to_owned(), ..it.clone() }).collect();
    let whole = || file.functions.iter().filter(|it| !it.is_piece);
    if let (true, Ok(glob)) = (found.is_empty(), Pattern::new(wanted)) {
        found.extend(whole().filter(|it| glob.matches(&it.name)).cloned());
        // Of the names of one function, the plainest is kept.
        found.sort_by_key(|it| (it.addresses.start, it.name.len()));
    }
    if !found.is_empty() {
        return Ok(found);
    }
    let mut remedy = match &nearest(wanted.trim_matches('*'), whole().map(|it| it.name.clone()))[..]
    {
        [] => format!("`ringscope list {shown}:` prints those it has."),
        names => format!("did you mean {}?", names.join(", ")),
    };
    remedy += match file.has_all_symbols {
        true => " A function that was inlined everywhere has no symbol",
        false => {
            " The file is stripped, so only exported functions are known: install its debug symbols for the others"
        }
    };
    Err(Error::refused(format!("{shown} has no function {wanted}; {remedy}")))
}

fn listed<'a>(names: impl ExactSizeIterator<Item = &'a String>) -> String {
    const SHOWN: usize = 4;
    let more = names
        .len()
        .checked_sub(SHOWN)
        .filter(|&more| more > 0)
        .map(|more| format!(" and {more} more"));
    names.take(SHOWN).map(String::as_str).collect::<Vec<_>>().join(", ") + &more.unwrap_or_default()
}
