//! Decimal times to integer nanoseconds. A float would round those of a machine with long uptime.

/// `text` times 10 to the power of `scale`, as in `scaled(b"1.5", 3) == Some(1500)`.
#[inline]
pub(crate) fn scaled(text: &[u8], scale: u32) -> Option<i64> {
    let (sign, mut rest) = text.strip_prefix(b"-").map_or((1, text), |digits| (-1, digits));
    let mut value = 0;
    let whole = take_digits(&mut rest, &mut value, u32::MAX)?;
    let mut decimals = 0;
    let mut has_digit = whole > 0;
    if let [b'.', fraction @ ..] = rest {
        rest = fraction;
        has_digit |= rest.first().is_some_and(u8::is_ascii_digit);
        decimals = take_digits(&mut rest, &mut value, scale)?;
    }
    match rest {
        [] if has_digit => {
            (decimals..scale).try_for_each(|_| append_digit(&mut value, 0))?;
            Some(sign * i64::try_from(value).ok()?)
        }
        [b'e' | b'E', ..] => with_exponent(text, scale),
        _ => None,
    }
}

/// Takes all leading digits off `text`, and appends up to `most` to `value`. Returns how many.
#[inline]
fn take_digits(text: &mut &[u8], value: &mut u64, most: u32) -> Option<u32> {
    let mut count = 0;
    while let [digit @ b'0'..=b'9', rest @ ..] = *text {
        if count < most {
            append_digit(value, digit - b'0')?;
            count += 1;
        }
        *text = rest;
    }
    Some(count)
}

/// In wasm, `checked_mul` would be a call for each digit.
#[inline]
fn append_digit(value: &mut u64, digit: u8) -> Option<()> {
    (*value < u64::MAX / 10).then(|| *value = *value * 10 + u64::from(digit))
}

pub(crate) fn ns_from_seconds(text: &str) -> Option<i64> {
    scaled(text.as_bytes(), 9)
}

#[cold]
fn with_exponent(text: &[u8], scale: u32) -> Option<i64> {
    let value = str::from_utf8(text).ok()?.parse::<f64>().ok()? * 10f64.powi(scale as i32);
    (value.abs() < i64::MAX as f64).then(|| value.round() as i64)
}
