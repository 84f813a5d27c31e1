use insta::assert_snapshot;
use ringscope_model::Event;
use ringscope_model::time::TimeRange;

use super::{error, read, try_load};

const CLEAN: &str = "time,queue,load\n0,1200,0.5\n0.001,3,\n0.002,4,1.25\n";

#[test]
fn spreadsheets_read_as_the_clean_file_does() {
    assert_snapshot!(read(CLEAN), @r"
    3 events
    machine: 0 1200, 1000 3, 2000 4
    machine: 0 0.5, 2000 1.25
    ");
    let variants = [
        "time;queue;load\n0;1.200;0,5\n0,001;3;\n0,002;4;1,25\n",
        "Load, on Monday\n\ntime\tqueue\tload\n0\t1 200\t0.5\n\t\t\n0.001\t3\tNA\n0.002\t4\t1.25",
        "queue,\"Time (ms)\",load\n4,2,1.25\n3,1,\n\"1,200\",0,0.5\n",
        "time,queue,load\nms,-,-\n0,1200,0.5\n1,3,\n2,4,1.25\n",
        "time,name,value\n0,queue,1200\n0,load,0.5\n0.001,queue,3\n0.002,queue,4\n0.002,load,1.25\n",
        "at,queue,load\n2024-02-29T23:59:59.999Z,1200,.5\n2024-03-01T01:00:00+01:00,3,\n2024-03-01 00:00:00.001,4,1.25\n",
        "timestamp,queue,load\n1709251200000,1200,0.5\n1709251200001,3,\n1709251200002,4,1.25\n",
    ];
    let tracks = |file| read(file).split_once('\n').unwrap().1.to_owned();
    for variant in variants {
        assert_eq!(tracks(variant), tracks(CLEAN), "{variant}");
    }
}

#[test]
fn a_first_row_without_a_time_costs_that_row() {
    assert_snapshot!(read("time_ms,n\nNA,1\n0,2\n1,3\n"), @r"
    2 events
    machine: 0 2, 1000 3
    SkippedLines x1
    ");
}

#[test]
fn each_value_is_an_event() {
    let model = try_load(CLEAN.as_bytes()).unwrap();
    let text = |event: Event| {
        let details = model.details(event.details).unwrap();
        format!("{} {}", model.label_name(details.label), details.fields[0].1)
    };
    let events: Vec<_> = model.events(TimeRange::ALL).map(text).collect();
    assert_eq!(events, ["queue 1200", "load 0.5", "queue 3", "queue 4", "load 1.25"]);
}

#[test]
fn dates_are_on_the_wall_clock() {
    let model = try_load(b"date;time;n\n01.03.2024;00:00:01,5;7\n").unwrap();
    assert_eq!(model.range().start + model.wall_offset_ns.unwrap(), 1_709_251_201_500_000_000);
}

#[test]
fn perf_stat_intervals_add_up() {
    let file = "# started on Monday\n
     0.001000000,0.50,msec,task-clock,500000,100.00,0.5,CPUs utilized
     0.001000000,7,,page-faults,500000,100.00,14.0,K/sec
     0.001000000,<not supported>,,cycles,0,100.00,,
     0.001000000,,,,,0.3,stalled cycles per insn
     0.002000000,0,25,msec,task-clock,250000,100,00,0,25,CPUs utilized
     0.002000000,2,,page-faults,250000,100.00,,
";
    assert_snapshot!(read(file), @r"
    5 events
    machine: 0 0, 1000 500000, 2000 750000
    machine: 0 0, 1000 7, 2000 9
    ");
    assert_snapshot!(read("0.001;CPU0;3;;cs;9;100,00;;\n0.001;S0-D0;4;5;;cs;9;100,00;;\n"), @r"
    2 events
    machine: 0 0, 1000 3
    machine: 0 0, 1000 5
    ");
}

#[test]
fn what_can_be_read_in_two_ways_is_refused() {
    assert_snapshot!(error("time,n\n01/02/2024 10:00,1\n"), @r"
    file: line 2: the date 01/02/2024 10:00 can be read in more than one way; write dates as 2024-03-01T12:00:00Z
    ");
    assert_snapshot!(error("time\tn\n1\t1,234\n"), @r"
    file: line 2: the comma in 1,234 may mark decimals or thousands; write numbers as 1234.5
    ");
    assert_snapshot!(error("time,n\n1,2\n2,3\n3,1,5\n"), @r"
    file: line 4: it has more cells than the header; quote numbers that hold commas
    ");
    assert_snapshot!(error("price,weight\n1,2\n"), @r"
    file: this table is not a recording: counters as CSV need a column named `time`, or one of ISO dates, and columns of numbers
    ");
}
