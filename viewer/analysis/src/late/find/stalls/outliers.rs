//! Which of a role's longest waits and stretches of work stand out from the rest.

use ringscope_model::store::Class;
use ringscope_model::{Model, StrId, ThreadId};
use rustc_hash::FxHashSet;

use super::history::{MIN_STALL_NS, PLAIN_STALL_NS, RoleHistory, SiteHistory};
use super::sending::Sending;
use crate::evidence::{Purpose, Site, SleepReader};
use crate::late::candidate::{Anomaly, Candidate};

/// Durations are alike if they differ by less than this factor.
const ALIKE: i64 = 4;

/// With fewer cycles, nothing is usual yet.
const MIN_CYCLES: u64 = 5;

/// What the other roles tell about this one.
pub(super) struct Surroundings<'a> {
    /// The sockets on which watched threads wait for requests.
    pub served: &'a FxHashSet<StrId>,
    /// The clients of those are on this machine, and show whether anybody had to wait.
    pub has_local_clients: bool,
}

/// `unfinished` are the role's stretches that go on, each with whether the thread mostly sleeps.
pub(super) fn outliers(
    model: &Model,
    role: &RoleHistory,
    unfinished: &[(Candidate, bool)],
    around: &Surroundings<'_>,
    found: &mut Vec<Candidate>,
) {
    let (is_server, is_client) = (role.is_server(), role.is_client());
    let is_background = !is_server && !is_client && around.has_local_clients;
    for (site, history) in &role.sites {
        let concerned = history.longest.iter().filter(|(resource, _)| match resource {
            Some(resource) => around.served.contains(resource),
            None => !(is_background && site.mechanism.purpose == Purpose::HeldUp),
        });
        let waits = concerned.flat_map(|(_, longest)| longest.longest());
        found.extend(waits.filter_map(|wait| long_wait(role, site, history, wait)));
    }
    if is_background {
        return;
    }
    let long_stretch = |min_ns: i64, stretch: Candidate| {
        let (all, ns) = (&role.stretches, stretch.len_ns());
        let is_rare = all.count >= 2 * MIN_CYCLES && all.count_from(ns / ALIKE) * 10 <= all.count;
        let anomaly = Anomaly::LongStretch { usual_ns: all.median_ns() };
        (ns >= min_ns && is_rare).then_some(Candidate { anomaly, ..stretch })
    };
    let going_on =
        |is_blocked| unfinished.iter().filter(move |it| it.1 == is_blocked).map(|it| it.0);
    let blocked = role
        .long_blocked_stretches
        .longest()
        .into_iter()
        .chain(going_on(true).filter(|_| is_server));
    found.extend(blocked.filter_map(|it| long_stretch(2 * MIN_STALL_NS, it)));
    // A thread that is seldom idle goes from one piece of work to the next without a sleep.
    let is_mostly_idle = role.stretches.total_ns < role.seen_ns / 2;
    let is_in_doubt = !is_mostly_idle || !(is_server || around.served.is_empty());
    let is_unwitnessed = is_server && !around.has_local_clients;
    let min_ns = if is_unwitnessed { MIN_STALL_NS } else { PLAIN_STALL_NS };
    let busy = role.long_busy_stretches.longest().into_iter();
    found.extend(busy.filter_map(|it| long_stretch(min_ns, it)).filter(|stretch| {
        let sending = Sending::during(model, stretch);
        if is_in_doubt { sending.has_stopped() } else { !sending.goes_on() }
    }));
    // A server that had little to do has too few earlier samples to compare with.
    let was_quiet = is_mostly_idle && role.is_busy_server();
    found.extend(going_on(false).filter_map(|it| long_stretch(min_ns, it)).filter(|stretch| {
        let sending = Sending::during(model, stretch);
        sending.has_stopped() || (was_quiet && sending.is_absent())
    }));
}

/// A sleep from before the recording has evidence, but is not among the thread's states.
pub(super) fn held_up_from_the_start(
    sleeps: &mut SleepReader<'_>,
    thread: ThreadId,
) -> Option<Candidate> {
    let model = sleeps.model;
    let wait = model.waits.of(thread, model.range()).next()?;
    let middle = wait.range.start + wait.range.len_ns() / 2;
    let state = model.states(thread).and_then(|states| states.row_at(middle));
    if wait.range.len_ns() < PLAIN_STALL_NS || state.is_some_and(|it| it.class != Class::Unknown) {
        return None;
    }
    let sleep = sleeps.read(thread, &SleepReader::row_of(&wait)).0;
    let anomaly = Anomaly::LongWait { usual_ns: None };
    (sleeps.cause(&sleep).mechanism.purpose == Purpose::HeldUp).then_some(Candidate {
        thread,
        range: wait.range,
        anomaly,
    })
}

fn long_wait(
    role: &RoleHistory,
    site: &Site,
    history: &SiteHistory,
    wait: Candidate,
) -> Option<Candidate> {
    let (own, ns) = (&history.lengths, wait.len_ns());
    // A reply that comes quickly leaves no evidence of where it was waited for.
    let all = match site.mechanism.purpose {
        Purpose::HeldUp | Purpose::Child => own,
        _ => &own.joined(&role.short_sleeps),
    };
    let is_rare_in = |count: u64| count >= MIN_CYCLES && own.count_from(ns / ALIKE) * 5 <= count;
    let is_outlier = is_rare_in(all.count)
        || match site.mechanism.purpose {
            Purpose::HeldUp if ns >= PLAIN_STALL_NS => {
                own.total_ns < role.seen_ns / 2 || own.count < MIN_CYCLES
            }
            Purpose::HeldUp => own.median_ns() > Some(ns / ALIKE) && is_rare_in(role.cycles),
            Purpose::Reply => ns >= PLAIN_STALL_NS && all.count < MIN_CYCLES,
            _ => false,
        };
    let usual_ns = all.median_ns().filter(|&usual_ns| usual_ns < ns / 2);
    is_outlier.then_some(Candidate { anomaly: Anomaly::LongWait { usual_ns }, ..wait })
}
