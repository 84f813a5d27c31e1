//! Reads the states of all threads into the histories of their roles.

use ringscope_model::limits::MAX_WAKER_CHAIN;
use ringscope_model::store::{Class, Row};
use ringscope_model::time::TimeNs;
use ringscope_model::{Model, ThreadId, WaitCondition};
use rustc_hash::{FxHashMap, FxHashSet};

use super::confirm;
use super::history::{MIN_STALL_NS, PLAIN_STALL_NS, RoleHistory};
use super::outliers::{Surroundings, held_up_from_the_start, outliers};
use super::stretch::Stretch;
use crate::evidence::{LONG_WAIT_NS, Purpose, Resource, Site, SleepReader, ThreadRole};
use crate::late::candidate::{Anomaly, Candidate};
use crate::late::explain::Explanation;
use crate::late::find::victims::Victims;
use crate::late::find::worst::Worst;

/// A piece of work that has not ended is judged from this length on.
const MIN_UNFINISHED_NS: i64 = 500_000_000;

#[derive(Default)]
pub(in crate::late::find) struct StallWatch {
    role_indices: FxHashMap<ThreadRole, usize>,
    roles: Vec<RoleHistory>,
    /// The roles that have a watched thread.
    watched: FxHashSet<usize>,
    threads: FxHashMap<ThreadId, Progress>,
    /// Of the watched threads.
    pub thread_count: u64,
    pub sleep_count: u64,
    pub longest_sleeps: Worst<32>,
}

#[derive(Clone, Copy)]
struct Progress {
    role: usize,
    /// `None` before the first wakeup: what a thread does as it starts is like nothing else.
    stretch: Option<Stretch>,
    /// The end of the last state that was read.
    read_until: TimeNs,
    last_site: Option<Site>,
    /// It has waited for a request. Not all threads of a role need have.
    has_served: bool,
}

impl StallWatch {
    /// `rows` are the thread's next states.
    pub fn read(
        &mut self,
        sleeps: &mut SleepReader<'_>,
        victims: &Victims<'_>,
        thread: ThreadId,
        rows: impl Iterator<Item = Row>,
    ) {
        let mut progress = self.progress(sleeps.model, thread);
        let is_watched = victims.may_stall(thread);
        self.watched.extend(is_watched.then_some(progress.role));
        for row in rows {
            let (role, ns) = (&mut self.roles[progress.role], row.len_ns());
            progress.read_until = row.end;
            role.seen_ns = role.seen_ns.saturating_add(ns);
            role.cycles += u64::from(row.class == Class::Sleeping);
            let is_idle = match (row.class, &mut progress.stretch) {
                (Class::Sleeping | Class::Uninterruptible, _) if ns >= LONG_WAIT_NS => {
                    self.sleep_count += u64::from(is_watched);
                    self.take_long_sleep(sleeps, victims, thread, &row, &mut progress)
                }
                (Class::Sleeping, _) => {
                    self.sleep_count += u64::from(is_watched);
                    role.short_sleeps.add(ns);
                    progress.last_site = None;
                    true
                }
                (Class::Uninterruptible, Some(stretch)) => {
                    stretch.blocked_ns += ns;
                    false
                }
                (Class::Unknown, Some(stretch)) => {
                    stretch.unknown_ns += ns;
                    false
                }
                _ => false,
            };
            if is_idle
                && is_watched
                && let Some(stretch) = progress.stretch.replace(Stretch::new(row.end))
                && stretch.is_work(progress.has_served)
            {
                self.roles[progress.role].add_stretch(thread, &stretch, row.start);
            }
        }
        let is_new = self.threads.insert(thread, progress).is_none();
        self.thread_count += u64::from(is_new && is_watched);
    }

    fn progress(&mut self, model: &Model, thread: ThreadId) -> Progress {
        self.threads.get(&thread).copied().unwrap_or_else(|| {
            let role =
                *self.role_indices.entry(ThreadRole::of(model, thread)).or_insert_with(|| {
                    self.roles.push(RoleHistory::default());
                    self.roles.len() - 1
                });
            Progress {
                role,
                stretch: None,
                read_until: TimeNs::MIN,
                last_site: None,
                has_served: false,
            }
        })
    }

