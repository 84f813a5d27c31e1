//! A function's source file, with the weights of each line.

use ringscope_analysis::profile::FileLines;
use ringscope_engine::view::{GetProfile, ProfileContent, ProfileForm};
use ringscope_model::{FunctionId, format};
use web_sys::{Element, HtmlInputElement};
use yew::prelude::*;

use super::source_folder;
use crate::page::hooks::use_query;
use crate::page::widgets::hint;

/// Of a longer file, this many lines around the one in view are shown.
const MAX_LINES: usize = 4000;
const MAX_LINE_BYTES: usize = 500;

#[derive(PartialEq, Properties)]
pub struct Props {
    /// That of the panel. Its form does not matter.
    pub query: GetProfile,
    pub function: FunctionId,
    /// The file and the line that were picked, if not just the function.
    pub line: Option<(String, u32)>,
}

#[component]
pub fn SourceView(props: &Props) -> Html {
    let path = props.line.as_ref().map(|(path, _)| path.clone());
    let profile = use_query(GetProfile {
        form: ProfileForm::Source(props.function, path),
        ..props.query.clone()
    });
    let file = match profile.as_ref().map(|it| &it.content) {
        Some(ProfileContent::Source(file)) => file.clone(),
        _ => FileLines::default(),
    };
    let offered = use_state_eq(source_folder::file_count);
    let read = use_state_eq(|| None);
    use_effect_with((file.path.clone(), *offered), {
        let read = read.setter();
        move |(path, _)| {
            let path = path.clone();
            yew::platform::spawn_local(async move {
                let outcome = source_folder::read(&path).await;
                read.set(Some((path, outcome)));
            });
        }
    });
    let outcome = read.as_ref().filter(|(path, _)| *path == file.path).map(|(_, it)| it);
    let text = outcome.and_then(|it| it.as_ref().ok());
    let picked =
        props.line.as_ref().map(|it| it.1).filter(|&line| line != 0).unwrap_or(file.hottest);
    let (scroller, chooser) = (use_node_ref(), use_node_ref());
    // The hottest line of a live recording may change, which must not move the view.
    use_effect_with(
        (file.path.clone(), props.function, props.line.clone(), text.is_some(), file.hottest != 0),
        {
            let scroller = scroller.clone();
            move |_| center_picked(&scroller).unwrap_or_default()
        },
    );
    let Some(profile) = &profile else { return html! { <div class="source" /> } };
    if file.path.is_empty() {
        let advice = "No source file is known for this function. Compiled code gets one from -g or a debug file.";
        return html! { <div class="source">{ hint(advice) }</div> };
    }
    let share = |weight: u64| weight as f64 / profile.weight.max(1) as f64;
    let lines: Vec<&str> = text.iter().flat_map(|(_, text)| text.lines()).collect();
    let remark = match outcome {
        Some(Err(problem)) => problem.clone(),
        Some(Ok(_)) if file.lines.last().is_some_and(|it| it.0 as usize > lines.len()) => {
            "This file is shorter than the one that was recorded, so it is another version."
                .to_owned()
        }
        _ if file.without_line > 0 => {
            format!(
                "{} is in this function with no line.",
                format::percent(share(file.without_line))
            )
        }
        _ if lines.len() > MAX_LINES => {
            format!("{MAX_LINES} of its {} lines are shown.", lines.len())
        }
        _ => String::new(),
    };
    let numbers: Vec<u32> = match text {
        Some(_) => {
            let first = (picked as usize).min(lines.len()).saturating_sub(MAX_LINES / 2) + 1;
            (first..=lines.len()).take(MAX_LINES).map(|it| it as u32).collect()
        }
        None => file.lines.iter().map(|it| it.0).take(MAX_LINES).collect(),
    };
    let heaviest = file.lines.iter().map(|it| it.1).max().unwrap_or(0).max(1);
    let row = |number: u32| {
        let found = file.lines.binary_search_by_key(&number, |it| it.0).ok();
        let (_, own, total) = found.map(|index| file.lines[index]).unwrap_or_default();
        let percent = |weight| (weight > 0).then(|| format::percent(share(weight)));
        let code = lines
            .get(number as usize - 1)
            .map_or("", |it| &it[..it.floor_char_boundary(MAX_LINE_BYTES)]);
        let heat = (own > 0)
            .then(|| format!("--heat: {:.0}%", 12.0 + 88.0 * own as f64 / heaviest as f64));
        html! {
            <tr class={classes!((number == picked).then_some("picked"))} style={heat}>
                <td>{percent(total)}</td><td>{percent(own)}</td><th scope="row">{number}</th><td>{code}</td>
            </tr>
        }
    };
    let choose = {
        let chooser = chooser.clone();
        move |_| {
            if let Some(input) = chooser.cast::<HtmlInputElement>() {
                input.click();
            }
        }
    };
    let onchange = move |event: Event| {
        source_folder::offer(&event.target_unchecked_into());
        offered.set(source_folder::file_count());
    };
    html! {
        <div class="source">
            <div class="source-bar">
                <b title={format!("Recorded as {}", file.path)}>{text.map_or(&file.path, |(path, _)| path)}</b>
                <span role="status">{remark}</span>
                <button class={classes!(text.is_some().then_some("link"))} onclick={choose}>{"Choose source folder"}</button>
                <input ref={chooser} type="file" webkitdirectory=true hidden=true {onchange} />
            </div>
            <div class="source-lines" ref={scroller} tabindex="0" role="region" aria-label="Source">
                <table>
                    <thead><tr><th>{"Total"}</th><th>{"Self"}</th><th>{"Line"}</th><th>{"Source"}</th></tr></thead>
                    <tbody>{ for numbers.into_iter().map(row) }</tbody>
                </table>
            </div>
        </div>
    }
}

fn center_picked(scroller: &NodeRef) -> Option<()> {
    let scroller = scroller.cast::<Element>()?;
    let row = scroller.query_selector(".picked").ok()??.get_bounding_client_rect();
    let view = scroller.get_bounding_client_rect();
    scroller.scroll_by_with_x_and_y(0.0, row.top() - view.top() - view.height() / 2.0);
    Some(())
}
