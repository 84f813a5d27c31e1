//! The view as the fragment of a URL, so that it can be shared and Back can return to it.
//!
//! `view=START_END&range=START_END_ROW_ROW&item=TRACK_LANE_INDEX_START_END&pins=TRACK_TRACK&mark=START_END_NOTE`,
//! and for the vertical position `filter=TEXT&open=ROW_ROW&closed=ROW_ROW&top=ROW_PIXELS`.

use ringscope_engine::view::{Found, GroupKey, Item};
use ringscope_model::time::TimeRange;
use ringscope_model::{ProcessId, SourceId, TrackId};

use rustc_hash::FxHashMap;

use super::arrangement::RowKey;
use super::overlays::{Mark, SelectedRange};
use super::state::{Follow, TimelineState};

/// More rows than this that were opened or closed would make a URL too long to share.
const MAX_OPENED_ROWS: usize = 256;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Address {
    /// `None` while the view follows the recording.
    pub view: Option<TimeRange>,
    range: Option<SelectedRange>,
    item: Option<Found>,
    pins: Vec<TrackId>,
    marks: Vec<Mark>,
    filter: String,
    open: FxHashMap<RowKey, bool>,
    top: Option<(RowKey, f64)>,
}

impl Address {
    /// Reads what it can, and ignores the rest.
    pub fn parse(fragment: &str) -> Self {
        let mut address = Self::default();
        for (key, value) in form_urlencoded::parse(fragment.trim_start_matches('#').as_bytes()) {
            let parts = &mut value.split('_');
            match &*key {
                "view" => address.view = parse_range(parts).filter(|view| !view.is_empty()),
                "filter" => address.filter = value.to_string(),
                "open" | "closed" => {
                    address.open.extend(parts.filter_map(parse_row).map(|row| (row, key == "open")))
                }
                "top" => {
                    let row = parts.next().and_then(parse_row);
                    address.top =
                        row.zip(parts.next().and_then(|px| px.parse::<u32>().ok()).map(f64::from));
                }
                "range" => {
                    let range = parse_range(parts);
                    address.range = range.map(|range| SelectedRange {
                        range,
                        rows: parts.filter_map(parse_row).collect(),
                    });
                }
                "item" => address.item = parse_item(parts),
                "pins" => {
                    address.pins = parts.filter_map(|part| part.parse().ok().map(TrackId)).collect()
                }
                "mark" => {
                    let range = parse_range(parts);
                    address.marks.extend(
                        range
                            .map(|range| Mark { range, note: parts.collect::<Vec<_>>().join("_") }),
                    );
                }
                _ => {}
            }
        }
        address
    }

    pub fn fragment(&self) -> String {
        let range = |range: TimeRange| format!("{}_{}", range.start, range.end);
        let mut pairs = form_urlencoded::Serializer::new(String::new());
        pairs.extend_pairs(self.view.map(|view| ("view", range(view))));
        if let Some(selected) = &self.range {
            let rows: String =
                selected.rows.iter().map(|&row| format!("_{}", row_text(row))).collect();
            pairs.append_pair("range", &(range(selected.range) + &rows));
        }
        if let Some(Found { item, range: time }) = self.item {
            pairs.append_pair(
                "item",
                &format!("{}_{}_{}_{}", item.track.0, item.lane, item.index, range(time)),
            );
        }
        if !self.pins.is_empty() {
            pairs.append_pair(
                "pins",
                &self.pins.iter().map(|pin| pin.0.to_string()).collect::<Vec<_>>().join("_"),
            );
        }
        pairs.extend_pairs(
            self.marks.iter().map(|mark| ("mark", format!("{}_{}", range(mark.range), mark.note))),
        );
        pairs.extend_pairs(Some(("filter", &self.filter)).filter(|_| !self.filter.is_empty()));
        for (key, is_open) in [("open", true), ("closed", false)] {
            let rows = self.open.iter().filter(|row| *row.1 == is_open);
            let mut rows: Vec<_> = rows.map(|(&row, _)| row_text(row)).collect();
            rows.sort_unstable();
            pairs.extend_pairs((!rows.is_empty()).then(|| (key, rows.join("_"))));
        }
        pairs.extend_pairs(self.top.map(|(row, px)| ("top", format!("{}_{px:.0}", row_text(row)))));
        pairs.finish()
    }
}

