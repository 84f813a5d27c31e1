//! What is known of the running kernel's code, beyond its names.

/// The programs' own functions, and the kernel's that call them.
pub const MAX_TRACING_FRAMES: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It runs only because of the recording.
    Tracing,
    /// Its callers are whatever happened to run.
    InterruptEntry,
    Other,
}

const TRACING: [&str; 4] = ["bpf_prog_", "bpf_trace_run", "__bpf_trace_", "__traceiter_"];
#[rustfmt::skip]
const INTERRUPT_ENTRIES: [&str; 7] = [
    "asm_sysvec_", "asm_common_interrupt", "asm_fred_entrypoint_", "handle_softirqs",
    "__do_softirq", "do_interrupt_handler", "gic_handle_irq",
];

pub fn role(function: &str) -> Role {
    let is_among = |prefixes: &[&str]| prefixes.iter().any(|prefix| function.starts_with(prefix));
    match () {
        () if is_among(&TRACING) => Role::Tracing,
        () if is_among(&INTERRUPT_ENTRIES) => Role::InterruptEntry,
        () => Role::Other,
    }
}

/// Empty if it has none.
pub fn build_id() -> Vec<u8> {
    /// How its note begins: the lengths of the name and of a SHA-1, the type and the name.
    const HEAD: &[u8] = b"\x04\0\0\0\x14\0\0\0\x03\0\0\0GNU\0";
    let notes = std::fs::read("/sys/kernel/notes").unwrap_or_default();
    let mut candidates = notes.windows(HEAD.len() + 20);
    candidates.find_map(|note| note.strip_prefix(HEAD)).unwrap_or_default().to_vec()
}
