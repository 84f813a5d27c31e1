//! A Java method: its name, its file and its lines.

use std::ops::Range;
use std::sync::Arc;

use super::structs::{Numbers, Structs};
use crate::named_code::NamedCode;

/// The module of Java's methods.
const JAVA: &str = "[java]";
const HAS_LINES: u64 = 1;
const MAX_LINES_BYTES: u64 = 1 << 16;

pub(super) struct Method {
    pub named: Arc<NamedCode>,
    /// The addresses of its bytecode.
    pub code: Range<u64>,
    /// Each line, after the index of the bytecode at which it begins.
    lines: Vec<(u32, u32)>,
    identity: [u64; 2],
}

impl Method {
    /// `None` unless there is one at `address`.
    pub fn read(vm: &Structs, version: u64, address: u64) -> Option<Self> {
        let constant = vm.get(address, "Method::_constMethod")?;
        let pool = vm.get(constant, "ConstMethod::_constants")?;
        let class = vm.get(pool, "ConstantPool::_pool_holder")?;
        if vm.get(class, "InstanceKlass::_constants")? != pool {
            return None;
        }
        let entries = pool.wrapping_add(vm.size("ConstantPool")?);
        let text = |index: u64| vm.symbol(vm.memory.word(entries, 8 * index)?);
        let name = text(vm.get(constant, "ConstMethod::_name_index")?)?;
        let class_name = vm.symbol(vm.get(class, "Klass::_name")?)?;
        let file = vm.get(pool, "ConstantPool::_source_file_name_index");
        let file = file.or_else(|| vm.get(class, "InstanceKlass::_source_file_name_index"));
        let package = &class_name[..class_name.rfind('/').map_or(0, |slash| slash + 1)];
        let file = file.and_then(text).map(|file| format!("{package}{file}"));
        // A hidden class's name ends in its address, which differs from run to run.
        let class_name = class_name.split("+0x").next()?.replace('/', ".");

        let start = constant.wrapping_add(vm.size("ConstMethod")?);
        let code = start..start.wrapping_add(vm.get(constant, "ConstMethod::_code_size")?);
        let end = constant.wrapping_add(8 * vm.get(constant, "ConstMethod::_constMethod_size")?);
        let flags = vm.get_any(constant, &["ConstMethod::_flags", "ConstMethod::_flags._flags"]);
        let table = flags.filter(|flags| flags & HAS_LINES != 0).and_then(|_| {
            vm.memory.bytes(code.end, end.checked_sub(code.end)?.min(MAX_LINES_BYTES) as usize)
        });
        Some(Self {
            named: NamedCode::new(&format!("{class_name}.{name}"), JAVA, &file.unwrap_or_default()),
            code,
            identity: identity(vm, address)?,
            lines: decode_lines(Numbers::new(&table.unwrap_or_default(), version)),
        })
    }

    /// False once its class was unloaded, and the memory used again. An ended process keeps it.
    pub fn is_still_at(&self, vm: &Structs, address: u64) -> bool {
        identity(vm, address).is_none_or(|now| now == self.identity)
    }

    /// 0 if it is not known.
    pub fn line(&self, bytecode_index: u32) -> u32 {
        let begun = self.lines.iter().filter(|it| it.0 <= bytecode_index);
        begun.max_by_key(|it| it.0).map_or(0, |it| it.1)
    }
}

/// Its constant part, and the symbol of its name.
fn identity(vm: &Structs, method: u64) -> Option<[u64; 2]> {
    let constant = vm.get(method, "Method::_constMethod")?;
    let entries =
        vm.get(constant, "ConstMethod::_constants")?.wrapping_add(vm.size("ConstantPool")?);
    Some([constant, vm.memory.word(entries, 8 * vm.get(constant, "ConstMethod::_name_index")?)?])
}

fn decode_lines(mut numbers: Numbers<'_>) -> Vec<(u32, u32)> {
    let (mut index, mut line) = (0u32, 0u32);
    let next = || {
        let steps = match *numbers.bytes.next()? {
            0 => return None,
            0xff => (numbers.signed()?, numbers.signed()?),
            both => ((both >> 3).into(), (both & 7).into()),
        };
        (index, line) = (index.wrapping_add_signed(steps.0), line.wrapping_add_signed(steps.1));
        Some((index, line))
    };
    std::iter::from_fn(next).collect()
}
