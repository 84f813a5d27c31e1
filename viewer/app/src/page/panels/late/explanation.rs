//! An incident's causes, as a bar and a table.

use ringscope_analysis::late::{CauseKind, DescribedCause, HotStack, Incident};
use ringscope_model::format;
use ringscope_model::store::Class;
use yew::prelude::*;

use crate::draw::Palette;
use crate::page::widgets::prose;

const MAX_CAUSES: usize = 8;
/// A cause has a row of its own from one part in this many.
const NEGLIGIBLE: i64 = 100;

pub fn explanation(incident: &Incident, palette: &Palette) -> Html {
    html! {
        <div class="explanation">
            <p class="sentence">{&incident.text}</p>
            { bar(incident, palette) }
            { for incident.causes.first().and_then(chain) }
            { causes_beside(&incident.causes, incident.duration_ns, palette, incident.causes.first()) }
            for note in &incident.notes {
                <p class="note">{prose(note)}</p>
            }
            for advice in &incident.advice {
                <p class="advice"><b>{"Try"}</b>{prose(advice)}</p>
            }
        </div>
    }
}

/// The whole duration, shared out among its causes.
pub fn bar(incident: &Incident, palette: &Palette) -> Html {
    let part = |cause: &DescribedCause| {
        let share = 100.0 * cause.ns as f64 / incident.duration_ns as f64;
        html! { <i style={format!("width: {share}%; background: {}", color(cause.kind, palette))} /> }
    };
    html! { <span class="cause-bar">{ for incident.causes.iter().take(4 * MAX_CAUSES).map(part) }</span> }
}

/// The largest causes, and in one row the rest of `total_ns`.
pub fn causes(causes: &[DescribedCause], total_ns: i64, palette: &Palette) -> Html {
    causes_beside(causes, total_ns, palette, None)
}

/// Where the chain of `drawn` is shown above, a cause at the end of that chain does not repeat it.
fn causes_beside(
    causes: &[DescribedCause],
    total_ns: i64,
    palette: &Palette,
    drawn: Option<&DescribedCause>,
) -> Html {
    let words = |cause: &DescribedCause| match cause.steps.last() {
        Some(last) if cause.steps.len() > 1 && drawn.is_some_and(|it| it.chain == cause.chain) => {
            html! { <span title={cause.text.clone()}><b>{&last.task.name}</b>{" "}{&last.text}</span> }
        }
        _ => html! { {&cause.text} },
    };
    let large = causes.partition_point(|cause| cause.ns >= total_ns / NEGLIGIBLE);
    let shown = &causes[..large.clamp(1, MAX_CAUSES).min(causes.len())];
    let rest_ns = total_ns - shown.iter().map(|cause| cause.ns).sum::<i64>();
    let amount = |ns: i64| {
        html! { <>
            <td class="amount">{format::duration(ns)}</td>
            <td class="amount share">{format::percent(ns as f64 / total_ns as f64)}</td>
        </> }
    };
    html! {
        <table class="plain causes" aria-label="Causes"><tbody>
            for cause in shown {
                <tr>
                    { amount(cause.ns) }
                    <td class="kind" title={cause.kind.title()}><i style={format!("background: {}", color(cause.kind, palette))} /></td>
                    <td>
                        { words(cause) }
                        if let Some(tid) = cause.tid {
                            <span class="tid">{format!(" thread {tid}")}</span>
                        }
                        { for cause.stacks.iter().map(stack) }
                    </td>
                </tr>
            }
            if rest_ns > 0 {
                <tr>{ amount(rest_ns) }<td /><td class="share">{"in smaller causes"}</td></tr>
            }
        </tbody></table>
    }
}

/// Who waited for whom in the largest cause, from the victim down.
fn chain(cause: &DescribedCause) -> Option<Html> {
    let last = cause.steps.len().checked_sub(1)?;
    Some(html! {
        <ol class="chain" aria-label="Who waited for whom">
            for (index, step) in cause.steps.iter().enumerate() {
                <li>
                    <b>{&step.task.name}</b><span class="tid">{format!(" {} ", step.task.tid)}</span>
                    {&step.text}
                    { for step.stack.iter().chain(cause.stacks.first().filter(|_| index == last)).map(stack) }
                </li>
            }
        </ol>
    })
}

/// One line of the named functions, the program's own if it has any. It opens to every frame.
fn stack(stack: &HotStack) -> Html {
    let named = stack.frames[stack.kernel_frames..].iter().filter(|name| !name.contains("+0x"));
    let line = match (named.map(String::as_str).collect::<Vec<_>>().join(" ← "), stack.samples) {
        (names, _) if names.is_empty() => stack.brief(),
        (names, 0) => format!("in {names}"),
        (names, samples) => format!("{}: {names}", format::counted(samples, "sample")),
    };
    html! { <details class="hot-stack"><summary>{line}</summary><pre>{stack.frames.join("\n")}</pre></details> }
}

/// The colour of the state that a cause is drawn as on the timeline, where there is one.
fn color(kind: CauseKind, palette: &Palette) -> String {
    let color = match kind {
        CauseKind::Running => palette.state(Class::Running),
        CauseKind::Preempted => palette.state(Class::Preempted),
        CauseKind::CpuIdle | CauseKind::Throttled => palette.state(Class::Runnable),
        CauseKind::Io => palette.state(Class::Uninterruptible),
        CauseKind::Irq => palette.emphasis,
        CauseKind::Softirq => palette.mark,
        CauseKind::Blocked => palette.load,
        _ => palette.state(Class::Unknown),
    };
    color.css()
}
