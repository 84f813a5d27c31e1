//! The page's frame: the top bar, then the start page or the timeline and its drawer.

use gloo::utils::window;

use yew::prelude::*;

use super::connect::ConnectForm;
use super::drawer::Drawer;
use super::export::ExportDialog;
use super::files;
use super::help::Help;
use super::hooks::use_watch;
use super::start::{Start, Waiting};
use super::store::{self, Dialog, Failure};
use super::timeline::TimelineView;
use super::top_bar::TopBar;
use super::widgets::Modal;

#[component]
pub fn App() -> Html {
    let (is_opening, has_data) =
        use_watch(|state| (state.opening.is_some(), state.status.revision > 0));
    let (failure, dialog, generation) =
        use_watch(|state| (state.failure.clone(), state.dialog, state.generation));
    let dropping = use_state_eq(|| false);
    let on_drag = |over: bool| {
        let dropping = dropping.clone();
        move |event: DragEvent| {
            if files::carries_files(&event) {
                event.prevent_default();
                dropping.set(over);
                if let Some(transfer) = event.data_transfer().filter(|_| event.type_() == "drop") {
                    files::open_dropped(&transfer);
                }
            }
        }
    };
    let onclose = |()| store::update(|state| state.dialog = None);

    html! {
        <div class={classes!("app", dropping.then_some("dropping"))}
            ondragover={on_drag(true)} ondragleave={on_drag(false)} ondrop={on_drag(false)}>
            <TopBar />
            { failure.as_ref().map(|failure| banner(failure, has_data)).unwrap_or_default() }
            if has_data {
                <main key={generation} class="workspace"><TimelineView /><Drawer /></main>
            } else if is_opening {
                <Waiting />
            } else {
                <Start />
            }
            <ExportDialog />
            if dialog == Some(Dialog::Help) {
                <Modal title="Keys and gestures" {onclose}><Help /></Modal>
            } else if dialog == Some(Dialog::Connect) {
                <Modal title="Connect to a collector" {onclose}>
                    <p>{"Paste the URL that "}<code>{"ringscope live"}</code>{" printed."}</p>
                    <ConnectForm />
                </Modal>
            }
        </div>
    }
}

fn banner(failure: &Failure, has_data: bool) -> Html {
    let reload = |_| _ = window().location().reload();
    let dismiss = |_| store::update(|state| state.failure = None);
    html! {
        <div class="banner" role="alert">
            { match failure {
                Failure::Input(message) => html! { <>
                    <p>{message}</p>
                    if has_data {
                        <button onclick={dismiss}>{"Dismiss"}</button>
                    }
                </> },
                Failure::WorkerDied(cause) => html! { <>
                    <p>
                        {format!("The worker that reads the recording has stopped: {cause}. ")}
                        {"It may have run out of memory. Reload the page, and open the recording again."}
                    </p>
                    <button onclick={reload}>{"Reload"}</button>
                </> },
            } }
        </div>
    }
}
