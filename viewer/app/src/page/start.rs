//! What stands in for the timeline before there is anything to show.

use ringscope_engine::view::{Link, Phase};
use yew::prelude::*;

use super::connect::ConnectForm;
use super::files;
use super::hooks::use_watch;
use super::widgets::Icon;

#[component]
pub fn Start() -> Html {
    html! {
        <main class="start">
            <h2>{"See what ran, what waited, and why."}</h2>
            <section class="drop">
                { Icon::Upload.view() }
                <h3>{"Drop a recording here"}</h3>
                <p>{"Several files, or a folder, open as one timeline. Nothing leaves this browser."}</p>
                <div class="actions">
                    <button class="primary" onclick={|_| files::choose_files()}>{"Open files"}</button>
                    <button onclick={|_| files::choose_folder()}>{"Open folder"}</button>
                    <button onclick={|_| files::open_example()}>{"Try the example"}</button>
                </div>
            </section>
            <section>
                <h3>{"Watch a collector"}</h3>
                <p>{"Run "}<code>{"ringscope live -- COMMAND"}</code>{" and paste the URL that it prints."}</p>
                <ConnectForm />
            </section>
            <section>
                <h3>{"Make a recording"}</h3>
                <p><code>{"ringscope record -- COMMAND"}</code>{" writes recording.rscope."}</p>
            </section>
        </main>
    }
}

#[component]
pub fn Waiting() -> Html {
    let opening =
        use_watch(|state| state.opening.as_ref().map(|status| (status.link, status.phase)));
    let (title, advice) = match opening.unwrap_or_default() {
        (Some(Link::Connecting), _) => ("Connecting to the collector…", ""),
        (Some(Link::Retrying), _) => {
            ("The collector does not answer.", "Trying again. Check that it still runs.")
        }
        (_, Phase::Live) => ("Connected.", "The timeline starts with the first event."),
        _ => ("Reading the recording…", ""),
    };
    html! { <main class="waiting" role="status"><h2>{title}</h2><p>{advice}</p></main> }
}
