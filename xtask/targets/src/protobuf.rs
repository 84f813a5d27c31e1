//! A protocol buffer as a list of fields, for changing one of them.

use ringscope_protocol::varint;

/// A tag and its value. That is without its length, if it has one.
pub type Field = (u64, Vec<u8>);

/// Empty unless all of it is fields.
pub fn split(mut bytes: &[u8]) -> Vec<Field> {
    let mut next = || {
        let tag = varint::take(&mut bytes)?;
        let len = match tag & 7 {
            0 => bytes.iter().position(|&byte| byte < 0x80)? + 1,
            1 => 8,
            2 => varint::take(&mut bytes)?.try_into().ok()?,
            5 => 4,
            _ => return None,
        };
        Some(((tag, bytes.split_off(..len)?.to_vec()), bytes.is_empty()))
    };
    let mut fields = Vec::new();
    while let Some((field, is_last)) = next() {
        fields.push(field);
        if is_last {
            return fields;
        }
    }
    Vec::new()
}

pub fn join(fields: &[Field]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (tag, content) in fields {
        varint::put(&mut bytes, *tag);
        if tag & 7 == 2 {
            varint::put(&mut bytes, content.len() as u64);
        }
        bytes.extend(content);
    }
    bytes
}
