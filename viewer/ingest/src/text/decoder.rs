//! UTF-8 or UTF-16, with or without a byte-order mark, to UTF-8 without one.

type UnitFromBytes = fn([u8; 2]) -> u16;

pub(crate) struct Decoder {
    /// `None` for UTF-8.
    utf16: Option<UnitFromBytes>,
    /// What is still to be dropped of the byte-order mark.
    mark_bytes: usize,
    /// The start of a UTF-16 character whose end has not come yet.
    unfinished: Vec<u8>,
    decoded: String,
}

impl Decoder {
    pub fn new(head: &[u8]) -> Self {
        let (utf16, mark_bytes): (Option<UnitFromBytes>, _) = match head {
            [0xef, 0xbb, 0xbf, ..] => (None, 3),
            [0xff, 0xfe, ..] => (Some(u16::from_le_bytes), 2),
            [0xfe, 0xff, ..] => (Some(u16::from_be_bytes), 2),
            [1..=0x7f, 0, 1..=0x7f, 0, ..] => (Some(u16::from_le_bytes), 0),
            [0, 1..=0x7f, 0, 1..=0x7f, ..] => (Some(u16::from_be_bytes), 0),
            _ => (None, 0),
        };
        Self { utf16, mark_bytes, unfinished: Vec::new(), decoded: String::new() }
    }

    /// UTF-8 input is passed on unchecked, so the result may be invalid or end inside a character.
    pub fn decode<'a>(&'a mut self, bytes: &'a [u8]) -> &'a [u8] {
        let (mark, bytes) = bytes.split_at(self.mark_bytes.min(bytes.len()));
        self.mark_bytes -= mark.len();
        let Some(unit_from_bytes) = self.utf16 else { return bytes };

        self.unfinished.extend_from_slice(bytes);
        let (mut pairs, _) = self.unfinished.as_chunks::<2>();
        if let [before @ .., last] = pairs
            && (0xd800..0xdc00).contains(&unit_from_bytes(*last))
        {
            pairs = before;
        }
        let characters = char::decode_utf16(pairs.iter().map(|&pair| unit_from_bytes(pair)));
        self.decoded.clear();
        self.decoded.extend(characters.map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER)));
        let used_bytes = pairs.len() * 2;
        self.unfinished.drain(..used_bytes);
        self.decoded.as_bytes()
    }
}
