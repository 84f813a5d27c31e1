//! Small Perfetto traces, written field by field.

use std::io::Write;

use flate2::write::ZlibEncoder;
use ringscope_protocol::varint;

/// What [`scheduling`] holds, as ftrace prints it.
pub const SCHEDULING_TEXT: &str = "# tracer: nop
 <idle>-0 (-------) [000] d..2. 1.000000: sched_switch: prev_comm=swapper prev_pid=0 prev_prio=120 prev_state=R ==> next_comm=app next_pid=11 next_prio=120
 <idle>-0 (-------) [001] d..2. 1.000100: sched_switch: prev_comm=swapper prev_pid=0 prev_prio=120 prev_state=R ==> next_comm=db next_pid=20 next_prio=100
 app-11 (10) [000] ..... 1.000200: tracing_mark_write: B|10|draw
 app-11 (10) [000] d..2. 1.001000: sched_switch: prev_comm=app prev_pid=11 prev_prio=120 prev_state=S ==> next_comm=swapper next_pid=0 next_prio=120
 db-20 (20) [001] d..2. 1.004000: sched_waking: comm=app pid=11 prio=120 target_cpu=000
 <idle>-0 (-------) [000] d..2. 1.004500: sched_switch: prev_comm=swapper prev_pid=0 prev_prio=120 prev_state=R ==> next_comm=app next_pid=11 next_prio=120
 app-11 (10) [000] ..... 1.005000: tracing_mark_write: E|10
 db-20 (20) [001] d..2. 1.006000: sched_switch: prev_comm=db prev_pid=20 prev_prio=100 prev_state=D ==> next_comm=swapper next_pid=0 next_prio=120
";

pub fn number(field: u64, value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    [field << 3, value].into_iter().for_each(|it| varint::put(&mut bytes, it));
    bytes
}

pub fn message(field: u64, parts: &[Vec<u8>]) -> Vec<u8> {
    let (mut bytes, content) = (Vec::new(), parts.concat());
    [field << 3 | 2, content.len() as u64].into_iter().for_each(|it| varint::put(&mut bytes, it));
    [bytes, content].concat()
}

pub fn text(field: u64, text: &str) -> Vec<u8> {
    message(field, &[text.into()])
}

fn packed(field: u64, values: &[u64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    values.iter().for_each(|&value| varint::put(&mut bytes, value));
    message(field, &[bytes])
}

pub fn packet(sequence: u64, parts: &[Vec<u8>]) -> Vec<u8> {
    message(1, &[parts.concat(), number(10, sequence)])
}

/// The later CPU comes first, one bundle is compressed, and the process tree is last.
pub fn scheduling() -> Vec<u8> {
    let switches = |names: [&str; 2], [times, states, tids, priorities, indices]: [&[u64]; 5]| {
        let columns = [packed(1, times), packed(2, states), packed(3, tids), packed(4, priorities)];
        [text(5, names[0]), text(5, names[1]), columns.concat(), packed(6, indices)].concat()
    };
    let waking = [(7, 1_004_000_000), (8, 11), (9, 0), (10, 120), (11, 2), (12, 1)];
    let of_second = [
        switches(
            ["db", "swapper"],
            [&[1_000_100_000, 5_900_000], &[0, 2], &[20, 0], &[100, 120], &[0, 1]],
        ),
        text(5, "app"),
        waking.map(|(field, value)| packed(field, &[value])).concat(),
    ];
    let of_first = switches(
        ["app", "swapper"],
        [&[1_000_000_000, 1_000_000, 3_500_000], &[0, 1, 0], &[11, 0, 11], &[120; 3], &[0, 1, 0]],
    );
    let print =
        |time, line| message(2, &[number(1, time), number(2, 11), message(3, &[text(2, line)])]);
    let first = [
        number(1, 0),
        print(1_000_200_000, "B|10|draw\n"),
        print(1_005_000_000, "E|10\n"),
        message(4, &[of_first]),
    ];
    let mut zlib = ZlibEncoder::new(Vec::new(), Default::default());
    zlib.write_all(&packet(1, &[message(1, &first)])).unwrap();
    let tree = [
        message(1, &[number(1, 10), text(3, "/usr/bin/shop"), text(3, "--fast")]),
        message(1, &[number(1, 20), text(3, "db")]),
        message(2, &[number(1, 11), number(3, 10)]),
    ];
    [
        packet(1, &[message(1, &[number(1, 1), message(4, &of_second)])]),
        message(1, &[message(50, &[zlib.finish().unwrap()])]),
        packet(2, &[message(2, &tree)]),
    ]
    .concat()
}

/// Thread 11 of process 10 writes with a clock of its own, which counts microseconds in steps. Its
/// second 1 is second 1.001 since boot.
pub fn track_events() -> Vec<u8> {
    let clock =
        |id, time, more: &[Vec<u8>]| message(1, &[number(1, id), number(2, time), more.concat()]);
    let event = |step_us, parts: &[Vec<u8>]| {
        packet(3, &[number(8, step_us), number(13, 2), message(11, parts)])
    };
    let interned = |field, id, name| message(field, &[number(1, id), text(2, name)]);
    let track = |id, parts: &[Vec<u8>]| packet(3, &[message(60, &[number(1, id), parts.concat()])]);
    let annotation = message(4, &[number(1, 1), message(11, &[text(10, "rows"), number(4, 7)])]);
    [
        packet(
            1,
            &[message(
                6,
                &[
                    clock(6, 5_001_000_000, &[]),
                    clock(3, 5_000_000_000, &[]),
                    clock(1, 1_700_000_000_000_000_000, &[]),
                ],
            )],
        ),
        packet(
            3,
            &[
                number(13, 1),
                message(59, &[number(58, 64), message(11, &[number(11, 100)])]),
                message(
                    6,
                    &[
                        clock(3, 1_000_000_000, &[]),
                        clock(64, 1_000_000, &[number(3, 1), number(4, 1000)]),
                    ],
                ),
                message(
                    12,
                    &[interned(1, 1, "shop"), interned(2, 1, "order"), interned(3, 1, "query")],
                ),
            ],
        ),
        track(101, &[number(5, 100), text(2, "Fetches")]),
        track(102, &[number(5, 100), text(2, "queue"), message(8, &[number(4, 10), number(5, 1)])]),
        event(100, &[number(9, 1), number(3, 1), number(10, 1), annotation]),
        event(100, &[number(9, 1), text(23, "C:\\pay")]),
        event(50, &[number(9, 1), number(11, 101), number(3, 1), text(23, "fetch")]),
        event(0, &[number(9, 4), number(11, 102), number(30, 2)]),
        event(150, &[number(9, 2)]),
        event(100, &[number(9, 4), number(11, 102), number(30, 3)]),
        event(0, &[number(9, 3), text(23, "paid")]),
        event(500, &[number(9, 2)]),
        event(250, &[number(9, 2), number(11, 101)]),
        // After a loss, the ids of names mean nothing.
        packet(
            3,
            &[
                number(42, 1),
                number(13, 2),
                number(8, 1),
                message(11, &[number(9, 3), number(10, 1)]),
            ],
        ),
        packet(
            1,
            &[message(
                60,
                &[number(1, 100), message(4, &[number(1, 10), number(2, 11), text(5, "app")])],
            )],
        ),
    ]
    .concat()
}
