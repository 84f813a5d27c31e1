//! The numbers in cells, as spreadsheets of any locale write them.

use std::borrow::Cow;

/// What people and programs write where there is no value.
pub(super) fn is_blank(cell: &str) -> bool {
    let words = ["", "-", "–", "—", "?", "na", "n/a", "#n/a", "nan", "null", "none"];
    words.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// Why a cell is not a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NotNumber {
    Text,
    /// Such as `1,234`, in a file that does not show which mark is its decimal one.
    Ambiguous,
}

pub(super) fn ambiguous_number(text: &str) -> String {
    format!("the comma in {text} may mark decimals or thousands; write numbers as 1234.5")
}

/// The mark that this cell shows to be the decimal one, if it can be read only one way.
pub(super) fn decimal_mark_in(cell: &str) -> Option<char> {
    let plain = without_decoration(cell)?;
    let (before, after) = plain.rsplit_once(['.', ','])?;
    let mark = char::from(plain.as_bytes()[before.len()]);
    let other = if mark == '.' { ',' } else { '.' };
    let whole = before.trim_start_matches('-');
    let can_be_grouping =
        after.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
    match before.contains(mark) {
        true => is_grouped(&plain, mark).then_some(other),
        false => (before.contains(other) || !can_be_grouping).then_some(mark),
    }
}

/// The number as programs write it. `usual_mark` decides where the cell itself does not.
pub(super) fn plain_number(
    cell: &str,
    usual_mark: Option<char>,
) -> Result<Cow<'_, str>, NotNumber> {
    let plain = without_decoration(cell).ok_or(NotNumber::Text)?;
    let mark = match decimal_mark_in(cell).or(usual_mark) {
        None if plain.contains(',') => return Err(NotNumber::Ambiguous),
        mark => mark.unwrap_or('.'),
    };
    let grouping = if mark == '.' { ',' } else { '.' };
    if plain.contains(grouping) && !is_grouped(plain.split(mark).next().unwrap_or(""), grouping) {
        return Err(NotNumber::Text);
    }
    let needs_change = plain.contains([',', grouping]);
    let plain =
        if needs_change { plain.replace(grouping, "").replace(',', ".").into() } else { plain };
    plain.parse::<f64>().map(|_| plain).map_err(|_| NotNumber::Text)
}

pub(super) fn number(cell: &str, usual_mark: Option<char>) -> Result<f64, NotNumber> {
    let number = plain_number(cell, usual_mark)?.parse::<f64>().ok();
    number.filter(|number| number.is_finite()).ok_or(NotNumber::Text)
}

fn is_grouped(whole: &str, grouping: char) -> bool {
    whole.split(grouping).skip(1).all(|group| group.len() == 3)
}

/// The minus sign, and the full-width forms of East Asian keyboards.
fn to_ascii(character: char) -> char {
    match character {
        '−' => '-',
        '！'..='～' => char::from((character as u32 - '！' as u32) as u8 + b'!'),
        _ => character,
    }
}

/// Only a sign, digits, an exponent and the two marks; `None` if the cell holds anything else.
fn without_decoration(cell: &str) -> Option<Cow<'_, str>> {
    let is_plain = |character: char| character.is_ascii_digit() || "+-.,eE".contains(character);
    let plain = match cell.chars().all(is_plain) {
        true => Cow::Borrowed(cell),
        false => {
            let is_kept =
                |character: &char| !character.is_whitespace() && !"'’%".contains(*character);
            cell.chars().map(to_ascii).filter(is_kept).collect()
        }
    };
    (plain.chars().all(is_plain) && plain.contains(|it: char| it.is_ascii_digit())).then_some(plain)
}
