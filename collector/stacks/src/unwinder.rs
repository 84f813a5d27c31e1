//! From one sample to the places on its stack.

use framehop::aarch64::{CacheAarch64, PtrAuthMask, UnwindRegsAarch64};
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64};
use framehop::{Error, FrameAddress, Unwinder as _};
use ringscope_protocol::perf::{EventAttr, Sample, sample_type};

use crate::space::{AddressSpace, Code, Place};
use crate::unwind_table::UnwindTable;

/// More than fit in the largest copy of a stack, unless the unwinder is going round in circles.
const MAX_FRAMES: usize = 4096;
/// Entries of a call chain from here up are no addresses, but say whose addresses follow.
const FIRST_MARKER: u64 = -4095_i64 as u64;
const KERNEL_MARKER: u64 = -128_i64 as u64;
const USER_MARKER: u64 = -512_i64 as u64;
const ABI_64_BIT: u64 = 2;
/// No user address on aarch64 is higher, and pointer authentication keeps its code above it.
const AARCH64_MAX_ADDRESS: u64 = (1 << 48) - 1;
/// Where x86-64's signal frame keeps the interrupted `rip`, `rsp` and `rbp`.
const SIGNAL_FRAME_OFFSETS: [u64; 3] = [168, 160, 120];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Arch {
    X86_64,
    Aarch64,
}

impl Arch {
    /// From what `uname -m` prints.
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "x86_64" => Some(Self::X86_64),
            "aarch64" | "arm64" => Some(Self::Aarch64),
            _ => None,
        }
    }

    /// The `sample_regs_user` that unwinding needs.
    pub fn register_mask(self) -> u64 {
        self.register_numbers().iter().fold(0, |mask, number| mask | 1 << number)
    }

    /// perf's numbers for the instruction, stack and frame pointers, and any link register.
    fn register_numbers(self) -> &'static [u32] {
        match self {
            Self::X86_64 => &[8, 7, 6],
            Self::Aarch64 => &[32, 31, 29, 30],
        }
    }
}

/// Why a stack has no more frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// It reached its root, or no stack was asked for.
    Whole,
    /// The kernel copied too little of the stack.
    CopyTooSmall,
    /// The way to a caller is not known.
    NoUnwindInfo,
    /// Frame pointers were followed as far as they led. Only the outermost function can tell
    /// whether that was the root: see [`Named::is_root`](crate::Named::is_root).
    FramePointers,
}

/// Where a thread is in its own code. A register that is not known is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UserRegisters {
    pub ip: u64,
    pub sp: u64,
    pub fp: u64,
    /// The link register of aarch64.
    pub lr: u64,
}

/// A thread's stack that was taken by other means than a perf sample.
#[derive(Clone, Debug, Default)]
pub struct RawStack {
    /// Return addresses, innermost first.
    pub kernel: Vec<u64>,
    pub user: Option<UserRegisters>,
    /// The user's memory from the stack pointer up.
    pub bytes: Vec<u8>,
    /// The stack may go on past `bytes`.
    pub is_cut_off: bool,
}

impl RawStack {
    /// About the memory that it takes.
    pub fn len_bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.kernel[..]) + self.bytes.len()
    }
}

struct StackCopy<'a> {
    registers: UserRegisters,
    bytes: &'a [u8],
    is_cut_off: bool,
    is_64_bit: bool,
}

/// Holds caches, so each thread needs one of its own.
pub struct Unwinder {
    arch: Option<Arch>,
    x86_64: CacheX86_64,
    aarch64: CacheAarch64,
    /// For code without a table, through which frame pointers are the only way.
    no_table: UnwindTable,
    stack_pointers: Vec<u64>,
}

enum Registers {
    X86_64(UnwindRegsX86_64),
    Aarch64(UnwindRegsAarch64),
}

impl Registers {
    fn sp(&self) -> u64 {
        match self {
            Self::X86_64(registers) => registers.sp(),
            Self::Aarch64(registers) => registers.sp(),
        }
    }
}

impl Unwinder {
    /// Without an architecture, copied stacks are not unwound.
    pub fn new(arch: Option<Arch>) -> Self {
        let (x86_64, aarch64, no_table, stack_pointers) = Default::default();
        Self { arch, x86_64, aarch64, no_table, stack_pointers }
    }

    /// Those of the last stack's places in user space. Empty unless a copy was unwound.
    pub fn stack_pointers(&self) -> &[u64] {
        &self.stack_pointers
    }

