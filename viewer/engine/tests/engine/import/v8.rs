//! V8's profiles, alone and inside a DevTools recording.

use ringscope_analysis::profile::{Selection, Weight};
use ringscope_analysis::report::{ProfileParts, profile};

use super::try_load;

const FILE: &str = include_str!("../../../../../xtask/targets/inputs/cpuprofile/small.cpuprofile");
const RECORDING: &str = include_str!("../../../../../xtask/targets/inputs/chrome/devtools.json");

/// Each line's place, own weight and total.
fn lines(file: &str, weight: Weight) -> Vec<String> {
    let model = try_load(file.as_bytes()).unwrap();
    let parts = ProfileParts { lines: true, ..ProfileParts::default() };
    let report = profile(&model, &Selection { weight, ..Selection::default() }, parts);
    let rows = report.lines.unwrap().into_iter();
    rows.map(|it| {
        format!(
            "{} {}:{} {} {}",
            it.share.name, it.file, it.line, it.share.self_weight, it.share.total
        )
    })
    .collect()
}

#[test]
fn a_sample_counts_until_the_next_and_has_its_line() {
    let expected = [
        "hot /app/a.js:6 3000 3000",
        "(anonymous):1 /app/a.js:0 2000 6000",
        "hot /app/a.js:5 1000 1000",
    ];
    assert_eq!(lines(FILE, Weight::OnCpu), expected);
}

#[test]
fn a_cut_file_still_has_the_counts_of_its_nodes() {
    let cut = &FILE[..FILE.find("\"timeDeltas\"").unwrap()];
    assert_eq!(
        lines(cut, Weight::Samples),
        ["hot /app/a.js:0 3 3", "(anonymous):1 /app/a.js:0 1 4"]
    );
    (0..FILE.len()).for_each(|len| drop(try_load(&FILE.as_bytes()[..len])));
}

#[test]
fn the_pieces_in_a_recording_form_a_profile_of_the_thread_that_began_it() {
    assert_eq!(
        lines(RECORDING, Weight::Samples),
        ["hot https://a.test/a.js:6 2 2", "main https://a.test/a.js:2 1 1"]
    );
    let model = try_load(RECORDING.as_bytes()).unwrap();
    let tids: Vec<u32> = model.samples.tracks().iter().map(|it| model.tasks[it.1].tid).collect();
    assert_eq!(tids, [7]);
}
