//! The pieces of HotSpot's code cache: compiled methods, the interpreter, and stubs.

use std::ops::Range;

use super::structs::{Numbers, Structs, c_string};
use crate::memory::field;

const FREE_SEGMENT: u8 = 0xff;
const MAX_HEAPS: u64 = 8;
const MAX_HOPS: usize = 4096;
const MAX_TABLE_BYTES: u64 = 4 << 20;
const MAX_INLINE_DEPTH: usize = 64;
/// Code this shortly before a described instruction is taken to belong to it.
const NEAR_BYTES: u32 = 64;

pub(super) struct Blob {
    pub address: u64,
    pub code: Range<u64>,
    pub name: String,
    /// With the return address. 0 if it has no frame of a fixed size.
    pub frame_bytes: u64,
    /// The address from which its frame is built.
    pub frame_complete: u64,
    /// For a compiled method, the method and a number that no other has.
    pub compiled: Option<(u64, u64)>,
    scopes: Option<Scopes>,
}

/// Which methods, and where in them, the instructions of compiled code stand for.
struct Scopes {
    /// Offsets in the code, each with one in `data`.
    by_offset: Vec<(u32, u32)>,
    data: Vec<u8>,
    methods: u64,
}

/// A method's address, and the indices of the bytecodes between which it is.
pub(super) type Scope = (u64, Option<[u32; 2]>);

impl Blob {
    pub fn containing(vm: &Structs, pc: u64) -> Option<Self> {
        let address = find_start(vm, pc)?;
        let name = c_string(&vm.memory, vm.get(address, "CodeBlob::_name")?)?;
        let from_start = |name| Some(address.wrapping_add(vm.get(address, name)?));
        let start = vm
            .get(address, "CodeBlob::_code_begin")
            .or_else(|| from_start("CodeBlob::_code_offset"))?;
        let method = || vm.get_any(address, &["CompiledMethod::_method", "nmethod::_method"]);
        let compiled = name.ends_with("nmethod").then(|| method().zip(compile_id(vm, address)));
        let complete = vm.get(address, "CodeBlob::_frame_complete_offset")? as i16;
        Some(Self {
            address,
            code: start..from_start("CodeBlob::_size").filter(|&end| pc < end)?,
            frame_bytes: 8 * (vm.get(address, "CodeBlob::_frame_size")? as i32).max(0) as u64,
            frame_complete: start.wrapping_add(complete.max(0) as u64),
            scopes: compiled.flatten().and_then(|_| Scopes::read(vm, address)),
            compiled: compiled.flatten(),
            name,
        })
    }

    /// False once other code has taken its place. An ended process keeps what it had.
    pub fn is_current(&self, vm: &Structs) -> bool {
        self.compiled.zip(compile_id(vm, self.address)).is_none_or(|((_, then), now)| then == now)
    }

    /// The methods that run at `pc`, innermost first. Only calls and safepoints are described, so
    /// for code far from one these are the methods that those before and after it share.
    pub fn scopes_at(&self, vm: &Structs, version: u64, pc: u64) -> Vec<Scope> {
        let find = |scopes: &Scopes| {
            let offset = u32::try_from(pc.checked_sub(self.code.start)?).ok()?;
            let index = scopes.by_offset.partition_point(|it| it.0 < offset);
            let &(next_offset, next) = scopes.by_offset.get(index)?;
            let mut chain = scopes.chain(vm, version, next);
            if next_offset - offset > NEAR_BYTES {
                let before = scopes.chain(vm, version, scopes.by_offset[index.checked_sub(1)?].1);
                let pairs = || chain.iter().rev().zip(before.iter().rev());
                let same = pairs().take_while(|(one, other)| one == other).count();
                let earlier = pairs().nth(same).filter(|(one, other)| one.0 == other.0);
                let earlier = earlier.and_then(|(_, other)| other.1);
                chain.drain(..chain.len() - same - usize::from(earlier.is_some()));
                if let Some((indices, earlier)) = chain.first_mut()?.1.as_mut().zip(earlier) {
                    indices[0] = earlier[0];
                }
            }
            Some(chain).filter(|chain| !chain.is_empty())
        };
        let itself = || Vec::from_iter(self.compiled.map(|(method, _)| (method, None)));
        self.scopes.as_ref().and_then(find).unwrap_or_else(itself)
    }
}

