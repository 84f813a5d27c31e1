//! LEB128 integers, and the zigzag code that keeps small negative ones short.

/// Appends `value` in one to ten bytes.
#[inline(always)]
pub fn put(out: &mut Vec<u8>, value: u64) {
    if value < 0x80 { out.push(value as u8) } else { put_long(out, value) }
}

fn put_long(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Takes one integer off the front of `bytes`; `None` if it is cut short or too long.
#[inline(always)]
pub fn take(bytes: &mut &[u8]) -> Option<u64> {
    let (value, rest) = match **bytes {
        [byte @ ..0x80, ref rest @ ..] => (byte.into(), rest),
        _ => split_long(bytes)?,
    };
    *bytes = rest;
    Some(value)
}

fn split_long(mut bytes: &[u8]) -> Option<(u64, &[u8])> {
    let mut value = 0;
    let mut shift = 0;
    while shift < u64::BITS {
        let (&byte, rest) = bytes.split_first()?;
        bytes = rest;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some((value, bytes));
        }
        shift += 7;
    }
    None
}

#[inline]
pub fn zigzag_from_signed(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

#[inline]
pub fn signed_from_zigzag(code: u64) -> i64 {
    (code >> 1) as i64 ^ -((code & 1) as i64)
}
