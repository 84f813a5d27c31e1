//! The USDT probes of `.note.stapsdt`, with their arguments in the notation of the kernel's uprobes.

use object::{Architecture, Object, ObjectSection};

use crate::open::Parsed;

const NOTE_TYPE: u32 = 3;

/// One place of a probe. A probe may have several.
#[derive(Clone, Debug)]
pub struct UsdtProbe {
    pub provider: String,
    pub name: String,
    pub address: u64,
    /// A counter that tells the program whether to prepare the arguments.
    pub semaphore: Option<u64>,
    /// `None` for one that the kernel cannot fetch.
    pub arguments: Vec<Option<UsdtArgument>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UsdtArgument {
    /// Such as `%bx` or `-144(%bp)`.
    pub fetch: String,
    pub len_bytes: u32,
    pub is_signed: bool,
}

impl UsdtArgument {
    /// The note does not tell a pointer from a number.
    pub fn may_be_pointer(&self) -> bool {
        self.len_bytes == 8 && !self.is_signed && !self.fetch.starts_with('\\')
    }

    /// Its value, from the 64 bits that were fetched.
    pub fn value(&self, fetched: i64) -> i64 {
        let unused_bits = 64 - 8 * self.len_bytes;
        match self.is_signed {
            true => fetched << unused_bits >> unused_bits,
            false => ((fetched as u64) << unused_bits >> unused_bits) as i64,
        }
    }
}

pub fn probes(elf: &Parsed<'_>) -> Vec<UsdtProbe> {
    let mut notes =
        elf.section_by_name(".note.stapsdt").and_then(|it| it.data().ok()).unwrap_or_default();
    let base = elf.section_by_name(".stapsdt.base").map(|section| section.address());
    let is_x86 = elf.architecture() == Architecture::X86_64;
    let next_note = || {
        let word = |index: usize| Some(u32::from_le_bytes(*notes.get(index * 4..)?.first_chunk()?));
        let (name_bytes, body_bytes, kind) = (word(0)? as usize, word(1)? as usize, word(2)?);
        let rest = notes.get(12 + name_bytes.next_multiple_of(4)..)?;
        notes = rest.get(body_bytes.next_multiple_of(4)..).unwrap_or_default();
        Some((kind, rest.get(..body_bytes)?))
    };
    let probe = |(_, body): (u32, &[u8])| {
        let (addresses, texts) = body.split_first_chunk::<24>()?;
        let [address, noted_base, semaphore] =
            std::array::from_fn(|index| u64::from_le_bytes(addresses.as_chunks().0[index]));
        let shift = base.map_or(0, |base| base.wrapping_sub(noted_base));
        let mut texts = str::from_utf8(texts).ok()?.split('\0');
        let (provider, name) = (texts.next()?.to_owned(), texts.next()?.to_owned());
        let arguments = texts.next()?.replace(", ", ",");
        Some(UsdtProbe {
            provider,
            name,
            address: address.wrapping_add(shift),
            semaphore: (semaphore != 0).then(|| semaphore.wrapping_add(shift)),
            arguments: arguments.split_whitespace().map(|text| argument(text, is_x86)).collect(),
        })
    };
    std::iter::from_fn(next_note).filter(|&(kind, _)| kind == NOTE_TYPE).filter_map(probe).collect()
}

/// From `-4@-20(%rbp)`, or arm64's `8@[sp,16]`. The text is the file's, so only what parses is passed on.
fn argument(text: &str, is_x86: bool) -> Option<UsdtArgument> {
    let (size, operand) = text.split_once('@')?;
    let size =
        size.parse::<i32>().ok().filter(|size| [1, 2, 4, 8].contains(&size.unsigned_abs()))?;
    let register = if is_x86 { x86_register } else { arm64_register };
    let memory = match is_x86 {
        true => operand.strip_suffix(')').and_then(|it| it.split_once('(')),
        false => operand.strip_prefix('[').and_then(|it| it.strip_suffix(']')).map(|it| {
            it.split_once(',')
                .map_or(("", it), |(base, offset)| (offset.trim_start_matches('#'), base))
        }),
    };
    let fetch = match (memory, operand.trim_start_matches(['$', '#']).parse::<i64>()) {
        (Some(("", base)), _) => format!("+0(%{})", register(base)?),
        (Some((offset, base)), _) => {
            format!("{:+}(%{})", offset.parse::<i32>().ok()?, register(base)?)
        }
        (None, Ok(constant)) => format!("\\{constant}"),
        (None, Err(_)) => format!("%{}", register(operand)?),
    };
    Some(UsdtArgument { fetch, len_bytes: size.unsigned_abs(), is_signed: size < 0 })
}

fn x86_register(name: &str) -> Option<String> {
    let name = name.strip_prefix('%')?;
    let number = name
        .strip_prefix('r')
        .and_then(|it| it.trim_end_matches(['b', 'w', 'd']).parse::<u8>().ok());
    if let Some(number @ 8..=15) = number {
        return Some(format!("r{number}"));
    }
    let is_named = |full: &&str| {
        let low = format!("{}l", full.trim_end_matches('x'));
        name == low || name.strip_prefix(['r', 'e']).unwrap_or(name) == *full
    };
    ["ax", "bx", "cx", "dx", "si", "di", "bp", "sp"].into_iter().find(is_named).map(str::to_owned)
}

fn arm64_register(name: &str) -> Option<String> {
    let number =
        name.strip_prefix(['x', 'w']).and_then(|it| it.parse::<u8>().ok()).filter(|&it| it <= 30);
    number.map(|number| format!("x{number}")).or_else(|| (name == "sp").then(|| name.to_owned()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn operands_become_the_kernels_notation() {
        let fetch =
            |text, is_x86| super::argument(text, is_x86).map_or("none".to_owned(), |it| it.fetch);
        let x86 = [
            "8@%rbx",
            "-4@%r13d",
            "1@%sil",
            "1@%al",
            "8@-144(%rbp)",
            "8@(%rax)",
            "-4@$-1",
            "4@x(%rip)",
            "8@(%rax,%rdx,8)",
            "8@%xmm0",
        ];
        assert_eq!(
            x86.map(|it| fetch(it, true)).join(" "),
            r"%bx %r13 %si %ax -144(%bp) +0(%ax) \-1 none none none"
        );
        let arm64 = ["8@x19", "8@[sp,16]", "-4@[x0]", "4@5"];
        assert_eq!(arm64.map(|it| fetch(it, false)).join(" "), r"%x19 +16(%sp) +0(%x0) \5");
    }
}
