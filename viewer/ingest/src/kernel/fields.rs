//! A tracepoint's fields, read alike from its bytes and from the text that is printed for it.

use ringscope_protocol::tracepoint::{Field, TaskState};

/// As many as `sched_switch` has.
const MAX_FIELDS: usize = 7;

/// No text in a layout is longer, but for one that ends it.
const MAX_TEXT_CHARS: usize = 32;

/// In the order in which the table of tracepoints names them.
pub(super) type Fields<'a> = [Value<'a>; MAX_FIELDS];

#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Missing,
    /// With the bytes of the whole record.
    Binary(&'a Field, &'a [u8]),
    Printed(&'a str),
}

impl<'a> Value<'a> {
    #[inline]
    pub fn number(self) -> Option<i64> {
        match self {
            Self::Missing => None,
            Self::Binary(field, raw) => field.number(raw),
            Self::Printed(text) => parse_number(first_word(text)),
        }
    }

    /// The number of a task or a CPU.
    #[inline]
    pub fn id(self) -> Option<u32> {
        self.number()?.try_into().ok()
    }

    /// `None` also for a pointer to a text, which only the kernel can print.
    #[inline]
    pub fn text(self) -> Option<&'a [u8]> {
        match self {
            Self::Missing => None,
            Self::Binary(field, raw) => field.text(raw).filter(|_| !field.is_number()),
            Self::Printed(text) => Some(text.as_bytes()),
        }
    }

    /// The name that the tracepoint's format has for the value.
    pub fn symbol(self) -> Option<String> {
        let Self::Binary(field, raw) = self else { return None };
        field.symbol(field.number(raw)?)
    }

    #[inline]
    pub fn task_state(self) -> Option<TaskState> {
        match self {
            Self::Missing => None,
            Self::Binary(field, raw) => TaskState::from_field(field, raw),
            Self::Printed(text) => Some(match (self.number(), first_word(text)) {
                (Some(bits), _) => TaskState::from_bits(bits),
                // trace-cmd's table predates the idle state, and prints its bit as `W`.
                (None, "W") => TaskState::Sleeping,
                (None, letters) => TaskState::from_letters(letters.bytes()),
            }),
        }
    }

    /// The kernel's `dev_t`, which it prints as `major,minor`.
    pub fn device(self) -> Option<u32> {
        if let Self::Printed(text) = self
            && let Some((major, minor)) = first_word(text).split_once(',')
        {
            return Some(major.parse::<u32>().ok()? << 20 | minor.parse::<u32>().ok()?);
        }
        Some(self.number()? as u32)
    }
}

#[inline]
pub(super) fn from_bytes<'a>(places: &'a [Option<Field>], raw: &'a [u8]) -> Fields<'a> {
    std::array::from_fn(|index| match places.get(index) {
        Some(Some(field)) => Value::Binary(field, raw),
        _ => Value::Missing,
    })
}

/// `text` follows one of `layouts`, or else is words of the form `name=value`.
pub(super) fn from_text<'a>(names: &[&str], layouts: &[&str], text: &'a str) -> Fields<'a> {
    let after_first_name = names.first().and_then(|name| text.strip_prefix(name));
    if !after_first_name.is_some_and(|rest| rest.starts_with('=')) {
        for layout in layouts {
            let mut fields = [Value::Missing; MAX_FIELDS];
            if match_layout(names, layout, text, &mut fields).is_some() {
                return fields;
            }
        }
    }
    from_pairs(names, text)
}

/// A value reaches to the next of `names`, since the name of a task may hold spaces.
fn from_pairs<'a>(names: &[&str], text: &'a str) -> Fields<'a> {
    let mut fields = [Value::Missing; MAX_FIELDS];
    let mut open: Option<(usize, usize)> = None;
    for equals in memchr::memchr_iter(b'=', text.as_bytes()) {
        let is_key = |name: &&str| {
            let before = text[..equals].strip_suffix(name);
            before.is_some_and(|before| before.is_empty() || before.ends_with(' '))
        };
        let Some(index) = names.iter().position(is_key) else { continue };
        if let Some((earlier, start)) = open.replace((index, equals + 1)) {
            fields[earlier] = Value::Printed(&text[start..equals - names[index].len() - 1]);
        }
    }
    if let Some((index, start)) = open {
        fields[index] = Value::Printed(&text[start..]);
    }
    fields
}

/// In a layout, `{name}` is a number and `{name*}` is any text. More may follow the last of it.
fn match_layout<'a>(
    names: &[&str],
    layout: &str,
    text: &'a str,
    fields: &mut Fields<'a>,
) -> Option<()> {
    let Some((literal, layout)) = layout.split_once('{') else {
        return text.starts_with(layout).then_some(());
    };
    let (text, (name, layout)) = (text.strip_prefix(literal)?, layout.split_once('}')?);
    let end = match (name.ends_with('*'), layout.as_bytes().first()) {
        (true, None) => text.len(),
        (true, Some(next)) => {
            let ends = text.char_indices().take(MAX_TEXT_CHARS).map(|(end, _)| end);
            let mut ends = ends.filter(|&end| text.as_bytes()[end] == *next);
            ends.find(|&end| match_layout(names, layout, &text[end..], fields).is_some())?
        }
        (false, _) => {
            let digits = text.bytes().take_while(|&byte| byte.is_ascii_digit() || byte == b'-');
            let end = Some(digits.count()).filter(|&end| end > 0)?;
            match_layout(names, layout, &text[end..], fields).map(|()| end)?
        }
    };
    if let Some(index) = names.iter().position(|known| *known == name.trim_end_matches('*')) {
        fields[index] = Value::Printed(&text[..end]);
    }
    Some(())
}

fn first_word(text: &str) -> &str {
    &text[..text.bytes().position(|byte| byte == b' ').unwrap_or(text.len())]
}

fn parse_number(word: &str) -> Option<i64> {
    match word.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(|number| number as i64),
        None => word.parse().ok(),
    }
}
