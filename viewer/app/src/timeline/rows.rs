//! The rows of the timeline: the engine's outline, as the user has arranged it.
//!
//! Rows are laid out when the outline or the arrangement changes, never for a frame. A frame
//! finds the visible ones by binary search, so its cost does not depend on their number.

use std::rc::Rc;

use ringscope_engine::view::{Group, Outline, TrackInfo};
use ringscope_model::{Owner, TrackId, TrackKind};
use rustc_hash::FxHashMap;

use super::arrangement::{Arrangement, RowKey};

const GROUP_HEIGHT_PX: f64 = 24.0;
const LANE_HEIGHT_PX: f64 = 17.0;
/// The height of a collapsed track, and the least that a track can be given.
const MIN_HEIGHT_PX: f64 = 18.0;
/// Deeper stacks of spans get thinner lanes rather than more room.
const MAX_DEFAULT_HEIGHT_PX: f64 = 640.0;
const MAX_HEIGHT_PX: f64 = 4000.0;
/// The room above and below a track's content.
pub const PADDING_PX: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    pub key: RowKey,
    pub top: f64,
    pub height: f64,
    pub open: bool,
    pub level: Level,
    group: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Pinned,
    /// A group, or the one track that stands for its group.
    Top,
    /// The first track of a thread or a CPU, or a track of the whole group.
    Member,
    /// Below this track, which has the same owner.
    Minor(TrackId),
}

/// The track filter, and room for the text that it is held against.
struct Filter {
    wanted: String,
    text: String,
}

#[derive(Default)]
pub struct Rows {
    outline: Rc<Outline>,
    /// The pinned rows, then the others.
    list: Vec<Row>,
    pinned_len: usize,
    index_by_key: FxHashMap<RowKey, usize>,
    /// The index of each track's group in the outline, and its own in the group.
    home_by_track: FxHashMap<TrackId, (usize, usize)>,
}

impl Rows {
    /// There are no rows until they are laid out.
    pub fn new(outline: Rc<Outline>) -> Self {
        let homes = outline.groups.iter().enumerate().flat_map(|(group_index, group)| {
            let tracks = group.tracks.iter().enumerate();
            tracks.map(move |(index, track)| (track.id, (group_index, index)))
        });
        Self { home_by_track: homes.collect(), outline, ..Self::default() }
    }

    pub fn lay_out(&mut self, arrangement: &Arrangement) {
        let outline = self.outline.clone();
        self.list.clear();
        self.index_by_key.clear();
        for id in &arrangement.pinned {
            if let Some(&(group, index)) = self.home_by_track.get(id) {
                let track = &outline.groups[group].tracks[index];
                self.push_track(group, track, Level::Pinned, arrangement);
            }
        }
        self.pinned_len = self.list.len();

        let mut filter = Filter::new(&arrangement.filter);
        let mut groups: Vec<_> = outline.groups.iter().enumerate().collect();
        groups.sort_by_cached_key(|(_, group)| {
            let lone = lone_track(group).map(|track| RowKey::Track(track.id));
            arrangement.place(lone.unwrap_or(RowKey::Group(group.key)))
        });
        for (index, group) in groups {
            self.push_group(index, group, &mut filter, arrangement);
        }
    }

    pub fn outline(&self) -> &Rc<Outline> {
        &self.outline
    }

    pub fn all(&self) -> &[Row] {
        &self.list
    }

    pub fn track_count(&self) -> usize {
        self.home_by_track.len()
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
        let own = self.get(key).map(Row::family);
        self.list.iter().filter(|row| Some(row.family()) == own).map(|row| row.key).collect()
    }

    /// The sibling of `key` that is `other`, or has `other` below it.
    pub fn sibling_at(&self, key: RowKey, other: RowKey) -> Option<RowKey> {
        let own = self.get(key)?;
        let upwards = self.list[..=self.index_of(other)?].iter().rev();
        let mut holders = upwards.skip_while(|row| row.level.depth() > own.level.depth());
        holders.next().filter(|row| row.family() == own.family()).map(|row| row.key)
    }

    /// Whether a line parts `row` from what is above it. A thread's states draw a line of their own.
    pub fn begins_block(&self, row: &Row) -> bool {
        let track = |row: &Row| if let RowKey::Track(id) = row.key { self.track(id) } else { None };
        let above = self.index_of(row.key).and_then(|index| self.list.get(index.checked_sub(1)?));
        let Some(above) = above.filter(|_| track(row).is_some()) else { return false };
        match track(above) {
            None => row.level == Level::Top,
            Some(_) if row.level == Level::Top => above.level != Level::Top,
            Some(other) => {
                !matches!(row.level, Level::Minor(_)) && other.kind != TrackKind::ThreadStates
            }
        }
    }

