//! The collectors on the timeline: their clocks, where reading begins, and their controls.

use ringscope_engine::view::{CollectorState, Link};
use ringscope_model::format;
use ringscope_protocol::request::{Answer, Process, Request};
use wasm_bindgen_futures::spawn_local;
use web_sys::{HtmlInputElement, HtmlSelectElement};
use yew::prelude::*;

use super::panel::Panel;
use crate::page::collectors::{self, Beginning, Collector};
use crate::page::hooks::{use_kept, use_watch};

pub const PANEL: Panel = Panel {
    id: "collectors",
    title: "Collectors",
    offered: |state| collectors::any_records() || state.status.link == Some(Link::Retrying),
    follows_range: false,
    view: || html! { <Collectors /> },
};

#[component]
fn Collectors() -> Html {
    let (all, states) = use_watch(|state| (collectors::shown(), state.status.collectors.clone()));
    let reread = |beginning| move |_| collectors::show(collectors::shown(), beginning);
    html! {
        <>
            <div class="toolbar">
                <button name="present" onclick={reread(Beginning::Newest)}>{"Start at the present"}</button>
                <button name="oldest" onclick={reread(Beginning::Oldest)}>{"Load all"}</button>
            </div>
            <div class="collectors">for collector in &all { {section(&all, collector, states.iter().find(|state| state.url == collector.url))} }</div>
        </>
    }
}

fn section(all: &[Collector], collector: &Collector, state: Option<&CollectorState>) -> Html {
    let recorder = collector.recorder.as_ref().map(|(recorder, _)| recorder);
    let first = all.iter().find(|other| other.recorder.is_some()).map(Collector::address);
    let clock = collectors::offset(all, collector).zip(first).map(|(offset, first)| {
        format!(
            "Its clock is {} ± {} {} that of {first}. The timeline corrects this.",
            format::duration(offset.ns.saturating_abs()),
            format::duration(offset.error_ns),
            if offset.ns < 0 { "behind" } else { "ahead of" },
        )
    });
    let answers = state.is_some_and(|state| state.link == Link::Connected);
    let is_live = state.is_some_and(|state| state.live == Some(true));
    let steered = recorder.filter(|recorder| answers && recorder.allows_control);
    let recording = answers && is_live && recorder.is_none_or(|recorder| recorder.recording);
    let (class, word) = match () {
        () if recording => ("live", "Recording"),
        () if is_live && !answers => ("warning", "No answer"),
        () if is_live || steered.is_some() => ("", "Stopped"),
        () => ("", "Ended"),
    };
    let url = collector.url.clone();
    html! {
        <section key={collector.url.clone()}>
            <div class="who">
                <h3>{recorder.map_or("Server", |recorder| &recorder.host)}</h3>
                <span>{collector.address()}</span>
                <span class={classes!("chip", class)}>{word}</span>
                <button class="quiet" name="remove" onclick={move |_| collectors::remove(&url)}
                    title="Stop waiting for it. What it has sent stays until the timeline is read anew">{"Remove"}</button>
            </div>
            <p class="clock">{clock}</p>
            if let Some(recorder) = steered {
                <Controls collector={collector.clone()} {recording} runs_command={recorder.runs_command} />
            } else if answers && recorder.is_some() {
                <p class="outcome">{"To steer it from here, start it with "}<code>{"--allow-control"}</code>{"."}</p>
            }
        </section>
    }
}

#[derive(PartialEq, Properties)]
struct Props {
    collector: Collector,
    recording: bool,
    runs_command: bool,
}

