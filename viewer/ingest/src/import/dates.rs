//! Dates and times of day, in the forms that programs and spreadsheets write.

use jiff::SignedDuration;
use jiff::civil::{Date, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

/// Those that can be read in one way only.
const DATE_FORMS: &[&str] = &[
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%d/%b/%Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
    "%a, %d %b %Y",
];
const CLOCK_FORMS: [&str; 4] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
const OFFSET_FORMS: [&str; 3] = ["%:z", "%z", "%:::z"];

/// How to read `03/01/2024`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum DayOrder {
    DayFirst,
    MonthFirst,
}

impl DayOrder {
    /// The one order that all of `dates` allow.
    pub fn of<'a>(dates: impl Iterator<Item = &'a str> + Clone) -> Option<Self> {
        let dates = dates.filter(|date| is_unclear_date(date));
        let fits =
            |&order: &Self| dates.clone().all(|date| parse_date(date, Some(order)).is_some());
        let mut orders = [Self::DayFirst, Self::MonthFirst].into_iter().filter(fits);
        orders.next().filter(|_| orders.next().is_none())
    }

    fn forms(self) -> &'static [&'static str] {
        match self {
            Self::DayFirst => &["%d/%m/%Y", "%d-%m-%Y"],
            Self::MonthFirst => &["%m/%d/%Y", "%m-%d-%Y"],
        }
    }
}

/// Nanoseconds since 1970. Without a zone it is taken as UTC.
pub(crate) fn parse_date(text: &str, order: Option<DayOrder>) -> Option<i64> {
    // To ISO 8601, eight digits are a date too.
    if text.parse::<f64>().is_ok() || !text.contains(|it: char| it.is_ascii_digit()) {
        return None;
    }
    let (date, time, offset) = match Pieces::parse(text) {
        Ok(iso) => (iso.date(), iso.time(), iso.to_numeric_offset()),
        Err(_) => loose_date(text, order)?,
    };
    let local = date.to_datetime(time.unwrap_or(Time::midnight()));
    offset.unwrap_or(Offset::UTC).to_timestamp(local).ok()?.as_nanosecond().try_into().ok()
}

fn loose_date(text: &str, order: Option<DayOrder>) -> Option<(Date, Option<Time>, Option<Offset>)> {
    let forms = DATE_FORMS.iter().chain(order.map_or(&[][..], DayOrder::forms));
    let mut dates = forms.filter_map(|form| take(form, text));
    let (date, rest) = dates.find(|(date, _)| date.year() >= Some(1000))?;
    let (date, rest) =
        (date.to_date().ok()?, rest.trim_start_matches([',', ' ', 'T', 't', ':', '_']));
    if rest.is_empty() {
        return Some((date, None, None));
    }
    let (time, offset) = time_of_day(rest)?;
    Some((date, Some(time), Some(offset)))
}

/// Nanoseconds since midnight of `12:00`, `12:00:00,5` or `1:00:00 PM`; or a stopwatch's `36:00:00`.
pub(crate) fn parse_clock(text: &str) -> Option<i64> {
    text.contains(':').then_some(())?;
    let since_midnight = match time_of_day(text) {
        Some((time, offset)) => {
            time.duration_since(Time::midnight()) - offset.duration_since(Offset::UTC)
        }
        None => text.parse::<SignedDuration>().ok()?,
    };
    since_midnight.as_nanos().try_into().ok()
}

fn time_of_day(text: &str) -> Option<(Time, Offset)> {
    let text = text.replace(',', ".").replace(['\u{a0}', '\u{202f}'], " ");
    let (time, zone) = CLOCK_FORMS.iter().find_map(|form| take(form, &text))?;
    let zone = zone.trim().trim_start_matches("UTC").trim_start_matches("GMT");
    let offset = match zone {
        "" | "Z" | "z" => Offset::UTC,
        // Go writes the zone's name after its offset.
        _ => OFFSET_FORMS.iter().find_map(|form| take(form, zone))?.0.offset()?,
    };
    Some((time.to_time().ok()?, offset))
}

/// What the start of `text` says, and the rest of it.
fn take<'a>(form: &str, text: &'a str) -> Option<(BrokenDownTime, &'a str)> {
    let (parsed, len) = BrokenDownTime::parse_prefix(form, text).ok()?;
    Some((parsed, text.get(len..)?))
}

/// Has the shape of a date, and is none or several: `03/01/2024` may be in January or in March.
pub(crate) fn is_unclear_date(text: &str) -> bool {
    let mut parts = text.split([' ', 'T', ',']).next().unwrap_or("").split(['/', '-']);
    parts.clone().count() == 3
        && parts.all(|part| part.len() <= 4 && part.parse::<u16>().is_ok())
        && parse_date(text, None).is_none()
}