    /// Appends the sample's places, innermost first. A caller's place lies in its call instruction.
    pub fn unwind(
        &mut self,
        sample: &Sample<'_>,
        attr: &EventAttr,
        space: &AddressSpace,
        places: &mut Vec<Place>,
    ) -> Ending {
        let first = places.len();
        self.stack_pointers.clear();
        let has_user_chain = push_call_chain(sample, space, places);
        if places.len() == first {
            // Every architecture that is recorded keeps its kernel in the upper half.
            let in_kernel = sample.ip.filter(|ip| ip >> 63 == 1);
            places.extend(in_kernel.map(Place::in_kernel));
        }
        let has_copy = attr.sample_type & sample_type::STACK_USER != 0 && sample.user_abi != 0;
        let ending = match has_copy {
            _ if has_user_chain => Ending::FramePointers,
            true => match self.copy_in(sample, attr) {
                Some(copy) => self.unwind_copy(&copy, space, places),
                None => Ending::NoUnwindInfo,
            },
            false => Ending::Whole,
        };
        if places.len() == first {
            places.push(space.place(sample.ip.unwrap_or(0)));
        }
        ending
    }

    /// The same for a stack that is no sample.
    pub fn unwind_raw(
        &mut self,
        stack: &RawStack,
        space: &AddressSpace,
        places: &mut Vec<Place>,
    ) -> Ending {
        self.stack_pointers.clear();
        places.extend(stack.kernel.iter().map(|address| Place::in_kernel(address.wrapping_sub(1))));
        let Some(registers) = stack.user else { return Ending::Whole };
        let is_64_bit = registers.sp > u32::MAX.into();
        let copy =
            StackCopy { registers, bytes: &stack.bytes, is_cut_off: stack.is_cut_off, is_64_bit };
        self.unwind_copy(&copy, space, places)
    }

    fn unwind_copy(
        &mut self,
        copy: &StackCopy<'_>,
        space: &AddressSpace,
        places: &mut Vec<Place>,
    ) -> Ending {
        let UserRegisters { ip, sp, fp, lr } = copy.registers;
        let mut registers = match self.arch {
            Some(Arch::X86_64) => Registers::X86_64(UnwindRegsX86_64::new(ip, sp, fp)),
            Some(Arch::Aarch64) => {
                let mask = PtrAuthMask::from_max_known_address(AARCH64_MAX_ADDRESS);
                Registers::Aarch64(UnwindRegsAarch64::new_with_ptr_auth_mask(mask, lr, sp, fp))
            }
            None => return Ending::NoUnwindInfo,
        };
        let stack = copy.bytes;
        let read_word = |address: u64| {
            let at = address.checked_sub(sp).and_then(|at| usize::try_from(at).ok());
            let word = at.and_then(|at| stack.get(at..)?.first_chunk());
            word.copied().map(u64::from_le_bytes).ok_or(address)
        };
        let mut read_stack = |address| read_word(address).map_err(drop);
        let (mut address, mut is_caller, mut has_guessed) = (ip, false, false);
        for _ in 0..MAX_FRAMES {
            let place = space.place(address.wrapping_sub(is_caller.into()));
            if !place.is_mapped() {
                break;
            }
            let (frame_sp, is_generated) = (registers.sp(), matches!(place.code, Code::Jit(_)));
            if let (Some(jvm), true, Registers::X86_64(now)) =
                (&space.jvm, is_generated, &mut registers)
                && let Some((names, caller)) =
                    jvm.step([address, frame_sp, now.bp()], is_caller, read_word, |it| {
                        space.covers(it)
                    })
            {
                places.extend(names.iter().map(|(named, line)| Place::named(named, *line)));
                self.stack_pointers.extend(names.iter().map(|_| frame_sp));
                match caller {
                    Ok([ip, sp, fp]) if sp > frame_sp => *now = UnwindRegsX86_64::new(ip, sp, fp),
                    Err(at) if copy.is_cut_off && at > sp && is_near(sp, at) => {
                        return Ending::CopyTooSmall;
                    }
                    _ => break,
                }
                (address, is_caller) = (now.ip(), true);
                continue;
            }
            has_guessed |= is_generated;
            let elf = place.elf();
            let own_address = elf.and_then(|elf| elf.address_from_offset(place.offset));
            let table = own_address.and(elf).and_then(|elf| elf.unwind_table());
            let (table, lookup) = (table.unwrap_or(&self.no_table), own_address.unwrap_or(address));
            let frame = FrameAddress::from_return_address(lookup.wrapping_add(1))
                .filter(|_| is_caller)
                .unwrap_or(FrameAddress::from_instruction_pointer(lookup));
            is_caller = true;
            let step = match &mut registers {
                _ if !copy.is_64_bit => Err(Error::DidNotAdvance),
                Registers::X86_64(registers) if table.is_signal_trampoline(lookup) => {
                    is_caller = false;
                    leave_signal_frame(registers, &mut read_stack)
                }
                Registers::X86_64(registers) => {
                    table.x86_64.unwind_frame(frame, registers, &mut self.x86_64, &mut read_stack)
                }
                Registers::Aarch64(registers) => {
                    table.aarch64.unwind_frame(frame, registers, &mut self.aarch64, &mut read_stack)
                }
            };
            let is_at_entry = elf.is_some_and(|elf| elf.is_at_entry(lookup));
            let is_described = elf.is_some();
            places.push(place);
            self.stack_pointers.push(frame_sp);
            match step {
                Ok(Some(caller)) if !is_at_entry || space.covers(caller) => address = caller,
                _ if is_at_entry => return Ending::Whole,
                // Past generated code without frame pointers, any zero looks like the root.
                Ok(None) if is_described && has_guessed => return Ending::FramePointers,
                Ok(None) if is_described => return Ending::Whole,
                Err(Error::CouldNotReadStack(at)) if copy.is_cut_off && is_near(sp, at) => {
                    return Ending::CopyTooSmall;
                }
                _ => break,
            }
        }
        Ending::NoUnwindInfo
    }

