//! Unwinding for aarch64, on any machine: the assembler takes any numbers for registers.

use std::process::Command;

use ringscope_protocol::perf::{EventAttr, Mapping, Record, Sample, SideRecord, sample_type};
use ringscope_stacks::{Arch, Ending, Files, Processes, SymbolTable, Symbolizer, Unwinder};

/// Register 30 is the link register, and 31 the stack pointer. No function has a frame pointer.
const FUNCTIONS: [(&str, &str); 3] = [
    ("leaf", ".cfi_def_cfa 31, 0"),
    ("middle", ".cfi_def_cfa 31, 32; .cfi_offset 30, -8"),
    ("root", ".cfi_def_cfa 31, 0; .cfi_undefined 30"),
];
const LOADED_AT: u64 = 0xffff_8000_0000;
/// What pointer authentication adds to a return address.
const SIGNATURE: u64 = 0x2a << 48;

#[test]
fn the_link_register_and_signed_return_addresses_lead_to_the_root() {
    let dir = tempfile::tempdir().unwrap();
    let source = FUNCTIONS.map(|(name, rules)| {
        format!(
            ".type {name}, %function; {name}: .cfi_startproc simple; .cfi_return_column 30; \
             {rules}; .zero 64; .cfi_endproc; .size {name}, 64\n"
        )
    });
    std::fs::write(dir.path().join("code.s"), source.concat()).unwrap();
    let mut cc = Command::new("cc");
    cc.current_dir(&dir).args([
        "-shared",
        "-nostdlib",
        "-Wl,--eh-frame-hdr",
        "-o",
        "code.so",
        "code.s",
    ]);
    assert!(cc.status().unwrap().success());
    let functions = SymbolTable::open(&dir.path().join("code.so")).unwrap().functions();
    let [leaf, middle, root] = [0, 1, 2].map(|index| LOADED_AT + functions[index].1.start + 8);

    let mut mapping = Mapping::default();
    (mapping.pid, mapping.address, mapping.len_bytes) = (1, LOADED_AT, 1 << 20);
    (mapping.path, mapping.executable) = (b"/code.so", true);
    let mut processes = Processes::new(Files::under(dir.path()));
    processes.apply(0, &SideRecord::Mmap(mapping));

    let mut attr = EventAttr::default();
    attr.sample_type = sample_type::REGS_USER | sample_type::STACK_USER;
    (attr.sample_regs_user, attr.sample_stack_user) = (Arch::Aarch64.register_mask(), 32);
    let (header, abi, frame_pointer, stack_pointer) = (9 | 96 << 48, 2, 0, 0x7000);
    let words = [
        &[header, abi, frame_pointer, middle, stack_pointer, leaf][..],
        &[32, 0, 0, 0, root | SIGNATURE, 32],
    ];
    let bytes: Vec<u8> = words.concat().iter().flat_map(|word| word.to_le_bytes()).collect();
    let sample = Sample::parse(Record::parse(&bytes).unwrap(), &attr).unwrap();

    let (mut places, mut symbolizer) = (Vec::new(), Symbolizer::new(None));
    let mut unwinder = Unwinder::new(Some(Arch::Aarch64));
    let ending = unwinder.unwind(&sample, &attr, processes.space(1, 0), &mut places);
    let names: Vec<_> =
        places.iter().map(|place| symbolizer.name(place).frames[0].function.clone()).collect();
    assert_eq!((names.join(" "), ending), ("leaf middle root".into(), Ending::Whole));
}
