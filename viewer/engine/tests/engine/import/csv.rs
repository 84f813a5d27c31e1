use insta::assert_snapshot;
use ringscope_model::time::TimeRange;
use ringscope_model::{Event, TrackKind};

use super::{case, error, read, try_load};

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
        "time,\"queue\n(jobs)\",load\n0,1200,0.5\n# said \"a,\"b\n0.001,3,\"\n\"\n0.002,4,1.25\n",
        "time, \"queue\", load\n0 s, 1200, 0.5\n1ms, 3,\n2000 µs, 4, 1.25\n",
        "time,queue,load\n０,１２００,０．５\n0.001,3,\n0.002,4,1.25\n",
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
        let details = model.details.get(event.details).unwrap();
        format!("{} {}", model.label_name(details.label), details.fields[0].1)
    };
    let events: Vec<_> = model.events.during(TimeRange::ALL).map(text).collect();
    assert_eq!(events, ["queue 1200", "load 0.5", "queue 3", "queue 4", "load 1.25"]);
}

#[test]
fn dates_are_on_the_wall_clock() {
    let model = try_load(b"date;time;n\n01.03.2024;00:00:01,5;7\n").unwrap();
    assert_eq!(
        model.range().start + model.clock.wall_offset_ns().unwrap(),
        1_709_251_201_500_000_000
    );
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
    assert!(error("time,n\n1,\"2\n2,3\n").contains("line 2: a quote is never closed"));
    for unit in ["time (ticks)", "date", "time (\u{fffd}s)"] {
        assert!(error(&format!("{unit},n\n45352,1\n")).contains("has no known unit"), "{unit}");
    }
    assert!(error("time,n\n45352.5,1\n45352.500011574,2\n").contains("has no known unit"));
    assert_eq!(times_ms("time,n\n45352.5,1\n45353.500017,2\n"), [0, 1000]);
    assert_eq!(error("time,n\n"), "file: this table has a header and no rows");
    assert!(error("id,response time\n1,7\n2,3\n3,9\n").contains("need a column named `time`"));
    assert_snapshot!(error("price,weight\n1,2\n"), @r"
    file: this table is not a recording: counters as CSV need a column named `time`, or one of ISO dates, and columns of numbers
    ");
}

/// The times of the last counter's values, in milliseconds.
fn times_ms(file: &str) -> Vec<i64> {
    let model = try_load(file.as_bytes()).unwrap();
    let rows = model.tracks.values().last().unwrap().lane().rows(TimeRange::ALL);
    rows.map(|row| (row.start - model.range().start) / 1_000_000).collect()
}

#[test]
fn the_time_column_is_chosen_by_its_values_and_its_name() {
    assert_eq!(times_ms(&case("jmeter.csv")), [0, 1000]);
    for file in [
        "elapsed,startTime,n\n5,1709294401000,1\n6,1709294400000,2\n7,1709294403000,3\n",
        "time,uptime,n\n9,0,1\n2,1,2\n5,3,3\n",
        "created,elapsed,n\n2024-03-01,0,1\n2024-03-01,1,2\n2024-03-01,3,3\n",
        "cpu time,sample time,n\n1,0,1\n2,1,2\n3,3,3\n",
        "at,n\n10:00:00,1\n10:00:01,2\n10:00:03,3\n",
    ] {
        assert_eq!(times_ms(file), [0, 1000, 3000], "{file}");
    }
}

#[test]
fn times_of_day_pass_midnight() {
    assert_eq!(times_ms(&case("midnight.csv")), [0, 1000, 2000]);
    for clocks in [
        "00:00:01 00:00:00 23:59:59 23:59:58",
        "23:59:58 00:00:00 23:59:59 00:00:01",
        "11:59:58PM 11:59:59PM 12:00:00AM 12:00:01AM",
        "23:59:58 23:59:59 24:00:00 24:00:01",
    ] {
        let file = format!("time,n\n{},1\n", clocks.replace(' ', ",1\n"));
        assert_eq!(times_ms(&file), [0, 1000, 2000, 3000], "{clocks}");
    }
    assert_eq!(times_ms("time,n\n08:00,1\n21:00,2\n"), [0, 13 * 3_600_000]);
}

#[test]
fn dates_in_every_clear_form() {
    for date in [
        "2024-03-15T13:05:07.5Z",
        "20240315T130507.5",
        "2024-03-15 14:05:07,5 +0100",
        "2024-03-15 14:05:07.5 +0100 CET",
        "2024/3/15 13:05:07.5 UTC",
        "15.3.2024, 13:05:07.500",
        "03/15/2024 1:05:07.5 PM",
        "15/03/2024 13:05:07.5",
        "15/Mar/2024:08:05:07.5 -05:00",
        "March 15, 2024 13:05:07.5",
        "Fri, 15 Mar 2024 13:05:07.5 GMT",
    ] {
        let model = try_load(format!("at\tn\n{date}\t7\n").as_bytes()).expect(date);
        assert_eq!(model.range().start, 1_710_507_907_500_000_000, "{date}");
    }
}

#[test]
fn units_come_from_the_header() {
    for (name, ms) in [("Time [min]", 120_000), ("t_h", 7_200_000), ("elapsedMs", 2), ("t/s", 2000)]
    {
        assert_eq!(times_ms(&format!("{name},n\n0,1\n2,1\n")), [0, ms], "{name}");
    }
    let model = try_load(b"time,rss (bytes),kBytes,ops/ns,wait_ns,cpu %\n0,1,1,1,1,1\n").unwrap();
    let unit = |kind| if let TrackKind::Counter { unit, .. } = kind { Some(unit) } else { None };
    let units: Vec<_> = model.tracks.values().filter_map(|track| unit(track.kind)).collect();
    assert_eq!(format!("{units:?}"), "[Bytes, Count, Count, Nanoseconds, Percent]");
}

#[test]
fn totals_stay_apart_and_are_not_rounded() {
    let names = |file: &str| {
        let counters = try_load(file.as_bytes()).unwrap().totals.counters().to_vec();
        counters.iter().map(|it| format!("{}={}", it.name, it.total)).collect::<Vec<_>>()
    };
    assert_eq!(names(&case("dupcol.csv")), ["v=2", "v (column 3)=200"]);
    assert_eq!(names("time,load\n0,0.25\n"), ["load=0.25"]);
    let cgroups =
        "1.0,3,,cs,web,9,100.00,,\n1.0,5,,cs,db,9,100.00,,\nsummary,3,,cs,web,9,100.00,,\n";
    assert_eq!(
        names("NaN,0.5,msec,clock,5,100.00,,\n1.0,3,msec,clock,9,100.00,,\n"),
        ["clock=3000000"]
    );
    assert_eq!(names(cgroups), ["cs web=3", "cs db=5"]);
}
