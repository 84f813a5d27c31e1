//! Numbers as people read them. Tables keep the exact values for sorting and copying.

const TIME_UNITS: [(u64, &str); 4] =
    [(1_000_000_000, "s"), (1_000_000, "ms"), (1_000, "µs"), (1, "ns")];

/// A length of time, to three significant digits: `1.25 ms`.
pub fn duration(ns: i64) -> String {
    // What rounds up to a thousand takes the next unit.
    let (unit_ns, unit) = time_unit(ns.saturating_add(ns / 1999));
    if unit_ns == 1 {
        return format!("{ns} ns");
    }
    format!("{} {unit}", three_digits(ns as f64 / unit_ns as f64))
}

/// A time since the start of the recording, to the nanosecond: `1.250 000 017 s`.
pub fn time(ns: i64) -> String {
    time_in_steps(ns, 1, 1_000_000_000)
}

/// A time with the decimals that tell multiples of `step_ns` apart, in the unit that suits `largest_ns`.
pub fn time_in_steps(ns: i64, step_ns: i64, largest_ns: i64) -> String {
    let (unit_ns, unit) = time_unit(largest_ns);
    let mut text = format!("{}{}", if ns < 0 { "-" } else { "" }, ns.unsigned_abs() / unit_ns);
    let decimals = unit_ns.ilog10().saturating_sub(step_ns.max(1).ilog10());
    for place in 0..decimals {
        match place {
            0 => text.push('.'),
            3 | 6 => text.push('\u{2009}'),
            _ => {}
        }
        let digit = ns.unsigned_abs() / (unit_ns / 10u64.pow(place + 1)) % 10;
        text.push(char::from(b'0' + digit as u8));
    }
    format!("{text} {unit}")
}

/// A whole number with its thousands apart: `2,125,430`.
pub fn count(value: u64) -> String {
    let digits = value.to_string();
    let mut text = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// A count with its noun: `1 event`, `1,200 events`.
pub fn counted(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(value), if value == 1 { "" } else { "s" })
}

/// A number in full if it is whole, and otherwise to three significant digits.
pub fn number(value: f64) -> String {
    if value.abs() < 1e18 && (value.fract() == 0.0 || value.abs() >= 1000.0) {
        format!("{}{}", if value < 0.0 { "-" } else { "" }, count(value.abs().round() as u64))
    } else {
        three_digits(value)
    }
}

/// A short number with a prefix that suits its unit: `1.5 MiB`, `12 ms/s`, `3.2 k faults`.
pub fn quantity(value: f64, unit: &str) -> String {
    let (base_unit, per) = unit.strip_suffix("/s").map_or((unit, ""), |base| (base, "/s"));
    let scaled = |base: f64, prefixes: [&'static str; 7]| {
        let power = (value.abs().log(base) + 1e-9).clamp(0.0, 6.0) as usize;
        (three_digits(value / base.powi(power as i32)), prefixes[power])
    };
    match base_unit {
        "ns" => format!("{}{per}", duration(value as i64)),
        "bytes" | "B" => {
            let (digits, prefix) = scaled(1024.0, ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]);
            format!("{digits} {prefix}B{per}")
        }
        _ => {
            let (digits, prefix) = scaled(1000.0, ["", "k", "M", "G", "T", "P", "E"]);
            let space = if matches!(base_unit, "" | "%") { "" } else { " " };
            format!("{digits}{prefix}{space}{unit}")
        }
    }
}

/// Numbers as the kernel lists CPUs: `0-3,8`.
pub fn ranges(mut numbers: Vec<u32>) -> String {
    numbers.sort_unstable();
    let runs = numbers.chunk_by(|a, b| b - a == 1).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}

/// A part of one, as a percentage: `12.5%`.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

fn time_unit(ns: i64) -> (u64, &'static str) {
    let fits = |(unit_ns, _): &(u64, &str)| ns.unsigned_abs() >= *unit_ns;
    TIME_UNITS.into_iter().find(fits).unwrap_or(TIME_UNITS[3])
}

fn three_digits(value: f64) -> String {
    let decimals = (2.0 - value.abs().log10().floor()).clamp(0.0, 9.0) as usize;
    let text = format!("{value:.decimals$}");
    if text.contains('.') {
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    } else {
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_keep_three_digits() {
        let texts = [0, 999, 1_000, 1_254_000, -32_500_000, 125_000_000_000].map(duration);
        assert_eq!(texts, ["0 ns", "999 ns", "1 µs", "1.25 ms", "-32.5 ms", "125 s"]);
    }

    #[test]
    fn times_show_the_digits_of_their_step() {
        assert_eq!(time(1_250_000_017), "1.250\u{2009}000\u{2009}017 s");
        assert_eq!(time_in_steps(1_250_000_000, 50_000_000, 2_000_000_000), "1.25 s");
        assert_eq!(time_in_steps(20_000_000, 10_000_000, 90_000_000), "20 ms");
    }

    #[test]
    fn quantities_take_the_prefixes_of_their_unit() {
        assert_eq!(quantity(1_572_864.0, "bytes"), "1.5 MiB");
        assert_eq!(quantity(12e6, "ns/s"), "12 ms/s");
        assert_eq!(quantity(3_200.0, "/s"), "3.2k/s");
        assert_eq!(quantity(0.0, "%"), "0%");
        assert_eq!(number(-2_125_430.0), "-2,125,430");
    }
}
