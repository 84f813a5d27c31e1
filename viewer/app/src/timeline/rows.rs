//! The rows of the timeline: the engine's outline, as the user has arranged it.
//!
//! Rows are laid out when the outline or the arrangement changes, never for a frame. A frame
//! finds the visible ones by binary search, so its cost does not depend on their number.

use std::collections::HashMap;
use std::rc::Rc;

use ringscope_engine::model::{Owner, TrackId, TrackKind};
use ringscope_engine::view::{Group, GroupKey, Outline, TrackInfo};

use super::Arrangement;

const GROUP_HEIGHT_PX: f64 = 24.0;
const LANE_HEIGHT_PX: f64 = 17.0;
/// The height of a collapsed track, and the least that a track can be given.
const MIN_HEIGHT_PX: f64 = 18.0;
/// Deeper stacks of spans get thinner lanes rather than more room.
const MAX_DEFAULT_HEIGHT_PX: f64 = 640.0;
const MAX_HEIGHT_PX: f64 = 4000.0;
/// The room above and below a track's content.
pub const PADDING_PX: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RowKey {
    Group(GroupKey),
    Track(TrackId),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    pub key: RowKey,
    pub top: f64,
    pub height: f64,
    pub open: bool,
    pub pinned: bool,
    group: usize,
}

#[derive(Default)]
pub struct Rows {
    outline: Rc<Outline>,
    /// The pinned rows, then the others.
    list: Vec<Row>,
    pinned_len: usize,
    index_by_key: HashMap<RowKey, usize>,
    /// The index of each track's group in the outline, and its own in the group.
    home_by_track: HashMap<TrackId, (usize, usize)>,
}

impl Rows {
    pub fn new(outline: Rc<Outline>, arrangement: &Arrangement) -> Self {
        let mut rows = Self { outline: outline.clone(), ..Self::default() };
        for (group_index, group) in outline.groups.iter().enumerate() {
            let homes = group
                .tracks
                .iter()
                .enumerate()
                .map(|(index, track)| (track.id, (group_index, index)));
            rows.home_by_track.extend(homes);
        }
        for id in &arrangement.pinned {
            if let Some(&(group, index)) = rows.home_by_track.get(id) {
                rows.push_track(group, &outline.groups[group].tracks[index], true, arrangement);
            }
        }
        rows.pinned_len = rows.list.len();

        let filter = arrangement.filter.trim().to_lowercase();
        let mut groups: Vec<_> = outline.groups.iter().enumerate().collect();
        groups.sort_by_key(|(_, group)| arrangement.place(RowKey::Group(group.key)));
        for (index, group) in groups {
            rows.push_group(index, group, &filter, arrangement);
        }
        rows
    }

    pub fn outline(&self) -> &Rc<Outline> {
        &self.outline
    }

    pub fn all(&self) -> &[Row] {
        &self.list
    }

    pub fn height(&self) -> f64 {
        self.list.last().map_or(0.0, Row::bottom)
    }

    pub fn pinned_height(&self) -> f64 {
        self.list[..self.pinned_len].last().map_or(0.0, Row::bottom)
    }

    /// The rows that reach between two heights.
    pub fn between(&self, top: f64, bottom: f64) -> &[Row] {
        let rest = &self.list[self.list.partition_point(|row| row.bottom() <= top)..];
        &rest[..rest.partition_point(|row| row.top < bottom)]
    }

    pub fn index_of(&self, key: RowKey) -> Option<usize> {
        self.index_by_key.get(&key).copied()
    }

    pub fn get(&self, key: RowKey) -> Option<&Row> {
        self.index_of(key).map(|index| &self.list[index])
    }

    /// The track's row, or its group's while that is collapsed.
    pub fn nearest(&self, track: TrackId) -> Option<&Row> {
        self.get(RowKey::Track(track))
            .or_else(|| self.get(RowKey::Group(self.group_of(track)?.key)))
    }

    pub fn group(&self, row: &Row) -> &Group {
        &self.outline.groups[row.group]
    }

    pub fn group_of(&self, track: TrackId) -> Option<&Group> {
        self.home_by_track.get(&track).map(|&(group, _)| &self.outline.groups[group])
    }

    pub fn track(&self, id: TrackId) -> Option<&TrackInfo> {
        self.home_by_track.get(&id).map(|&(group, index)| &self.outline.groups[group].tracks[index])
    }

    /// The rows that `key` can trade places with, itself among them, in their order.
    pub fn siblings(&self, key: RowKey) -> Vec<RowKey> {
        let family = |row: &Row| match row.key {
            RowKey::Group(_) => (false, None),
            RowKey::Track(_) => (row.pinned, (!row.pinned).then_some(row.group)),
        };
        let own = self.get(key).map(family);
        self.list.iter().filter(|row| Some(family(row)) == own).map(|row| row.key).collect()
    }

    fn push_group(&mut self, index: usize, group: &Group, filter: &str, arrangement: &Arrangement) {
        let key = RowKey::Group(group.key);
        let matches =
            |texts: &[&str]| filter.is_empty() || texts.join(" ").to_lowercase().contains(filter);
        let group_matches = matches(&[&group.name, &group.detail]);
        let mut tracks: Vec<_> = (group.tracks.iter())
            .filter(|track| {
                group_matches || matches(&[&track.owner_name, &track.name, &track.detail])
            })
            .filter(|track| !arrangement.hidden.contains(&RowKey::Track(track.id)))
            .filter(|track| self.index_of(RowKey::Track(track.id)).is_none())
            .collect();
        if tracks.is_empty() || arrangement.hidden.contains(&key) {
            return;
        }
        let open = arrangement.open.get(&key).copied().unwrap_or(group.open || !filter.is_empty());
        self.push(Row {
            key,
            top: self.height(),
            height: GROUP_HEIGHT_PX,
            open,
            pinned: false,
            group: index,
        });
        if open {
            tracks.sort_by_key(|track| arrangement.place(RowKey::Track(track.id)));
            for track in tracks {
                self.push_track(index, track, false, arrangement);
            }
        }
    }

    fn push_track(
        &mut self,
        group: usize,
        track: &TrackInfo,
        pinned: bool,
        arrangement: &Arrangement,
    ) {
        let key = RowKey::Track(track.id);
        let open = arrangement.open.get(&key).copied().unwrap_or(true);
        let chosen = arrangement.heights.get(&track.id).copied();
        let height =
            if open { chosen.unwrap_or_else(|| default_height(track)) } else { MIN_HEIGHT_PX };
        let height = height.clamp(MIN_HEIGHT_PX, MAX_HEIGHT_PX).round();
        self.push(Row { key, top: self.height(), height, open, pinned, group });
    }

    fn push(&mut self, row: Row) {
        self.index_by_key.insert(row.key, self.list.len());
        self.list.push(row);
    }
}

impl Row {
    pub fn bottom(&self) -> f64 {
        self.top + self.height
    }
}

fn default_height(track: &TrackInfo) -> f64 {
    match track.kind {
        TrackKind::Cpu => 26.0,
        TrackKind::ThreadStates => 21.0,
        TrackKind::Counter { .. } => 42.0,
        // Interrupts get the thinnest lanes that can bear a label.
        TrackKind::Spans if matches!(track.owner, Owner::Cpu(_)) => {
            11.0 * f64::from(track.depth) + 2.0 * PADDING_PX
        }
        TrackKind::Spans => {
            (f64::from(track.depth) * LANE_HEIGHT_PX + 2.0 * PADDING_PX).min(MAX_DEFAULT_HEIGHT_PX)
        }
        _ => MIN_HEIGHT_PX,
    }
}
