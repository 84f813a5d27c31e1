//! Trace2 logs in each format and dialect, and as people save them.

use insta::assert_snapshot;
use ringscope_analysis::report::{self, Filter};
use ringscope_engine::Loader;
use ringscope_engine::plot::plot_field;
use ringscope_model::time::TimeRange;
use ringscope_model::{LabelKind, Model, TrackKind};

use crate::import::case;
use crate::scenario::load_files;
use crate::text::timeline;

/// Event JSON from lines of `MICROSECONDS PIDS[:THREAD] EVENT [MEMBERS]`, where PIDS is such as `7/8`.
pub fn log(script: &str) -> String {
    let line = |line: &str| {
        let mut words = line.trim().splitn(4, ' ');
        let [us, who, event, members] = [(); 4].map(|()| words.next().unwrap_or_default());
        let (pids, thread) = who.split_once(':').unwrap_or((who, "main"));
        let part =
            |pid: &str| format!("20260102T030405.000000Z-H0-P{:08x}", pid.parse::<u32>().unwrap());
        let sid = pids.split('/').map(part).collect::<Vec<_>>().join("/");
        let comma = if members.is_empty() { "" } else { "," };
        format!(
            r#"{{"event":"{event}","sid":"{sid}","thread":"{thread}","time":"2026-01-02T03:04:05.{us:0>6}Z"{comma}{members}}}"#
        ) + "\n"
    };
    script.trim().lines().map(line).collect()
}

fn load(text: &str) -> Model {
    load_files(&[text.as_bytes()])
}

fn totals(model: &Model) -> String {
    let report = report::counters(&model.totals, &Filter::default());
    let shares = |shares: &[ringscope_model::CounterShare]| {
        shares.iter().map(|share| format!(" {}={}", share.thread, share.value)).collect::<String>()
    };
    let counters = report
        .counters
        .iter()
        .map(|c| format!("{}/{} {}{}\n", c.category, c.name, c.total, shares(&c.threads)));
    let timers = report.timers.iter().map(|t| {
        format!(
            "{}/{} {}x {} {}..{}{}\n",
            t.category,
            t.name,
            t.intervals,
            t.total_ns,
            t.min_ns,
            t.max_ns,
            shares(&t.threads)
        )
    });
    counters.chain(timers).collect()
}

const COMMIT: &str = r#"
    10 7 version "evt":"4","exe":"2.47.3"
    20 7 start "t_abs":0.000020,"argv":["git","-c","a.b=c","commit"]
    30 7 region_enter "nesting":1,"category":"index","label":"read","msg":".git/index"
    35 7 data "t_abs":0.000035,"t_rel":0.000005,"nesting":2,"category":"index","key":"cache_nr","value":"3"
    40 7 region_enter "nesting":2,"category":"tree","label":"write back"
    50 7 region_leave "t_rel":0.000010,"nesting":2,"category":"tree","label":"write back"
    60 7 region_leave "t_rel":0.000030,"nesting":1,"category":"index","label":"read"
    70 7 child_start "child_id":0,"child_class":"hook","hook_name":"pre-commit","argv":[".git/hooks/pre-commit"]
    80 7/9 version "evt":"4","exe":"2.47.3"
    81 7/9 start "t_abs":0.000001,"argv":["/usr/bin/git","status"]
    90 7/9 atexit "t_abs":0.000010,"code":0
    100 7 child_exit "child_id":0,"pid":8,"code":0,"t_rel":0.000030
    110 7 counter "category":"fsync","name":"flush","count":2
    120 7 atexit "t_abs":0.000120,"code":0
"#;

