//! One step through a frame of the JVM's generated code, on x86-64.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use ringscope_perf::now_ns;
use rustc_hash::FxHashMap;

use super::blobs::{Blob, Scope};
use super::methods::Method;
use super::structs::{Structs, TableSymbols};
use crate::memory::Memory;
use crate::named_code::{NamedCode, NamedLine};

/// The module of the JVM's stubs.
const STUBS: &str = "[jvm]";
/// How long code and methods are taken to stay where they were seen.
const FRESH_NS: u64 = 200_000_000;
const MAX_KEPT: usize = 200_000;
/// Below the frame pointer of an interpreted method.
const CALLER_SP_BELOW: u64 = 8;
const METHOD_BELOW: u64 = 24;
const BYTECODE_BELOW: u64 = 64;

/// The instruction, stack and frame pointers.
type Registers = [u64; 3];

pub(crate) struct Jvm(Mutex<State>);

enum State {
    /// Its tables are filled only once it runs.
    Unread(Memory, TableSymbols),
    Read(Box<Reader>),
    Unreadable,
}

struct Reader {
    vm: Structs,
    version: u64,
    /// By the start of their code.
    blobs: BTreeMap<u64, KnownBlob>,
    /// With when each was read.
    methods: FxHashMap<u64, (u64, Arc<Method>)>,
}

struct KnownBlob {
    blob: Blob,
    checked_ns: u64,
    /// By instruction, innermost first.
    names: FxHashMap<u64, Vec<NamedLine>>,
}

/// What ran in a frame, innermost first, and the caller's registers or the address that was missing.
pub(crate) type Step = (Vec<NamedLine>, Result<Registers, u64>);

impl Jvm {
    pub fn new(pid: u32, tables: TableSymbols) -> Option<Self> {
        Some(Self(State::Unread(Memory::open(pid).ok()?, tables).into()))
    }

    /// `None` if the code is not the JVM's. `is_code` says whether an address can be returned to.
    pub fn step(
        &self,
        registers: Registers,
        is_caller: bool,
        read_stack: impl Fn(u64) -> Result<u64, u64>,
        is_code: impl Fn(u64) -> bool,
    ) -> Option<Step> {
        let state = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let State::Unread(..) = state
            && let State::Unread(memory, tables) = std::mem::replace(state, State::Unreadable)
            && let Some(vm) = Structs::read(memory, tables)
        {
            let version = vm.get(0, "Abstract_VM_Version::_vm_major_version").unwrap_or(0);
            let (blobs, methods) = Default::default();
            *state = State::Read(Box::new(Reader { vm, version, blobs, methods }));
        }
        let State::Read(reader) = state else { return None };
        reader.step(registers, is_caller, &read_stack, &is_code)
    }
}

