//! Where one thread's time went.

use std::cmp::Reverse;

use ringscope_model::store::Class;
use ringscope_model::{Model, ThreadId};

use super::incident::{causes_table, tell_in_full};
use super::kind::{Report, ReportKind};
use super::request::{Request, RequestError};
use crate::filter::Filter;
use crate::late::{self, Incident};
use crate::table::Layout;

pub const KIND: ReportKind =
    ReportKind::new("why", "Where one thread's time went, and why", |model, request| {
        let (thread, others) = choose(model, &request.filter)?;
        let range = model.tasks[thread].life_in(request.filter.window(model));
        let mut incident = late::explain(model, thread, range);
        if others > 0 {
            incident.notes.push(format!(
                "Of {} threads that match, this one ran longest. --thread TID names another.",
                others + 1
            ));
        }
        Ok(Box::new(incident))
    });

/// The recorded command's come first. Also gives the number of those that were passed over.
fn choose(model: &Model, filter: &Filter) -> Result<(ThreadId, usize), RequestError> {
    if filter.threads.is_empty() && filter.thread_ids.is_empty() {
        return Err(RequestError::NoThreadNamed);
    }
    let window = filter.window(model);
    let alive = model.tasks.threads().iter().filter(|(id, thread)| {
        filter.allows_thread(model, *id) && !thread.life_in(window).is_empty()
    });
    let ranked = alive.map(|(id, _)| {
        let running_ns = model.states(id).map_or(0, |it| it.totals(window).ns(Class::Running));
        (!model.tasks.process_of(id).is_target, Reverse(running_ns), id)
    });
    let ranked: Vec<_> = ranked.collect();
    let first = ranked
        .iter()
        .min()
        .ok_or_else(|| RequestError::NoSuchThread(filter.threads.join(" or ")))?;
    Ok((first.2, ranked.len() - 1))
}

impl Report for Incident {
    fn layout(&self, _: &Model, _: &Request) -> Layout {
        let mut layout = Layout::default();
        tell_in_full(&mut layout, self, &[]);
        layout.table(causes_table(self));
        layout
    }
}