impl TimelineState {
    pub fn address(&self) -> Address {
        let open = match self.arrangement.open.len() {
            ..=MAX_OPENED_ROWS => self.arrangement.open.clone(),
            _ => {
                let groups = self
                    .visible_rows()
                    .map(|placed| RowKey::Group(self.rows.group(&placed.row).key));
                groups.filter_map(|key| Some((key, *self.arrangement.open.get(&key)?))).collect()
            }
        };
        Address {
            filter: self.arrangement.filter.clone(),
            open,
            top: self.top(),
            view: (self.follow == Follow::Off).then(|| self.viewport.range()),
            range: self.range.clone(),
            item: self.item,
            pins: self.arrangement.pinned.clone(),
            marks: self.marks.clone(),
        }
    }

    /// Takes the zoom and the selection from `address`, as Back does. Pins and marks stay.
    pub fn return_to(&mut self, address: &Address) {
        self.set_follow(if address.view.is_some() { Follow::Off } else { Follow::Auto });
        if let Some(view) = address.view {
            self.viewport.show(view);
        }
        self.select_range(address.range.clone());
        self.select_item(address.item);
    }

    /// Takes everything from `address`, as a link does.
    pub fn go_to(&mut self, address: Address) {
        self.return_to(&address);
        (self.arrangement.filter, self.arrangement.open) = (address.filter, address.open);
        (self.wanted_top, self.scroll_px) = (address.top, 0.0);
        self.pin(&address.pins);
        self.marks = address.marks;
        self.marks.sort_by_key(|mark| (mark.range.start, mark.range.end));
    }
}

fn parse_range<'a>(parts: &mut impl Iterator<Item = &'a str>) -> Option<TimeRange> {
    let (start, end): (i64, i64) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    (start <= end).then(|| TimeRange::new(start, end))
}

fn parse_item<'a>(parts: &mut impl Iterator<Item = &'a str>) -> Option<Found> {
    let track = TrackId(parts.next()?.parse().ok()?);
    let item =
        Item { track, lane: parts.next()?.parse().ok()?, index: parts.next()?.parse().ok()? };
    Some(Found { item, range: parse_range(parts)? })
}

fn parse_row(text: &str) -> Option<RowKey> {
    let id = text.trim_start_matches(['c', 'm', 'p', 't']).parse().ok()?;
    Some(match text.chars().next()? {
        'c' => RowKey::Group(GroupKey::Cpus(SourceId(id))),
        't' => RowKey::Group(GroupKey::Tree(SourceId(id))),
        'm' => RowKey::Group(GroupKey::Machine(SourceId(id))),
        'p' => RowKey::Group(GroupKey::Process(ProcessId(id))),
        _ => RowKey::Track(TrackId(id)),
    })
}

fn row_text(row: RowKey) -> String {
    match row {
        RowKey::Group(GroupKey::Cpus(source)) => format!("c{}", source.0),
        RowKey::Group(GroupKey::Tree(source)) => format!("t{}", source.0),
        RowKey::Group(GroupKey::Machine(source)) => format!("m{}", source.0),
        RowKey::Group(GroupKey::Process(process)) => format!("p{}", process.0),
        RowKey::Track(track) => track.0.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_survives_the_url() {
        let text = "view=-5_90&range=1_2_c0_p3_7&item=7_0_12_1_2&pins=7_2&mark=3_3_a_b+%26+%3Cc%3E&filter=a+b&open=p1_p2&closed=c0&top=12_5";
        let address = Address::parse(text);
        assert_eq!(address.marks[0].note, "a_b & <c>");
        assert_eq!(address.fragment(), text);
    }

    #[test]
    fn nonsense_in_a_url_is_ignored() {
        assert_eq!(
            Address::parse("#view=9_1&view=5_5&top=3_NaN&range=x&item=1_2&pins=_&mark=&token=abc"),
            Address::default()
        );
    }
}
