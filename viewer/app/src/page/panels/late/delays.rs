//! One thread's waits for a CPU: their histogram, their course over time, and who caused them.

use ringscope_analysis::late::DelayProfile;
use ringscope_analysis::report::HistogramBar;
use ringscope_engine::view::GetDelays;
use ringscope_model::ThreadId;
use ringscope_model::format::{counted, duration, percent};
use yew::prelude::*;

use super::explanation::causes;
use super::focus::{has_states, show_on_timeline, thread_choice, use_focus};
use crate::draw::Palette;
use crate::page::hooks::{use_query, use_watch};
use crate::page::panels::panel::Panel;
use crate::page::widgets::{ScopeNote, hint};

pub const PANEL: Panel = Panel {
    id: "delays",
    title: "Delays",
    offered: has_states,
    follows_range: true,
    view: || html! { <Delays /> },
};

#[component]
fn Delays() -> Html {
    let dark = use_watch(|state| state.dark);
    let (focus, chosen) = use_focus();
    let Some(answer) = use_query(GetDelays(focus)) else { return html! {} };
    let Some(about) = &*answer else {
        return hint(
            "Click a slice of a thread, or drag across its track, to see its waits for a CPU.",
        );
    };
    let profile = &about.answer;
    let figures = [
        ("p50", profile.p50_ns),
        ("p99", profile.p99_ns),
        ("p99.9", profile.p999_ns),
        ("max", profile.max_ns),
    ];
    let examined = match profile.examined_ns < profile.total_ns {
        true => format!(
            " (in {} of the time)",
            percent(profile.examined_ns as f64 / profile.total_ns as f64)
        ),
        false => String::new(),
    };
    html! { <>
        <div class="toolbar">{ thread_choice(about, chosen) }<ScopeNote /></div>
        if profile.count == 0 {
            { hint("This thread was not seen to wait for a CPU here.") }
        } else {
            <div class="sections">
                <section>
                    <h3>{counted(profile.count, "wait")}</h3>
                    <dl>
                        for (name, ns) in figures { <dt>{name}</dt><dd>{duration(ns)}</dd> }
                        <dt>{"total"}</dt><dd>{duration(profile.total_ns)}</dd>
                    </dl>
                </section>
                <section><h3>{"How long"}</h3>{ histogram(&profile.histogram) }</section>
                <section><h3>{"When"}</h3>{ over_time(about.thread, profile) }</section>
                <section>
                    <h3>{"Who delayed it"}{examined}</h3>
                    { causes(&profile.delayed_by, profile.examined_ns, &Palette::new(dark)) }
                </section>
            </div>
        }
    </> }
}

/// Counts are on a logarithmic scale, so that a single long wait shows.
fn histogram(bars: &[HistogramBar]) -> Html {
    let scaled = |count: u64| (count as f64).ln_1p();
    let most = bars.iter().map(|bar| bar.count).max().unwrap_or(1);
    let bar = |bar: &HistogramBar| {
        let title = format!(
            "{} of {} to {}",
            counted(bar.count, "wait"),
            duration(bar.from_ns),
            duration(bar.to_ns)
        );
        html! { <span {title}><i style={height(scaled(bar.count) / scaled(most))} /></span> }
    };
    html! { <>
        <div class="delay-chart" role="img" aria-label="Histogram of waits">{ for bars.iter().map(bar) }</div>
        <div class="delay-axis">
            <span>{ bars.first().map(|bar| duration(bar.from_ns)) }</span>
            <span>{"logarithmic"}</span>
            <span>{ bars.last().map(|bar| duration(bar.to_ns)) }</span>
        </div>
    </> }
}

fn over_time(thread: ThreadId, profile: &DelayProfile) -> Html {
    let bar = |slot: &Option<(i64, i64)>| {
        let Some((start_ns, ns)) = *slot else { return html! { <span /> } };
        html! {
            <span class="opens" title={format!("{} at {}", duration(ns), duration(start_ns))}
                onclick={move |_| show_on_timeline(thread, start_ns, ns)}>
                <i style={format!("{}; min-height: 1px", height(ns as f64 / profile.max_ns.max(1) as f64))} />
            </span>
        }
    };
    html! { <>
        <div class="delay-chart wide" role="img" aria-label="The longest wait over time">{ for profile.over_time.iter().map(bar) }</div>
        <div class="delay-axis">
            <span>{"start"}</span>
            <span>{format!("up to {}; click one to see it", duration(profile.max_ns))}</span>
            <span>{"end"}</span>
        </div>
    </> }
}

fn height(share: f64) -> String {
    format!("height: {:.1}%", 100.0 * share)
}