const COMMIT_PERF: &str = "\
d0 | main | version      |    |          |          |       | 2.47.3
d0 | main | start        |    | 0.000020 |          |       | git -c a.b=c commit -m 'two
lines | x'
d0 | main | region_enter | r1 | 0.000030 |          | index | label:read .git/index
d0 | main | data         | r1 | 0.000035 | 0.000005 | index | ..cache_nr:3
d0 | main | region_enter | r1 | 0.000040 |          | tree  | ..label:write back
d0 | main | region_leave | r1 | 0.000050 | 0.000010 | tree  | ..label:write back
d0 | main | region_leave | r1 | 0.000060 | 0.000030 | index | label:read .git/index
d0 | main | child_start  |    | 0.000070 |          |       | [ch0] class:hook hook:pre-commit argv:[.git/hooks/pre-commit]
d1 | main | version      |    |          |          |       | 2.47.3
d1 | main | start        |    | 0.000000 |          |       | /usr/bin/git status
d1 | main | atexit       |    | 0.000010 |          |       | code:0
d0 | main | child_exit   |    | 0.000100 | 0.000030 |       | [ch0] pid:8 code:0
d0 | main | counter      |    |          |          | fsync | name:flush value:2
d0 | main | atexit       |    | 0.000120 |          |       | code:0
";

