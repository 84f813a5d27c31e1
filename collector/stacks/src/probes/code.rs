//! The instructions of a function that return or jump.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Mnemonic, OpKind, Register};

/// Instructions that an entry's probe may follow.
const PROLOGUE: [Mnemonic; 9] = {
    use Mnemonic::{Cmp, Endbr64, Lea, Mov, Movsxd, Movzx, Nop, Test, Xor};
    [Cmp, Endbr64, Lea, Mov, Movsxd, Movzx, Nop, Test, Xor]
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Branch {
    Return,
    To(u64),
    /// Through a register or a table: a `switch`, or a tail call.
    Indirect,
    /// Through a slot at a fixed address, as a tail call into a library is.
    ThroughSlot,
}

#[derive(Default)]
pub struct Code {
    /// The functions that it calls directly.
    pub calls: Vec<u64>,
    /// The first instruction that the kernel can emulate, if every call passes it once before the stack
    /// pointer moves. Any other costs a probe a second trap, which is slow in a virtual machine.
    pub cheap_entry: Option<u64>,
    pub branches: Vec<(u64, Branch)>,
    /// Whether any instruction pushes, or makes room on the stack.
    pub moves_stack: bool,
}

/// `None` if `bytes` may hold anything but instructions, since a probe would then corrupt it.
pub fn decode_x86_64(bytes: &[u8], addresses: &Range<u64>) -> Option<Code> {
    let (mut code, mut starts, mut is_prologue) = (Code::default(), Vec::new(), true);
    for instruction in Decoder::with_ip(64, bytes, addresses.start, DecoderOptions::NONE) {
        let reads_own_body = instruction.is_ip_rel_memory_operand()
            && (addresses.start + 1..addresses.end).contains(&instruction.ip_rel_memory_address());
        if instruction.is_invalid() || reads_own_body {
            return None;
        }
        starts.push(instruction.ip());
        let is_emulated = instruction.op0_kind() == OpKind::NearBranch64
            || (instruction.mnemonic() == Mnemonic::Push
                && instruction.op0_kind() == OpKind::Register);
        if is_prologue && is_emulated {
            code.cheap_entry = Some(instruction.ip());
        }
        is_prologue &= PROLOGUE.contains(&instruction.mnemonic())
            && instruction.op0_register() != Register::RSP;
        let branch = match (instruction.mnemonic(), instruction.op0_kind()) {
            (Mnemonic::Ret, _) => Branch::Return,
            (Mnemonic::Call, kind) => {
                code.calls.extend(
                    (kind == OpKind::NearBranch64).then(|| instruction.near_branch_target()),
                );
                continue;
            }
            (_, OpKind::NearBranch64) => Branch::To(instruction.near_branch_target()),
            (Mnemonic::Jmp, _) if instruction.is_ip_rel_memory_operand() => Branch::ThroughSlot,
            (Mnemonic::Jmp, _) => Branch::Indirect,
            (mnemonic, _) => {
                code.moves_stack |=
                    mnemonic == Mnemonic::Push || instruction.op0_register() == Register::RSP;
                continue;
            }
        };
        code.branches.push((instruction.ip(), branch));
    }
    // A C library jumps over the prefix of a locked instruction while it has one thread.
    let is_start = |to: u64| {
        starts.binary_search(&to).is_ok()
            || (to > addresses.start && bytes[(to - 1 - addresses.start) as usize] == 0xf0)
    };
    let is_sound = |&(_, branch): &(u64, Branch)| !matches!(branch, Branch::To(to) if addresses.contains(&to) && !is_start(to));
    let passes_again = |entry: u64, &(_, branch): &(u64, Branch)| match branch {
        Branch::To(to) => (addresses.start + 1..=entry).contains(&to),
        // A table may lead anywhere but before a push.
        Branch::Indirect => code.branches.first().is_some_and(|&(first, _)| first <= entry),
        _ => false,
    };
    code.cheap_entry =
        code.cheap_entry.filter(|&entry| !code.branches.iter().any(|it| passes_again(entry, it)));
    code.branches.iter().all(is_sound).then_some(code)
}

/// The same for arm64.
pub fn decode_arm64(bytes: &[u8], addresses: &Range<u64>) -> Option<Code> {
    let mut branches = Vec::new();
    for (word, at) in bytes.as_chunks().0.iter().zip(addresses.clone().step_by(4)) {
        let word = u32::from_le_bytes(*word);
        // The signed number of words in `bits` bits from `lowest` on.
        let target = |lowest: u32, bits: u32| {
            at.wrapping_add_signed(
                i64::from((word << (32 - lowest - bits)) as i32 >> (32 - bits)) * 4,
            )
        };
        let branch = match word {
            0xd65f_03c0 | 0xd65f_0bff | 0xd65f_0fff => Branch::Return,
            _ if word & 0xfc00_0000 == 0x1400_0000 => Branch::To(target(0, 26)),
            _ if word & 0xff00_0000 == 0x5400_0000 || word & 0x7e00_0000 == 0x3400_0000 => {
                Branch::To(target(5, 19))
            }
            _ if word & 0x7e00_0000 == 0x3600_0000 => Branch::To(target(5, 14)),
            _ if word & 0xffff_fc1f == 0xd61f_0000 => Branch::Indirect,
            // It loads a literal from its own body.
            _ if word & 0x3b00_0000 == 0x1800_0000 && addresses.contains(&target(5, 19)) => {
                return None;
            }
            _ => continue,
        };
        branches.push((at, branch));
    }
    Some(Code { branches, moves_stack: true, ..Code::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn x86(bytes: &[u8]) -> Option<Vec<(u64, Branch)>> {
        decode_x86_64(bytes, &(0x100..0x100 + bytes.len() as u64)).map(|code| code.branches)
    }

    #[test]
    fn a_byte_of_an_operand_is_no_return() {
        // mov $0xc3,%eax; je to the ret; jmp *%rax; ret
        let branches = x86(&[0xb8, 0xc3, 0, 0, 0, 0x74, 2, 0xff, 0xe0, 0xc3]).unwrap();
        assert_eq!(
            branches,
            [(0x105, Branch::To(0x109)), (0x107, Branch::Indirect), (0x109, Branch::Return)]
        );
    }

    #[test]
    fn code_that_may_hold_data_is_refused() {
        let table_after_ret = [0x48, 0x8d, 0x05, 1, 0, 0, 0, 0xc3, 0xc3];
        let jump_into_operand = [0xeb, 1, 0xb8, 0xc3, 0, 0, 0];
        for bytes in [&table_after_ret[..], &jump_into_operand, &[0xc3, 0xb8, 0]] {
            assert_eq!(x86(bytes), None);
        }
    }

    #[test]
    fn arm64_branches_have_their_targets() {
        // cbz x0, +8; b -8; br x16; ret
        let bytes = [0xb400_0040_u32, 0x17ff_fffe, 0xd61f_0200, 0xd65f_03c0].map(u32::to_le_bytes);
        let code = decode_arm64(bytes.as_flattened(), &(0x100..0x110)).unwrap();
        let branches: Vec<_> = code.branches.into_iter().map(|(_, branch)| branch).collect();
        assert_eq!(
            branches,
            [Branch::To(0x108), Branch::To(0xfc), Branch::Indirect, Branch::Return]
        );
    }
}