    /// Returns whether the sleep ends the thread's stretch of work.
    fn take_long_sleep(
        &mut self,
        sleeps: &mut SleepReader<'_>,
        victims: &Victims<'_>,
        thread: ThreadId,
        row: &Row,
        progress: &mut Progress,
    ) -> bool {
        let sleep = sleeps.read(thread, row).0;
        // A condition may hold for only a part of the sleep.
        let conditional = sleep.wait.filter(|_| sleep.condition() != WaitCondition::None);
        let range = conditional.map_or(row.range(), |wait| wait.range.clip(row.range()));
        let ns = range.len_ns();
        let cause = sleeps.cause(&sleep);
        let (site, purpose) = (Site::of(&sleep, &cause), cause.mechanism.purpose);
        let resource = match cause.resource {
            Resource::Named(name) => Some(name),
            _ => None,
        };
        let role = &mut self.roles[progress.role];
        if purpose == Purpose::Work {
            progress.has_served = true;
            role.served.extend(resource);
            role.has_local_clients |= sleep.waker.is_some();
        }
        let history = role.sites.entry(site).or_default();
        history.lengths.add(ns);
        history.visits += u64::from(progress.last_site.replace(site) != Some(site));

        let wait = Candidate { thread, range, anomaly: Anomaly::Selected };
        if victims.may_stall(thread) {
            self.longest_sleeps.add(wait);
        }
        // An event loop's short timeout is its next timer: it has not given up on the reply.
        let is_poll_over = purpose == Purpose::Reply && sleep.is_polling() && sleep.has_timed_out();
        let min_ns = if is_poll_over { PLAIN_STALL_NS } else { MIN_STALL_NS };
        if ns >= min_ns && !matches!(purpose, Purpose::Work | Purpose::Spare | Purpose::Timer) {
            let is_concerned = victims.may_stall(thread)
                || (purpose != Purpose::HeldUp
                    && sleep.waker.is_some_and(|it| victims.may_stall(it)));
            if is_concerned || resource.is_some() {
                history.longest.entry(resource.filter(|_| !is_concerned)).or_default().add(wait);
            }
        }
        let is_unusual =
            history.visits * 10 < role.cycles && history.lengths.count * 2 < role.cycles;
        // A server that waits for a program that it has just started is in the middle of a request.
        let awaits_child = progress.stretch.is_some_and(|stretch| {
            let is_new = |it| is_started_by(sleeps.model, thread, it, stretch.start);
            sleep.waker.is_some_and(is_new)
                && progress.has_served
                && !role.takes_work_at(cause.stack)
        });
        match (purpose, &mut progress.stretch) {
            (_, None) => return purpose != Purpose::HeldUp && !sleep.is_uninterruptible,
            (Purpose::Timer, Some(stretch)) if is_unusual && sleep.syscall().ends_with("sleep") => {
                stretch.pause(ns);
            }
            (_, Some(stretch))
                if purpose == Purpose::HeldUp || sleep.is_uninterruptible || awaits_child =>
            {
                stretch.blocked_ns += ns;
            }
            _ => return true,
        }
        false
    }

    pub fn conclude(&self, model: &Model, victims: &Victims<'_>, found: &mut Vec<Candidate>) {
        let (mut sleeps, threads) = (SleepReader::new(model), model.waits.threads());
        let threads = threads.filter(|&thread| victims.may_stall(thread));
        found.extend(threads.filter_map(|thread| held_up_from_the_start(&mut sleeps, thread)));
        let watched = || self.watched.iter().map(|&role| &self.roles[role]);
        let around = Surroundings {
            served: &watched().flat_map(|role| &role.served).copied().collect(),
            has_local_clients: victims.has_target && watched().any(|role| role.has_local_clients),
        };
        let mut unfinished = vec![Vec::new(); self.roles.len()];
        for (&thread, progress) in &self.threads {
            let goes_on = model.tasks[thread].died.is_none() && victims.may_stall(thread);
            let stretch = progress.stretch.filter(|it| goes_on && it.is_work(progress.has_served));
            let stretch = stretch.and_then(|it| it.until(thread, progress.read_until));
            unfinished[progress.role]
                .extend(stretch.filter(|it| it.0.len_ns() >= MIN_UNFINISHED_NS));
        }
        for (role, unfinished) in self.roles.iter().zip(&unfinished) {
            outliers(model, role, unfinished, &around, found);
        }
    }

    /// From how long a thread's wait for a CPU matters to a program that serves requests. Clients
    /// on this machine show what they felt, and nobody waits for a thread that serves nothing.
    pub fn delay_floor_ns(&self, victims: &Victims<'_>) -> impl Fn(ThreadId) -> i64 + use<'_> {
        let watched = || self.watched.iter().map(|&role| &self.roles[role]);
        let serves = victims.has_target && watched().any(RoleHistory::is_busy_server);
        let has_local_clients = watched().any(|role| role.has_local_clients);
        move |thread| {
            let role = self.threads.get(&thread).map(|it| &self.roles[it.role]);
            match role.is_some_and(RoleHistory::is_server) && !has_local_clients {
                _ if !serves => 0,
                true => MIN_STALL_NS / 2,
                false => 2 * MIN_STALL_NS,
            }
        }
    }

    pub fn was_held_up(&self, model: &Model, explanation: &Explanation) -> bool {
        let history = |thread| self.threads.get(&thread).map(|it| &self.roles[it.role]);
        confirm::was_held_up(model, explanation, history)
    }
}

/// Whether `other` is of a process that descends from `thread`, and began after `since`.
fn is_started_by(model: &Model, thread: ThreadId, other: ThreadId, since: TimeNs) -> bool {
    let creator =
        |&it: &ThreadId| model.tasks[it].creator.filter(|_| model.tasks[it].born > Some(since));
    model.tasks[other].process != model.tasks[thread].process
        && std::iter::successors(Some(other), creator).take(MAX_WAKER_CHAIN).any(|it| it == thread)
}