#[test]
fn processes_hooks_and_regions_nest() {
    assert_snapshot!(timeline(&load(&log(COMMIT))), @r"
    machine: 0-120 git commit
    machine: 70-100 pre-commit
    machine: 80-90 git status
    main 7/7: 0-120 git commit
    main 7/7: 30-60 read
    main 7/7: 40-50 write back
    main 7/7: 35 cache_nr
    main 7/7: 70-100 pre-commit
    main 9/9: 80-90 git status
    ");
}

#[test]
fn a_directory_reads_the_same_in_any_order() {
    let text = log(COMMIT);
    let (child, parent): (Vec<&str>, Vec<&str>) =
        text.split_inclusive('\n').partition(|line| line.contains("P00000009"));
    let sorted = |model: Model| {
        let mut lines: Vec<String> = timeline(&model).lines().map(str::to_owned).collect();
        lines.sort();
        (lines, model.sources.len())
    };
    let files = load_files(&[child.concat().as_bytes(), parent.concat().as_bytes()]);
    assert_eq!(sorted(files), sorted(load(&text)));
}

#[test]
fn the_brief_perf_format_gives_the_same_regions() {
    let model = load(COMMIT_PERF);
    assert_eq!((model.event_count(), totals(&model).as_str()), (14, "fsync/flush 2\n"));
    assert_snapshot!(timeline(&model), @r"
    machine: 0-120 git commit
    machine: 70-100 pre-commit
    machine: 70-80 git status
    main 0/0: 0-120 git commit
    main 0/0: 30-60 read
    main 0/0: 40-50 write back
    main 0/0: 35 cache_nr
    main 0/0: 70-100 pre-commit
    main 0/0: 70-80 git status
    Limited x1
    Limited x1
    ");
}

#[test]
fn the_normal_format_has_processes_and_totals_and_passes_midnight() {
    let model = load(
        "23:59:59.999900 common-main.c:57    version 2.47.3\n\
         23:59:59.999910 common-main.c:58    start git gc\n\
         23:59:59.999920 run-command.c:733   child_start[0] git repack\n\
         23:59:59.999930 common-main.c:57    version 2.47.3\n\
         23:59:59.999930 common-main.c:58    start git repack\n\
         00:00:00.000010 tr2_tgt.c:1         timer pack/write intervals:2 total:0.000030 min:0.000010 max:0.000020\n\
         00:00:00.000020 tr2_tgt.c:1         atexit elapsed:0.000090 code:0\n\
         00:00:00.000030 run-command.c:989   child_exit[0] pid:5 code:0 elapsed:0.000110\n\
         00:00:00.000040 tr2_tgt.c:1         atexit elapsed:0.000130 code:0\n",
    );
    assert_snapshot!(timeline(&model) + "\n" + &totals(&model), @r"
    machine: 10-140 git gc
    machine: 30-120 git repack
    main 0/0: 10-140 git gc
    main 0/0: 20-130 git repack
    main 0/0: 30-120 git repack
    Limited x1
    pack/write 2x 30000 10000..20000
    ");
}

#[test]
fn data_is_attached_to_its_region_and_can_be_plotted() {
    let mut model = load(&log(COMMIT));
    let region = &report::regions(&model, &Filter::default()).regions[0];
    let place = region.slowest.unwrap();
    let row = model.tracks[place.track].lanes()[place.depth].rows(TimeRange::ALL).next().unwrap();
    let details = model.details.get(row.details().unwrap()).unwrap();
    let fields: Vec<_> =
        details.fields.iter().map(|(name, value)| format!("{name}={value}")).collect();
    assert_eq!(fields, ["msg=.git/index", "index:cache_nr=3"]);

    let plot = plot_field(&mut model, details.label, "index:cache_nr");
    let values: Vec<f64> =
        model.tracks[plot].lane().rows(TimeRange::ALL).map(|row| row.number()).collect();
    assert_eq!(values, [3.0]);
}

#[test]
fn a_summary_is_the_total_of_its_shares() {
    let counter = |thread: &str, value| {
        format!(r#"5 7:{thread} counter "category":"index","name":"entries","value":{value}"#)
            + "\n"
    };
    let shares =
        (2..=12).map(|n| counter(&format!("th{n:02}:load_cache_entries"), 193_221 - n / 12));
    let (shares, summary) = (shares.collect::<String>(), counter("summary", 2_125_430));
    for script in [shares.clone() + &summary, summary + &shares, shares] {
        let model = load(&log(&script));
        let [counter] = model.totals.counters() else { panic!("{:?}", model.totals.counters()) };
        assert_eq!((counter.total, counter.threads.len(), counter.pid), (2_125_430.into(), 11, 7));
        assert_eq!(counter.threads[10].value, 193_220);
    }
}

#[test]
fn shares_are_never_added_to_their_total() {
    let model = load(&log(r#"
        1 7:th01:w th_counter "category":"new","name":"c","count":15
        1 7:th01:w th_timer "category":"new","name":"t","intervals":2,"t_total":3e-6,"t_min":1e-6,"t_max":2e-6
        2 7 th_counter "category":"new","name":"c","count":5
        2 7 counter "category":"new","name":"c","count":20
        2 7 timer "category":"new","name":"t","intervals":3,"t_total":7e-6,"t_min":1e-6,"t_max":4e-6
        3 8 counter "category":"old","name":"c","value":1
        3 8:th01:w counter "category":"old","name":"c","value":2
        3 8:summary counter "category":"old","name":"c","value":3
        3 8:th01:w timer "category":"old","name":"t","count":1,"t_total":1e-6,"t_min":1e-6,"t_max":1e-6
        3 8:summary timer "category":"old","name":"t","count":2,"t_total":3e-6,"t_min":1e-6,"t_max":2e-6
    "#));
    assert_snapshot!(totals(&model), @r"
    new/c 20 th01:w=15 main=5
    old/c 3 main=1 th01:w=2
    new/t 3x 7000 1000..4000 th01:w=3000
    old/t 2x 3000 1000..2000 th01:w=1000
    ");
}

#[test]
fn regions_cut_by_an_edge_or_a_fork_are_counted_once() {
    let model = load(&log(r#"
        0 7 start "t_abs":0,"argv":["git","gc"]
        20 7 region_leave "t_rel":0.000015,"nesting":1,"category":"a","label":"begun-unseen"
        30 7:th01:w thread_start
        31 7:th01:w region_enter "nesting":1,"category":"a","label":"parallel"
        32 7 region_enter "nesting":1,"category":"a","label":"detach"
        35 7:th01:w region_leave "t_rel":0.000004,"nesting":1,"category":"a","label":"parallel"
        36 7:th01:w thread_exit "t_rel":0.000006
        40 7 atexit "t_abs":0.000040,"code":0
        50 7 region_leave "t_rel":0.000018,"nesting":1,"category":"a","label":"detach"
        60 7 region_enter "nesting":1,"category":"a","label":"killed"
        70 7 error "msg":"no"
    "#));
    assert_snapshot!(timeline(&model), @r"
    machine: 0-40 git gc, 50-70 git gc (detached) unclosed
    main 7/7: 0-40 git gc
    main 7/7: 5-20 begun-unseen, 32-40 detach unclosed
    th01:w 7/0: 30-36 th01:w
    th01:w 7/0: 31-35 parallel
    main 7/7: 50-70 git gc (detached) unclosed
    main 7/7: 60-70 killed unclosed
    main 7/7: 70 error
    Unclosed x2
    Skipped x1
    ");
}

#[test]
fn an_end_without_a_beginning_is_named_and_changes_nothing() {
    let model = load(&case("odd-events.trace2"));
    let messages: Vec<_> = model.diagnostics.all().iter().map(|it| &it.message).collect();
    assert_eq!(
        messages,
        [
            "a Trace2 `exec_result` has no `exec` before it",
            "a Trace2 `region_leave` has no `region_enter` before it"
        ]
    );
    let regions = report::regions(&model, &Filter::default()).regions;
    let totals: Vec<_> = regions.iter().map(|it| (it.name.as_str(), it.total_ns)).collect();
    assert_eq!((totals, model.range().len_ns()), (vec![("outer", 100_000)], 201_000));
}

#[test]
fn a_log_that_lacks_processes_or_their_ends_says_so() {
    let kinds = |text: &str| {
        load(text).diagnostics.all().iter().map(|it| format!("{:?}", it.kind)).collect::<Vec<_>>()
    };
    let whole = log(COMMIT);
    assert_eq!(kinds(&whole[..=whole.trim_end().rfind('\n').unwrap()]), ["Incomplete"]);
    assert_eq!(kinds(&(whole + &log("130 9 too_many_files"))), ["Missing"]);
}

#[test]
fn brief_events_keep_the_length_of_each_region() {
    let text = log(COMMIT);
    let brief = text.lines().map(|line| match line.split_once(r#","time""#) {
        Some((start, rest)) if !line.contains("version") => format!("{start}{}\n", &rest[30..]),
        _ => format!("{line}\n"),
    });
    let lengths = |text: &str| {
        let regions = report::regions(&load(text), &Filter::default()).regions;
        regions
            .into_iter()
            .map(|region| (region.name, region.total_ns, region.self_ns))
            .collect::<Vec<_>>()
    };
    assert_eq!(lengths(&brief.collect::<String>()), lengths(&text));
}

#[test]
fn a_messy_log_is_read_and_what_is_skipped_is_counted() {
    let clean = log(COMMIT) + &log(r#"121 9 from_the_future "x":{"y":[1]}"#);
    let messy = clean
        .replacen('\n', "\nwarning: {not an event}\n\nReceiving: 5%\r", 1)
        .replace('\n', "\r\n");
    let mut messy = format!("\u{feff}{messy}{{\"event\":\"exit\",\"si").into_bytes();
    let at = messy.windows(5).position(|bytes| bytes == b"a.b=c").unwrap();
    messy[at] = 0xff;

    let model = load_files(&[&messy]);
    let summary = report::summary(&model, &Filter::default());
    assert_eq!((summary.total, summary.complete), (15, false));
    assert_eq!(summary.events["trace2:from_the_future"], 1);
    assert_eq!(model.events.during(TimeRange::ALL).count(), 15);
    let [skipped] = &summary.diagnostics[..] else { panic!("{:?}", summary.diagnostics) };
    assert!(skipped.count == 2 && skipped.message.ends_with("the first is line 2"), "{skipped:?}");
}

/// Lines in any order, and cut anywhere, still give spans that nest.
#[test]
fn scrambled_logs_do_no_harm() {
    for text in [log(COMMIT), COMMIT_PERF.to_owned(), log(COMMIT).replace("0.0000", "9e99")] {
        let lines: Vec<&str> = text.lines().collect();
        for seed in 1..200 {
            let pick = |n: usize| {
                let line = lines[(n * n * seed + n + seed / 7) % lines.len()];
                if n % 9 == 8 { &line[..seed % line.len()] } else { line }
            };
            let scrambled = (0..40).map(pick).collect::<Vec<_>>().join("\n");
            let Ok(model) = Loader::load_all(Model::default(), [("log", scrambled.as_bytes())])
            else {
                continue;
            };
            for track in model.tracks.values().filter(|track| track.kind == TrackKind::Spans) {
                assert!(track.lanes().iter().all(|lane| lane.open_row().is_none()), "seed {seed}");
                track.walk_spans(TimeRange::ALL, |span, _| {
                    assert!(
                        model.labels[span.label].kind != LabelKind::Region || span.self_ns >= 0
                    );
                });
            }
        }
    }
}