    fn push_group(
        &mut self,
        index: usize,
        group: &Group,
        filter: &mut Filter,
        arrangement: &Arrangement,
    ) {
        let key = RowKey::Group(group.key);
        let group_matches = filter.matches(&[&group.name, &group.detail]);
        let mut tracks: Vec<_> = (group.tracks.iter())
            .filter(|track| {
                group_matches || filter.matches(&[&track.owner_name, &track.name, &track.detail])
            })
            .filter(|track| !arrangement.hidden.contains(&RowKey::Track(track.id)))
            .filter(|track| !arrangement.pinned.contains(&track.id))
            .collect();
        if tracks.is_empty() || arrangement.hidden.contains(&key) {
            return;
        }
        if let Some(track) = lone_track(group) {
            return self.push_track(index, track, Level::Top, arrangement);
        }
        let open = arrangement.open.get(&key).copied().unwrap_or(group.open || filter.narrows());
        let top = self.height();
        self.push(Row { key, top, height: GROUP_HEIGHT_PX, open, level: Level::Top, group: index });
        if !open {
            return;
        }
        // The tracks of a thread or a CPU stay together, under the first of them.
        let place = |track: &&TrackInfo| arrangement.place(RowKey::Track(track.id));
        let mut blocks: Vec<_> =
            tracks.chunk_by_mut(|a, b| a.owner == b.owner && !is_shared(a)).collect();
        blocks.sort_by_cached_key(|block| place(&block[0]));
        for block in blocks {
            block[1..].sort_by_key(place);
            self.push_track(index, block[0], Level::Member, arrangement);
            for track in &block[1..] {
                self.push_track(index, track, Level::Minor(block[0].id), arrangement);
            }
        }
    }

    fn push_track(
        &mut self,
        group: usize,
        track: &TrackInfo,
        level: Level,
        arrangement: &Arrangement,
    ) {
        let key = RowKey::Track(track.id);
        let open =
            arrangement.open.get(&key).copied().unwrap_or(!track.is_flat || level == Level::Pinned);
        let chosen = arrangement.heights.get(&track.id).copied();
        let height =
            if open { chosen.unwrap_or_else(|| default_height(track)) } else { MIN_HEIGHT_PX };
        let height = height.clamp(MIN_HEIGHT_PX, MAX_HEIGHT_PX).round();
        self.push(Row { key, top: self.height(), height, open, level, group });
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

    pub fn is_pinned(&self) -> bool {
        self.level == Level::Pinned
    }

    /// Equal for rows that can trade places.
    fn family(&self) -> (Level, Option<usize>) {
        (self.level, (self.level == Level::Member).then_some(self.group))
    }
}

impl Level {
    fn depth(self) -> u8 {
        match self {
            Self::Pinned | Self::Top => 0,
            Self::Member => 1,
            Self::Minor(_) => 2,
        }
    }
}

impl Filter {
    fn new(typed: &str) -> Self {
        Self { wanted: typed.trim().to_lowercase(), text: String::new() }
    }

    fn narrows(&self) -> bool {
        !self.wanted.is_empty()
    }

    fn matches(&mut self, parts: &[&str]) -> bool {
        if !self.narrows() {
            return true;
        }
        self.text.clear();
        self.text.extend(parts.iter().flat_map(|part| [part, " "]));
        match self.text.is_ascii() {
            true => self.text.make_ascii_lowercase(),
            false => self.text = self.text.to_lowercase(),
        }
        self.text.contains(&self.wanted)
    }
}

/// The states of a process's only thread, if a header above them would just repeat its name.
fn lone_track(group: &Group) -> Option<&TrackInfo> {
    let [track] = &group.tracks[..] else { return None };
    let is_main = track.name == group.name && group.detail.starts_with(&track.detail);
    (is_main && track.kind == TrackKind::ThreadStates).then_some(track)
}

fn is_shared(track: &TrackInfo) -> bool {
    matches!(track.owner, Owner::Process(_) | Owner::Machine(_))
}

fn default_height(track: &TrackInfo) -> f64 {
    match track.kind {
        TrackKind::Cpu => 26.0,
        TrackKind::ThreadStates => 21.0,
        TrackKind::Counter { .. } => 36.0,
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
