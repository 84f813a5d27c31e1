//! The collectors on the timeline: their clocks, where reading begins, and their controls.

use ringscope_model::format;
use ringscope_protocol::request::{Answer, Process, Request};
use wasm_bindgen_futures::spawn_local;
use web_sys::{HtmlInputElement, HtmlSelectElement};
use yew::prelude::*;

use super::panel::Panel;
use crate::page::collectors::{self, Beginning, Collector};
use crate::page::hooks::use_watch;

pub const PANEL: Panel = Panel {
    id: "collectors",
    title: "Collectors",
    offered: |_| collectors::any_records(),
    follows_range: false,
    view: || html! { <Collectors /> },
};

#[component]
fn Collectors() -> Html {
    let all = use_watch(|_| collectors::shown());
    let reread =
        |beginning| move |_| collectors::show(collectors::shown(), beginning, Some(PANEL.id));
    html! {
        <>
            <div class="toolbar">
                <button name="present" onclick={reread(Beginning::Newest)}>{"Start at the present"}</button>
                <button name="oldest" onclick={reread(Beginning::Oldest)}>{"Load all"}</button>
            </div>
            <div class="collectors">for collector in &all { {section(&all, collector)} }</div>
        </>
    }
}

fn section(all: &[Collector], collector: &Collector) -> Html {
    let Some((recorder, _)) = &collector.recorder else { return html! {} };
    let clock = match collectors::offset(all, collector) {
        Some(offset) => format!(
            "Its clock is {} {} ± {}, corrected",
            format::duration(offset.ns.saturating_abs()),
            if offset.ns < 0 { "behind" } else { "ahead" },
            format::duration(offset.error_ns)
        ),
        None => String::new(),
    };
    html! {
        <section>
            <div class="who">
                <h3>{&recorder.host}</h3>
                <span>{collector.address()}</span>
                <span class="chip">{if recorder.recording { "Recording" } else { "Stopped" }}</span>
            </div>
            <p class="clock">{clock}</p>
            if recorder.allows_control {
                <Controls collector={collector.clone()} recording={recorder.recording} runs_command={recorder.runs_command} />
            } else {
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
    let (process, events, mark) = (use_node_ref(), use_node_ref(), use_node_ref());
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
                        collectors::show(collectors::shown(), Beginning::Oldest, Some(PANEL.id));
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
        let (process, events) = (process.clone(), events.clone());
        move |_| Request::Start {
            pid: process.cast::<HtmlSelectElement>().and_then(|list| list.value().parse().ok()),
            events: text_in(&events).replace(',', " ").split_whitespace().map(Into::into).collect(),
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
        let events = events.clone();
        move |event: Event| {
            let list: HtmlSelectElement = event.target_unchecked_into();
            if let Some(input) = events.cast::<HtmlInputElement>() {
                input.set_value(format!("{} {}", input.value(), list.value()).trim());
            }
            list.set_value("");
        }
    };
    let (idle, (processes, event_names)) = (!props.recording, &*choices);
    html! {
        <>
            if !props.runs_command {
                <p class="controls">
                    <select ref={process} name="process" aria-label="The process to record">
                        <option value="" selected=true>{"Its own target"}</option>
                        for process in processes {
                            <option key={process.pid} value={process.pid.to_string()} selected=false>{format!("{} ({})", process.name, process.pid)}</option>
                        }
                    </select>
                    <input ref={events} type="text" name="events" aria-label="The events to record" spellcheck="false" placeholder="Its own events" />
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
