//! Finds a tracepoint's program in the object, and attaches it.

use aya::programs::tp_btf::BtfTracePointLinkId;
use aya::programs::{BtfTracePoint, Program, ProgramError};
use aya::{Btf, Ebpf};

pub fn attach(
    object: &mut Ebpf,
    tracepoint: &str,
    types: &Btf,
) -> Result<BtfTracePointLinkId, ProgramError> {
    let program: &mut BtfTracePoint = program_of(object, tracepoint);
    program.load(tracepoint, types)?;
    program.attach()
}

/// The program `rs_NAME`.
pub fn program_of<'a, P>(object: &'a mut Ebpf, name: &str) -> &'a mut P
where
    &'a mut P: TryFrom<&'a mut Program>,
{
    let program = object.program_mut(&format!("rs_{name}"));
    program.and_then(|program| program.try_into().ok()).expect("the object has it")
}
