//! How durations are spread, on a logarithmic axis.

use ringscope_analysis::report::HistogramBar;
use ringscope_model::format;
use yew::prelude::*;

/// At most this many bars have their lower edge written under them.
const MAX_TICKS: usize = 6;

/// With `onlongest`, the last bar is a button that leads to the longest duration.
pub fn histogram(bars: &[HistogramBar], onlongest: Option<Callback<MouseEvent>>) -> Html {
    let highest = bars.iter().map(|bar| bar.count).max().unwrap_or(0).max(1);
    let tick_step = bars.len().div_ceil(MAX_TICKS).max(1);
    let column = |(index, bar): (usize, &HistogramBar)| {
        let [from, to] = [bar.from_ns, bar.to_ns].map(format::duration);
        let title = format!("{} from {from} to {to}", format::count(bar.count));
        let style = format!("--share: {:.1}%", bar.count as f64 * 100.0 / highest as f64);
        let content = html! {
            <>
                if bar.count > 0 {
                    <i {style}><b>{format::quantity(bar.count as f64, "")}</b></i>
                }
                if index % tick_step == 0 {
                    <small>{from}</small>
                }
            </>
        };
        match onlongest.clone().filter(|_| index + 1 == bars.len()) {
            Some(onclick) => {
                html! { <button title={format!("{title}. Go to the slowest")} {onclick}>{content}</button> }
            }
            None => html! { <div {title}>{content}</div> },
        }
    };
    html! { <div class="histogram" role="group" aria-label="Histogram of durations">{ for bars.iter().enumerate().map(column) }</div> }
}
