//! Decimal times to integer nanoseconds. A float would round those of a machine with long uptime.

/// `text` times 10 to the power of `scale`, as in `scaled(b"1.5", 3) == Some(1500)`.
#[inline]
pub(super) fn scaled(text: &[u8], scale: u32) -> Option<i64> {
    let (sign, digits) = text.strip_prefix(b"-").map_or((1, text), |digits| (-1, digits));
    let (mut value, mut decimals, mut has_digit) = (0i64, None, false);
    for &byte in digits {
        match (byte, &mut decimals) {
            (b'0'..=b'9', Some(count)) if *count == scale => {}
            (b'0'..=b'9', count) => {
                value = value.checked_mul(10)?.checked_add((byte - b'0').into())?;
                *count = count.map(|count| count + 1);
            }
            (b'.', None) => decimals = Some(0),
            (b'e' | b'E', _) => return with_exponent(text, scale),
            _ => return None,
        }
        has_digit |= byte != b'.';
    }
    value.checked_mul(sign * 10i64.pow(scale - decimals.unwrap_or(0))).filter(|_| has_digit)
}

pub(super) fn ns_from_seconds(text: &str) -> Option<i64> {
    scaled(text.as_bytes(), 9)
}

#[cold]
fn with_exponent(text: &[u8], scale: u32) -> Option<i64> {
    let value = str::from_utf8(text).ok()?.parse::<f64>().ok()? * 10f64.powi(scale as i32);
    (value.abs() < i64::MAX as f64).then(|| value.round() as i64)
}
