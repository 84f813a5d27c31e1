//! The lines of `/proc/PID/maps`. Paths are bytes, for which the procfs crate refuses the whole file.

use ringscope_protocol::perf::Mapping;

/// An executable mapping, from `start-end perms offset device inode path`.
pub(crate) fn parse_maps_line(line: &[u8]) -> Option<Mapping<'_>> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut field = || str::from_utf8(fields.next()?).ok();
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let (start, end) = field()?.split_once('-')?;
    let mut mapping = Mapping::default();
    mapping.executable = field()?.contains('x');
    mapping.address = hex(start)?;
    mapping.len_bytes = hex(end)?.checked_sub(mapping.address)?;
    mapping.file_offset = hex(field()?)?;
    mapping.inode = field().and(field())?.parse().ok()?;
    mapping.path = fields.next().unwrap_or_default().trim_ascii_start();
    mapping.executable.then_some(mapping)
}