impl Reader {
    fn step(
        &mut self,
        [ip, sp, fp]: Registers,
        is_caller: bool,
        read_stack: &dyn Fn(u64) -> Result<u64, u64>,
        is_code: &dyn Fn(u64) -> bool,
    ) -> Option<Step> {
        let start = self.find_blob(ip)?;
        // The frame that ends at `top` has the return address, and below it the frame pointer.
        let leave = |top: u64| {
            Ok([read_stack(top.wrapping_sub(8))?, top, read_stack(top.wrapping_sub(16))?])
        };
        let blob = &self.blobs[&start].blob;
        if blob.name == "Interpreter" {
            let below = |distance| read_stack(fp.wrapping_sub(distance));
            let method = below(METHOD_BELOW).ok().and_then(|address| self.method(address));
            let name = method.map_or_else(
                || stub("Interpreter"),
                |method| {
                    // A running method has its position in a register, and an older one in its frame.
                    let at = below(BYTECODE_BELOW)
                        .ok()
                        .filter(|at| is_caller && method.code.contains(at));
                    (
                        method.named.clone(),
                        at.map_or(0, |at| method.line((at - method.code.start) as u32)),
                    )
                },
            );
            let caller = leave(fp.wrapping_add(16));
            let caller =
                caller.map(|[ip, top, fp]| [ip, below(CALLER_SP_BELOW).unwrap_or(top), fp]);
            return Some((vec![name], caller));
        }
        let whole = match blob.frame_bytes {
            0 => leave(fp.wrapping_add(16)),
            frame_bytes => leave(sp.wrapping_add(frame_bytes)),
        };
        let bare = read_stack(sp).map(|ip| [ip, sp.wrapping_add(8), fp]);
        let pushed = leave(sp.wrapping_add(16));
        let likeliest_first = match blob.frame_bytes {
            _ if is_caller => vec![whole],
            bytes if bytes == 0 || ip < blob.frame_complete => vec![bare, pushed, whole],
            _ => match self.vm.memory.bytes(ip, 7).as_deref() {
                // `pop rbp`; and then a comparison of `rsp`, a jump on that, and `ret`.
                Some([0x5d, ..]) => vec![pushed],
                Some([0x49, 0x3b, 0xa7 | 0x67, ..] | [0x0f, 0x87, .., 0xc3] | [0xc3, ..]) => {
                    vec![bare]
                }
                _ => vec![whole, bare, pushed],
            },
        };
        let found = likeliest_first.iter().find(|it| it.is_ok_and(|[ip, ..]| is_code(ip)));
        Some((self.names(start, ip), *found.unwrap_or(&whole)))
    }

    /// Returns its key.
    fn find_blob(&mut self, ip: u64) -> Option<u64> {
        let now_ns = now_ns();
        let known = self.blobs.range_mut(..=ip).next_back();
        if let Some((&start, known)) = known.filter(|(_, it)| ip < it.blob.code.end) {
            let is_fresh = now_ns < known.checked_ns + FRESH_NS;
            if is_fresh || known.blob.is_current(&self.vm) {
                known.checked_ns = if is_fresh { known.checked_ns } else { now_ns };
                return Some(start);
            }
            self.blobs.remove(&start);
        }
        let blob = Blob::containing(&self.vm, ip).filter(|blob| blob.code.contains(&ip))?;
        let start = blob.code.start;
        self.blobs.extract_if(blob.code.clone(), |_, _| true).for_each(drop);
        self.blobs
            .insert(start, KnownBlob { blob, checked_ns: now_ns, names: FxHashMap::default() });
        Some(start)
    }

    fn names(&mut self, start: u64, ip: u64) -> Vec<NamedLine> {
        let KnownBlob { blob, names, .. } = &self.blobs[&start];
        if let Some(names) = names.get(&ip) {
            return names.clone();
        }
        let (scopes, own_name) = (blob.scopes_at(&self.vm, self.version, ip), stub(&blob.name));
        let name = |(address, indices): Scope| {
            let method = self.method(address)?;
            let [from, to] = indices.map_or([0; 2], |both| both.map(|index| method.line(index)));
            Some((method.named.clone(), if from == to { to } else { 0 }))
        };
        let mut names: Vec<NamedLine> = scopes.into_iter().filter_map(name).collect();
        if names.is_empty() {
            names.push(own_name);
        }
        self.blobs.entry(start).and_modify(|known| drop(known.names.insert(ip, names.clone())));
        names
    }

    fn method(&mut self, address: u64) -> Option<Arc<Method>> {
        let now_ns = now_ns();
        if let Some((read_ns, method)) = self.methods.get_mut(&address) {
            if now_ns < *read_ns + FRESH_NS {
                return Some(method.clone());
            }
            if method.is_still_at(&self.vm, address) {
                *read_ns = now_ns;
                return Some(method.clone());
            }
        }
        if self.methods.len() >= MAX_KEPT {
            self.methods.clear();
        }
        let method = Arc::new(Method::read(&self.vm, self.version, address)?);
        self.methods.insert(address, (now_ns, method.clone()));
        Some(method)
    }
}

fn stub(name: &str) -> NamedLine {
    (NamedCode::new(&format!("[{name}]"), STUBS, ""), 0)
}
