//! What missing data does to the verdicts of `late --fail` and `diff --fail-over`.

use ringscope_analysis::diff::{Digest, compare};
use ringscope_analysis::gate::{deadline_failures, growth_failures};
use ringscope_analysis::late::{self, Options};
use ringscope_analysis::report::Filter;
use ringscope_model::Model;

use crate::scenario::{load, load_files, record};

fn late_failures_in(model: &Model, filter: &Filter, deadline: &str) -> String {
    let options = Options { deadlines: vec![deadline.parse().unwrap()], ..Options::default() };
    let results = late::report(model, filter, &options).deadlines;
    deadline_failures(model, filter, &options.deadlines, &results).join("\n")
}

fn late_failures(model: &Model, deadline: &str) -> String {
    late_failures_in(model, &Filter::default(), deadline)
}

fn diff_failures(before: &Model, after: &Model) -> String {
    let [before, after] = [before, after].map(Digest::new);
    growth_failures(&compare(&before, &after), [&before, &after], 10.0).join("\n")
}

/// `app` works for 1 ms in each 50. What `middle` says happens from 100 ms on, in place of two cycles.
fn cycles(middle: &str) -> String {
    let cycle = |ms: u32| {
        let us = ms * 1000;
        format!("{us} 0 wake 10 0\n{} 0 switch 0 R 10\n{} 0 switch 10 S 0\n", us + 10, us + 1000)
    };
    let [first, second, third, fourth] = [1, 50, 200, 250].map(cycle);
    format!(
        "task 10 app target\ntask 20 other\n{first}{second}{middle}\n{third}{fourth}300000 0 end"
    )
}

fn text(file: &str) -> Model {
    load_files(&[file.as_bytes()])
}

#[test]
fn a_missing_switch_fails_a_deadline_only_if_a_miss_fits_around_it() {
    let short = load(&cycles("100000 0 wake 10 0\n101000 0 switch 10 S 0"));
    assert_eq!(late_failures(&short, "app=5ms"), "");
    let long = load(&cycles("100000 0 wake 10 0\n140000 0 switch 10 S 0"));
    assert_eq!(
        late_failures(&long, "app=5ms"),
        "app may have missed its deadline unseen: not all that it did in the 40 ms from 0.100 s was recorded"
    );
    assert_eq!(late_failures(&long, "app=45ms"), "");
    let elsewhere = load(&cycles("100000 1 wake 20 1\n140000 1 switch 20 S 0"));
    assert_eq!(late_failures(&elsewhere, "app=5ms"), "");
}

#[test]
fn a_gap_over_the_thread_fails_a_deadline_unless_it_is_outside_the_window() {
    for middle in ["100000 0 disable\n190000 0 enable", "190000 0 lost 7"] {
        let model = load(&cycles(middle));
        assert!(late_failures(&model, "app=5ms").contains("may have missed"), "{middle}");
        let later = Filter { from_ns: Some(200_000_000), ..Filter::default() };
        assert_eq!(late_failures_in(&model, &later, "app=5ms"), "", "{middle}");
    }
}

#[test]
fn a_thread_that_never_gets_its_cpu_back_fails_a_deadline() {
    let script = cycles("").replace("300000 0 end", "300000 0 wake 10 0\n400000 0 end");
    assert_ne!(late_failures(&load(&script), "app=5ms"), "");
}

#[test]
fn a_file_that_is_cut_or_damaged_fails_both_gates() {
    let whole = record(&cycles("100000 0 flush"));
    let model = load_files(&[&whole]);
    assert_eq!(late_failures(&model, "app=5ms") + &diff_failures(&model, &model), "");
    let mut damaged = whole.clone();
    damaged[whole.len() - 9] ^= 0xff;
    for broken in [&whole[..whole.len() - 9], &damaged] {
        let broken = load_files(&[broken]);
        assert!(late_failures(&broken, "app=5ms").contains("may have missed"));
        assert!(diff_failures(&model, &broken).contains("the second run lacks data"));
        assert!(diff_failures(&broken, &model).contains("the first run lacks data"));
    }
}

#[test]
fn a_span_without_an_end_fails_the_gates_that_check_it() {
    let closed =
        r#"[{"ph":"X","name":"get","ts":0,"dur":900},{"ph":"X","name":"put","ts":950,"dur":9},"#;
    let (whole, open) =
        (text(closed), text(&format!(r#"{closed}{{"ph":"B","name":"get","ts":2000}}"#)));
    assert_eq!(late_failures(&whole, "get=1ms") + &late_failures(&open, "put=1ms"), "");
    assert!(late_failures(&open, "get=1ms").ends_with("the one that began at 0.002 s did not end"));
    assert!(diff_failures(&whole, &open).ends_with("get did not end, so the total is unknown"));
}

#[test]
fn regions_that_git_always_abandons_pass_and_a_cut_log_does_not() {
    let line = |event: &str| {
        format!(r#"{{"sid":"a","t_abs":0.001,"label":"detach","event":"{event}"}}"#) + "\n"
    };
    let log = |events: &str| text(&events.split(' ').map(line).collect::<String>());
    let detached = log("start region_enter atexit");
    assert_eq!(diff_failures(&detached, &detached), "");
    let left = log("start region_enter region_leave atexit");
    assert!(diff_failures(&left, &detached).contains("did not end"));
    assert!(diff_failures(&left, &log("start region_enter region_leave")).contains("have no exit"));
}

#[test]
fn lost_events_fail_only_what_they_could_change() {
    let with_counter = |script: &str| load_files(&[&record(script), b"time,jobs\n0,5\n"]);
    let [before, after] = ["", "190000 0 lost 7"].map(|it| Digest::new(&with_counter(&cycles(it))));
    let mut report = compare(&before, &after);
    assert!(growth_failures(&report, [&before, &after], 10.0)[0].ends_with("it has lost 7 events"));
    report.changes.retain(|kind, _| kind.name() == "counters");
    assert_eq!(growth_failures(&report, [&before, &after], 10.0), [""; 0]);
}

#[test]
fn what_cannot_be_compared_does_not_pass() {
    let (counter, profile) = ("time,load\n0,0.25\n".as_bytes(), "a;b 900\n".as_bytes());
    let failure = diff_failures(&load_files(&[counter, profile]), &load_files(&[counter]));
    assert!(failure.contains("the second run has no profile"), "{failure}");
    assert!(
        diff_failures(&text("a;b 0.5\n"), &text("a;b 1\n")).contains("counts samples × 10 and")
    );
    let grown = diff_failures(&load_files(&[counter]), &text("time,load\n0,0.4\n"));
    assert_eq!(grown, "over 10% in counters: csv:load went from 0.25 to 0.4");
}
