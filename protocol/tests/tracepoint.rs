//! The same fields come out of every kernel's layout.

use ringscope_protocol::tracepoint::{
    FormatError, SchedSwitchDecoder, TaskState, TracepointFormat,
};

/// A field's declaration and its bytes.
type Laid<'a> = (&'a str, Vec<u8>);

fn layout(fields: &[Laid<'_>], print_format: &str) -> (TracepointFormat, Vec<u8>) {
    let mut text = "name: example\nID: 7\nformat:\n".to_owned();
    let mut raw = Vec::new();
    for (declaration, bytes) in fields {
        let signed = u8::from(!declaration.contains("unsigned"));
        text += &format!(
            "\tfield:{declaration};\toffset:{};\tsize:{};\tsigned:{signed};\n",
            raw.len(),
            bytes.len()
        );
        raw.extend_from_slice(bytes);
    }
    (TracepointFormat::parse(&format!("{text}\nprint fmt: {print_format}\n")).unwrap(), raw)
}

fn int(value: i32) -> Vec<u8> {
    value.to_le_bytes().to_vec()
}

fn name(text: &str) -> Vec<u8> {
    format!("{text:\0<16}").into_bytes()
}

fn switch_fields(common_bytes: usize, state: Vec<u8>) -> Vec<Laid<'static>> {
    vec![
        ("unsigned char common_padding[1]", vec![0xaa; common_bytes]),
        ("char prev_comm[16]", name("before")),
        ("pid_t prev_pid", int(10)),
        ("int prev_prio", int(-1)),
        ("long prev_state", state),
        ("char next_comm[16]", name("after")),
        ("pid_t next_pid", int(20)),
        ("int next_prio", int(120)),
    ]
}

fn check_switch(format: &TracepointFormat, raw: &[u8], state: TaskState) {
    let switch = SchedSwitchDecoder::new(format).unwrap().decode(raw).unwrap();
    assert_eq!((switch.prev_comm, switch.prev_pid, switch.prev_prio), (&b"before"[..], 10, -1));
    assert_eq!((switch.next_comm, switch.next_pid, switch.next_prio), (&b"after"[..], 20, 120));
    assert_eq!(switch.prev_state, state);
}

#[test]
fn a_longer_common_header_and_a_32_bit_long_decode() {
    for (common_bytes, state) in
        [(8, 2i64.to_le_bytes().to_vec()), (12, 2i64.to_le_bytes().to_vec()), (8, int(2))]
    {
        let (format, raw) = layout(&switch_fields(common_bytes, state), "\"\"");
        check_switch(&format, &raw, TaskState::Uninterruptible);
    }
}

#[test]
fn names_behind_data_loc_and_rel_loc_decode() {
    let mut fields = switch_fields(8, int(0));
    fields[1] = ("__data_loc char[] prev_comm", int(7 << 16 | 36));
    fields[5] = ("__rel_loc char[] next_comm", int(6 << 16 | 15));
    let (format, mut raw) = layout(&fields, "\"\"");
    raw.extend_from_slice(b"before\0after\0");
    check_switch(&format, &raw, TaskState::Runnable);
    assert_eq!(SchedSwitchDecoder::new(&format).unwrap().decode(&raw[..raw.len() - 1]), None);
}

#[test]
fn the_formats_own_letters_say_what_a_state_is() {
    let linux_4_4 = r#""%s", __print_flags(REC->prev_state & (2048-1), "|", { 1, "S"} , { 2, "D" }, { 64, "x" }, { 128, "K" }, { 1024, "N" })"#;
    let states = [
        (64, TaskState::Dead),
        (130, TaskState::Uninterruptible),
        (1026, TaskState::Sleeping),
        (2048, TaskState::Runnable),
    ];
    for (bits, state) in states {
        let (format, raw) = layout(&switch_fields(8, int(bits)), linux_4_4);
        check_switch(&format, &raw, state);
    }
}

#[test]
fn every_shape_of_field_prints() {
    let fields = [
        ("short small", (-2i16).to_le_bytes().to_vec()),
        ("unsigned long big", u64::MAX.to_le_bytes().to_vec()),
        ("const void * pointer", int(0x1234)),
        ("unsigned long args[2]", [int(1), int(2)].concat()),
        ("__u8 address[3]", vec![1, 0xab, 3]),
        ("unsigned int vec", int(3)),
    ];
    let (format, raw) =
        layout(&fields, r#""%s", __print_symbolic(REC->vec, { 0, "HI" }, { 0x3, "NET_RX" })"#);
    let printed: Vec<String> =
        format.fields().map(|field| field.value(&raw).unwrap().to_string()).collect();
    assert_eq!(printed, ["-2", "18446744073709551615", "0x1234", "[1, 2]", "01ab03", "3"]);
    assert_eq!(format.field("vec").unwrap().symbol(3).as_deref(), Some("NET_RX"));
}

#[test]
fn a_bad_format_says_what_is_wrong() {
    assert_eq!(TracepointFormat::parse("ID: 1\n"), Err(FormatError::MissingLine("name:")));
    assert_eq!(
        TracepointFormat::parse("name: x\nID: 1\nfield:int a; offset:9;\n"),
        Err(FormatError::BadField(3))
    );
}