    fn copy_in<'a>(&self, sample: &Sample<'a>, attr: &EventAttr) -> Option<StackCopy<'a>> {
        let (arch, mask) = (self.arch?, attr.sample_regs_user);
        let register = |index: usize| {
            let bit = Some(1u64 << arch.register_numbers()[index]).filter(|bit| mask & bit != 0)?;
            sample.user_regs.iter().nth((mask & (bit - 1)).count_ones() as usize)
        };
        let lr = if arch == Arch::Aarch64 { register(3)? } else { 0 };
        Some(StackCopy {
            registers: UserRegisters { ip: register(0)?, sp: register(1)?, fp: register(2)?, lr },
            bytes: sample.user_stack,
            // A copy that the kernel did not fill reaches to the top of the stack.
            is_cut_off: sample.user_stack.len() >= (attr.sample_stack_user as usize).min(60 << 10),
            is_64_bit: sample.user_abi == ABI_64_BIT,
        })
    }
}

/// Returns whether the chain has a part in user space.
fn push_call_chain(sample: &Sample<'_>, space: &AddressSpace, places: &mut Vec<Place>) -> bool {
    let (mut marker, mut is_caller, mut has_user_part) = (0, false, false);
    for entry in sample.callchain.iter() {
        let address = entry.wrapping_sub(is_caller.into());
        is_caller = entry < FIRST_MARKER;
        match marker {
            _ if entry >= FIRST_MARKER => marker = entry,
            KERNEL_MARKER => places.push(Place::in_kernel(address)),
            USER_MARKER => {
                has_user_part = true;
                // In code without frame pointers, the kernel follows whatever the register holds.
                let Some(place) = Some(space.place(address)).filter(Place::is_mapped) else {
                    break;
                };
                places.push(place);
            }
            _ => {}
        }
    }
    has_user_part
}

/// framehop cannot follow the expressions that describe this frame.
fn leave_signal_frame(
    registers: &mut UnwindRegsX86_64,
    read_stack: &mut impl FnMut(u64) -> Result<u64, ()>,
) -> Result<Option<u64>, Error> {
    let [ip, sp, fp] = SIGNAL_FRAME_OFFSETS.map(|offset| {
        let address = registers.sp().wrapping_add(offset);
        read_stack(address).map_err(|()| Error::CouldNotReadStack(address))
    });
    *registers = UnwindRegsX86_64::new(ip?, sp?, fp?);
    Ok(Some(registers.ip()))
}

/// Whether `address` can be on the same stack as `sp`, and is not just a stray value.
fn is_near(sp: u64, address: u64) -> bool {
    address.wrapping_sub(sp) < 8 << 20
}
