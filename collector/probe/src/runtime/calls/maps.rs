//! Finding a mapping in `/proc/self/maps`. Unlike the dynamic linker's lists it takes no lock, and
//! it has full paths.

use crate::runtime::system::Descriptor;

/// Holds a line with the longest path.
const BUFFER_BYTES: usize = 4096 + 256;

pub struct Mapping<'a> {
    pub start: usize,
    pub end: usize,
    pub file_offset: u64,
    pub inode: u64,
    pub path: &'a [u8],
    /// The start and the end of the mapping of the same file's first bytes, if it can be read.
    pub file_start: Option<(usize, usize)>,
    pub is_readable: bool,
}

/// Passes the executable mapping that holds `address` to `found`.
pub fn find<T>(address: usize, found: impl FnOnce(&Mapping) -> Option<T>) -> Option<T> {
    let file = Descriptor::open(c"/proc/thread-self/maps", libc::O_RDONLY)?;
    let (mut buffer, mut len) = ([0; BUFFER_BYTES], 0);
    let mut last_file_start = None;
    loop {
        match file.read(&mut buffer[len..]).len() {
            0 => return None,
            read => len += read,
        }
        let whole = buffer[..len].iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        for (mut mapping, is_code) in buffer[..whole].split(|&byte| byte == b'\n').filter_map(parse)
        {
            if mapping.file_offset == 0 && mapping.inode != 0 && mapping.is_readable {
                last_file_start = Some((mapping.inode, (mapping.start, mapping.end)));
            }
            if (mapping.start..mapping.end).contains(&address) {
                let same_file = last_file_start.filter(|&(inode, _)| inode == mapping.inode);
                mapping.file_start = same_file.map(|(_, range)| range);
                return is_code.then(|| found(&mapping))?;
            }
        }
        buffer.copy_within(whole..len, 0);
        len -= whole;
    }
}

/// `start-end rwxp offset device inode   path`. Also says whether it is executable.
fn parse(line: &[u8]) -> Option<(Mapping<'_>, bool)> {
    let number = |field: &[u8], radix| u64::from_str_radix(str::from_utf8(field).ok()?, radix).ok();
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut range = fields.next()?.split(|&byte| byte == b'-');
    let access = fields.next()?;
    let mapping = Mapping {
        start: number(range.next()?, 16)? as usize,
        end: number(range.next()?, 16)? as usize,
        file_offset: number(fields.next()?, 16)?,
        inode: number(fields.nth(1)?, 10)?,
        path: fields.next().unwrap_or_default().trim_ascii_start(),
        file_start: None,
        is_readable: access.first() == Some(&b'r'),
    };
    Some((mapping, access.get(2) == Some(&b'x')))
}
