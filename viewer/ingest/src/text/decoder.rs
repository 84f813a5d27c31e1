//! UTF-8, or the UTF-16 that a byte-order mark announces, to UTF-8 without a mark.

use encoding_rs::{Encoding, UTF_8};

pub(crate) struct Decoder {
    /// `None` for UTF-8, which is passed on without a copy.
    utf16: Option<encoding_rs::Decoder>,
    /// What is still to be dropped of the byte-order mark.
    mark_bytes: usize,
    decoded: String,
}

impl Decoder {
    pub fn new(head: &[u8]) -> Self {
        let (encoding, mark_bytes) = Encoding::for_bom(head).unwrap_or((UTF_8, 0));
        let utf16 = (encoding != UTF_8).then(|| encoding.new_decoder_without_bom_handling());
        Self { utf16, mark_bytes, decoded: String::new() }
    }

    /// UTF-8 input is not checked, so the result may be invalid or end inside a character.
    pub fn decode<'a>(&'a mut self, bytes: &'a [u8]) -> &'a [u8] {
        let (mark, bytes) = bytes.split_at(self.mark_bytes.min(bytes.len()));
        self.mark_bytes -= mark.len();
        let Some(utf16) = &mut self.utf16 else { return bytes };
        self.decoded.clear();
        self.decoded.reserve(utf16.max_utf8_buffer_length(bytes.len()).unwrap_or(0));
        let _ = utf16.decode_to_string(bytes, &mut self.decoded, false);
        self.decoded.as_bytes()
    }
}
