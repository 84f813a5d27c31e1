//! The offsets of the kernel's per-CPU variables, from its BTF. aya does not disclose them.

const MAGIC: u32 = 0xeb9f;
const PER_CPU_SECTION: &[u8] = b".data..percpu";
const KIND_DATASEC: u32 = 15;

pub struct PerCpuVariables<'a>(Vec<(&'a [u8], u32)>);

impl<'a> PerCpuVariables<'a> {
    /// `None` if the BTF lists none, or has a kind of type that is unknown here.
    pub fn parse(btf: &'a [u8]) -> Option<Self> {
        let word = |at: usize| Some(u32::from_ne_bytes(*btf.get(at..)?.first_chunk()?));
        let offset = |at: usize| word(at).map(|offset| offset as usize);
        let header_bytes = offset(4).filter(|_| word(0).is_some_and(|it| it & 0xffff == MAGIC))?;
        let (mut at, strings) = (header_bytes + offset(8)?, header_bytes + offset(16)?);
        let end = at + offset(12)?;
        let name = |at: usize| btf.get(strings + offset(at)?..)?.split(|&byte| byte == 0).next();

        // Where each type begins, by its id, and the entries of the section.
        let (mut types, mut entries) = (vec![0], 0..0);
        while at < end {
            let info = word(at + 4)?;
            let (kind, count) = (info >> 24 & 0x1f, (info & 0xffff) as usize);
            let tail_bytes = match kind {
                2 | 7..=12 | 16 | 18 => 0,
                1 | 14 | 17 => 4,
                3 => 12,
                6 | 13 => 8 * count,
                4 | 5 | KIND_DATASEC | 19 => 12 * count,
                _ => return None,
            };
            if kind == KIND_DATASEC && name(at)? == PER_CPU_SECTION {
                entries = at + 12..at + 12 + tail_bytes;
            }
            types.push(at);
            at += 12 + tail_bytes;
        }
        let variable = |at| Some((name(*types.get(offset(at)?)?)?, word(at + 4)?));
        entries.step_by(12).map(variable).collect::<Option<_>>().map(Self)
    }

    pub fn offset_of(&self, name: &str) -> Option<i64> {
        self.0.iter().find(|(it, _)| *it == name.as_bytes()).map(|&(_, offset)| offset.into())
    }
}