#[component]
fn Controls(props: &Props) -> Html {
    let (process, mark) = (use_node_ref(), use_node_ref());
    let pid = use_kept(&format!("process of {}", props.collector.url), String::new);
    let typed = use_kept(&format!("events of {}", props.collector.url), String::new);
    let choices = use_state(<(Vec<Process>, Vec<String>)>::default);
    let outcome = use_state(|| Ok(String::new()));
    let send = Callback::from({
        let (collector, runs_command) = (props.collector.clone(), props.runs_command);
        let (choices, outcome) = (choices.setter(), outcome.setter());
        move |request: Request| {
            let (collector, choices, outcome) =
                (collector.clone(), choices.clone(), outcome.clone());
            let begins_anew = matches!(request, Request::Start { .. }) && !runs_command;
            spawn_local(async move {
                match collector.ask(request).await {
                    Ok(Answer::Choices { processes, events }) => choices.set((processes, events)),
                    Ok(_) if begins_anew => {
                        collectors::show(collectors::shown(), Beginning::Oldest);
                    }
                    Ok(Answer::Done { message }) => outcome.set(Ok(message)),
                    Ok(_) => {}
                    Err(message) => outcome.set(Err(message)),
                }
                collectors::refresh(&collector).await;
            });
        }
    });
    use_effect_with((), {
        let send = send.clone();
        move |()| send.emit(Request::Choices)
    });

    let start = send.reform({
        let (process, typed) = (process.clone(), typed.clone());
        move |_| Request::Start {
            pid: process.cast::<HtmlSelectElement>().and_then(|list| list.value().parse().ok()),
            events: typed.replace(',', " ").split_whitespace().map(Into::into).collect(),
        }
    });
    let put_mark = send.reform({
        let mark = mark.clone();
        move |event: SubmitEvent| {
            event.prevent_default();
            Request::Mark {
                text: Some(text_in(&mark)).filter(|text| !text.is_empty()).unwrap_or("mark".into()),
            }
        }
    });
    let add_event = {
        let typed = typed.clone();
        move |event: Event| {
            let list: HtmlSelectElement = event.target_unchecked_into();
            typed.set(format!("{} {}", *typed, list.value()).trim().to_owned());
            list.set_value("");
        }
    };
    let (pick, type_in) = (pid.setter(), typed.setter());
    let pick =
        move |event: Event| pick.set(event.target_unchecked_into::<HtmlSelectElement>().value());
    let type_in = move |event: InputEvent| {
        type_in.set(event.target_unchecked_into::<HtmlInputElement>().value())
    };
    let (idle, (processes, event_names)) = (!props.recording, &*choices);
    html! {
        <>
            if !props.runs_command {
                <p class="controls">
                    <select ref={process} name="process" aria-label="The process to record" onchange={pick}>
                        <option value="" selected={!processes.iter().any(|it| it.pid.to_string() == *pid)}>{"Its own target"}</option>
                        for process in processes {
                            <option key={process.pid} value={process.pid.to_string()} selected={process.pid.to_string() == *pid}>{format!("{} ({})", process.name, process.pid)}</option>
                        }
                    </select>
                    <input value={(*typed).clone()} oninput={type_in} type="text" name="events" aria-label="The events to record" spellcheck="false" placeholder="Its own events" />
                    <select name="event" aria-label="Add an event" onchange={add_event}>
                        <option value="" selected=true>{"Add an event…"}</option>
                        for name in event_names { <option selected=false>{name}</option> }
                    </select>
                </p>
            }
            <form class="controls" onsubmit={put_mark}>
                <button type="button" name="start" disabled={!idle && props.runs_command} onclick={start}>
                    {if idle || props.runs_command { "Start" } else { "Restart" }}
                </button>
                <button type="button" name="stop" disabled={idle} onclick={send.reform(|_| Request::Stop)}>{"Stop"}</button>
                <button type="button" name="snapshot" disabled={idle} onclick={send.reform(|_| Request::Snapshot)}
                    title="Finish the present file on the collector, and go on in a new one">{"Snapshot"}</button>
                <input ref={mark} type="text" name="mark" aria-label="The mark's text" placeholder="A mark's text" />
                <button type="submit" disabled={idle}>{"Mark"}</button>
            </form>
            <p class={classes!("outcome", outcome.is_err().then_some("error"))} role="status">
                { match &*outcome { Ok(message) | Err(message) => message } }
            </p>
        </>
    }
}

fn text_in(input: &NodeRef) -> String {
    input.cast::<HtmlInputElement>().map(|input| input.value()).unwrap_or_default()
}
