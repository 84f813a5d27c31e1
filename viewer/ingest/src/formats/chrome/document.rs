//! The JSON around the events, scanned in pieces, and the way back to them after damage.

use ringscope_model::Model;

use super::event::RawEvent;
use super::json::{self, Scanner, Stop};
use super::unsorted::UnsortedEvents;
use crate::import::decimal;

#[derive(Default)]
pub(super) struct Document {
    place: Place,
    pub has_list: bool,
    pub scanned_bytes: u64,
    pub first_damage: Option<u64>,
    /// What was scanned again after damage.
    repeated_bytes: u64,
    /// ftrace text that came with the events.
    pub system_trace: String,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    #[default]
    Outside,
    InObject,
    InList {
        is_bare: bool,
    },
    InSamples,
    /// Looking for the next thing that can be an event.
    AfterDamage,
}

impl Document {
    /// For events that follow each other without the bracket that opens their list.
    pub fn without_bracket() -> Self {
        Self { place: Place::InList { is_bare: true }, has_list: true, ..Self::default() }
    }

    /// A bare list may be left open, so that a program need not live to close it.
    pub fn is_open(&self) -> bool {
        matches!(self.place, Place::InObject | Place::InSamples | Place::InList { is_bare: false })
    }

    /// Returns how much of `text` it is done with.
    pub fn scan(&mut self, model: &mut Model, events: &mut UnsortedEvents, text: &[u8]) -> usize {
        let mut scanner = Scanner::new(text);
        while let Ok(next) = scanner.peek() {
            let start = scanner.at;
            match self.step(model, events, &mut scanner, next) {
                Ok(()) => {}
                Err(Stop::Short) => {
                    scanner.at = start;
                    break;
                }
                Err(Stop::Malformed) => {
                    self.first_damage.get_or_insert(self.scanned_bytes + start as u64);
                    // A stray quote turns the text after it inside out, so the line starts afresh.
                    let line_end = memchr::memchr(b'\n', &text[start..scanner.at]);
                    let afresh = line_end.map_or(scanner.at, |end| start + end);
                    // Lines that each open a long value would make that quadratic.
                    let allowed_bytes = 4 * (self.scanned_bytes + start as u64) + (1 << 20);
                    if self.repeated_bytes < allowed_bytes {
                        self.repeated_bytes += (scanner.at - afresh) as u64;
                        scanner.at = afresh;
                    }
                    scanner.at = scanner.at.max(start + 1);
                    self.place = Place::AfterDamage;
                }
            }
        }
        self.scanned_bytes += scanner.at as u64;
        scanner.at
    }

    #[inline]
    fn step(
        &mut self,
        model: &mut Model,
        events: &mut UnsortedEvents,
        scanner: &mut Scanner<'_>,
        next: u8,
    ) -> Result<(), Stop> {
        self.place = match (self.place, next) {
            (Place::InList { .. } | Place::AfterDamage, b'{') => {
                let event = RawEvent::scan(scanner)?;
                if self.place != Place::AfterDamage || !event.phase.is_empty() {
                    events.add(model, &event);
                }
                return Ok(());
            }
            (Place::InSamples, b'{') => {
                return RawEvent::scan(scanner).map(|sample| events.add_sample(model, &sample));
            }
            (Place::InList { is_bare: true }, b']') | (Place::InObject, b'}') => Place::Outside,
            (Place::InList { .. } | Place::InSamples, b']') | (Place::Outside, b'{') => {
                Place::InObject
            }
            (Place::InList { .. }, _) => {
                return scanner.value().map(|_| events.add(model, &RawEvent::default()));
            }
            (Place::InSamples, _) => return scanner.value().map(drop),
            (Place::Outside, b'[') => Place::InList { is_bare: true },
            (Place::Outside, _) => return Err(Stop::Malformed),
            (Place::AfterDamage, _) => Place::AfterDamage,
            (Place::InObject, _) => match (scanner.key()?, scanner.peek()?) {
                (Some(b"traceEvents"), b'[') => Place::InList { is_bare: false },
                (Some(b"samples"), b'[') => Place::InSamples,
                (key, _) => {
                    let value = scanner.value()?;
                    self.read_member(model, events, key.unwrap_or_default(), value);
                    return Ok(());
                }
            },
        };
        self.has_list |= matches!(self.place, Place::InList { .. });
        scanner.at += 1;
        Ok(())
    }

    fn read_member(
        &mut self,
        model: &mut Model,
        events: &mut UnsortedEvents,
        key: &[u8],
        value: &[u8],
    ) {
        match key {
            // On Windows it is an object, with the events of ETW.
            b"systemTraceEvents" if !value.starts_with(b"{") && value != b"null" => {
                self.system_trace = json::unescape(value).into_owned()
            }
            b"stackFrames" => events.samples.add_frames(model, value),
            b"baseTimeNanoseconds" => events.base_time_ns = decimal::scaled(value, 0),
            _ => {}
        }
    }
}