impl Scopes {
    fn read(vm: &Structs, blob: u64) -> Option<Self> {
        let get = |name| vm.get(blob, name);
        let (pcs, data, methods) = match get("nmethod::_immutable_data") {
            // Java 25.
            Some(start) => {
                let at = |name| Some(start.wrapping_add(get(name)?));
                let data =
                    at("nmethod::_scopes_data_offset")?..at("nmethod::_immutable_data_size")?;
                let methods = get("CodeBlob::_mutable_data")?
                    .wrapping_add(get("CodeBlob::_relocation_size")?);
                (at("nmethod::_scopes_pcs_offset")?..data.start, data, methods)
            }
            None => {
                let at = |name| Some(blob.wrapping_add(get(name)?));
                let pcs = at("nmethod::_scopes_pcs_offset")?..at("nmethod::_dependencies_offset")?;
                let data = get("CompiledMethod::_scopes_data_begin")?..pcs.start;
                (pcs, data, at("nmethod::_metadata_offset")?)
            }
        };
        let read = |range: Range<u64>| {
            let len_bytes =
                range.end.checked_sub(range.start).filter(|&it| it <= MAX_TABLE_BYTES)?;
            vm.memory.bytes(range.start, len_bytes as usize)
        };
        let offset_at = vm.address(0, "PcDesc::_pc_offset")?;
        let scope_at = vm.address(0, "PcDesc::_scope_decode_offset")?;
        let pcs = read(pcs)?;
        let entries = pcs.chunks_exact(vm.size("PcDesc").filter(|&size| size > 0)? as usize);
        let entries =
            entries.map(|it| (field::<4>(it, offset_at) as u32, field::<4>(it, scope_at) as u32));
        Some(Self {
            by_offset: entries.filter(|it| it.1 != 0).collect(),
            data: read(data)?,
            methods,
        })
    }

    fn chain(&self, vm: &Structs, version: u64, mut offset: u32) -> Vec<Scope> {
        let next = || {
            let data = self.data.get(offset as usize..).filter(|_| offset != 0)?;
            let mut numbers = Numbers::new(data, version);
            offset = numbers.unsigned()?;
            let method =
                vm.memory.word(self.methods, 8 * u64::from(numbers.unsigned()?.checked_sub(1)?))?;
            Some((method, Some([numbers.unsigned()?.saturating_sub(1); 2])))
        };
        std::iter::from_fn(next).take(MAX_INLINE_DEPTH).collect()
    }
}

fn compile_id(vm: &Structs, blob: u64) -> Option<u64> {
    vm.get(blob, "nmethod::_compile_id")
}

/// A heap has a byte for each of its segments, which says how far back to look for the block's start.
fn find_start(vm: &Structs, pc: u64) -> Option<u64> {
    let heaps = vm.get(0, "CodeCache::_heaps")?;
    // The length is an array's first field, which Java 11 does not describe.
    let count = vm.memory.word(heaps, 0u8)? & u64::from(u32::MAX);
    let list = vm.get(heaps, "GrowableArray<int>::_data")?;
    (0..count.min(MAX_HEAPS)).find_map(|index| {
        let heap = vm.memory.word(list, 8 * index)?;
        let bound = |space, name| vm.get(vm.address(heap, space)?, name);
        let low = bound("CodeHeap::_memory", "VirtualSpace::_low")?;
        let high = bound("CodeHeap::_memory", "VirtualSpace::_high")?;
        let map = bound("CodeHeap::_segmap", "VirtualSpace::_low")?;
        let bits = vm.get(heap, "CodeHeap::_log2_segment_size").filter(|&bits| bits < 32)?;
        let mut segment = (low..high).contains(&pc).then(|| (pc - low) >> bits)?;
        for _ in 0..MAX_HOPS {
            match vm.memory.bytes(map.wrapping_add(segment), 1)?[0] {
                0 => return (low + (segment << bits)).checked_add(vm.size("HeapBlock")?),
                FREE_SEGMENT => break,
                back => segment = segment.checked_sub(back.into())?,
            }
        }
        None
    })
}
