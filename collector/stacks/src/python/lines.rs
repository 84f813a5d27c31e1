//! The three forms of a code object's line table.

/// For each run of instructions, the offset in bytes at which it ends and its line, or 0.
pub(super) fn decode(minor: u16, first_line: u32, table: &[u8]) -> Vec<(u32, u32)> {
    let (mut runs, mut end, mut line) = (Vec::new(), 0u32, first_line);
    if minor >= 11 {
        let mut bytes = table.iter().copied().peekable();
        while let Some(first) = bytes.next() {
            let body: Vec<u8> = std::iter::from_fn(|| bytes.next_if(|it| it & 0x80 == 0)).collect();
            let form = first >> 3 & 15;
            line = line.wrapping_add_signed(match form {
                10..=12 => i32::from(form) - 10,
                13 | 14 => signed_varint(&body),
                _ => 0,
            });
            end = end.saturating_add(2 * (u32::from(first & 7) + 1));
            runs.push((end, if form == 15 { 0 } else { line }));
        }
        return runs;
    }
    for &[len_bytes, step] in table.as_chunks().0 {
        let next = line.wrapping_add_signed((step as i8).into());
        end = end.saturating_add(len_bytes.into());
        // Before 3.10, the step follows the run.
        let (of_run, after) = match (minor, step as i8) {
            (9, _) => (line, next),
            (_, i8::MIN) => (0, line),
            _ => (next, next),
        };
        runs.push((end, of_run));
        line = after;
    }
    runs.extend((minor == 9).then_some((u32::MAX, line)));
    runs
}

/// Six bits in each byte, the lowest first. The lowest of all is the sign.
fn signed_varint(bytes: &[u8]) -> i32 {
    let len = bytes.iter().take(4).take_while(|&byte| byte & 0x40 != 0).count() + 1;
    let value = bytes.iter().take(len).rev().fold(0, |sum, byte| sum << 6 | i32::from(byte & 63));
    if value & 1 == 0 { value >> 1 } else { -(value >> 1) }
}
