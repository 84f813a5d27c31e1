use ringscope_analysis::profile::{Selection, Weight, weigh};
use ringscope_analysis::report::Filter;
use ringscope_model::Model;

use super::{case, error, try_load};

/// Each stack from its root with its weight, heaviest first.
pub fn weights(model: &Model) -> String {
    let profile = weigh(model, &Selection::new(Filter::default(), Weight::OnCpu));
    let lines = profile.stacks.iter().map(|sum| {
        let frames = model.stacks.walk(sum.stack).map(|frame| model.function_name(frame.function));
        let frames: Vec<&str> = frames.collect::<Vec<_>>().into_iter().rev().collect();
        format!("{} {}", frames.join(";"), sum.weight)
    });
    lines.collect::<Vec<_>>().join(", ")
}

#[test]
fn fractions_keep_their_shares() {
    let model = try_load(case("fraction.folded").as_bytes()).unwrap();
    assert_eq!(weights(&model), "main;io 60, main;emit 45, main;parse 40, main;lex 30");
    assert!(model.diagnostics.all()[0].message.ends_with("all are shown × 100"));
    assert_eq!(weights(&try_load(b"a;b 3\na;c 1e-3\n").unwrap()), "a;b 3000, a;c 1");
}

#[test]
fn two_counts_are_refused_but_a_name_may_end_in_a_number() {
    assert!(error(&case("two-column.folded")).contains("differential format"));
    assert_eq!(weights(&try_load(b"a;worker 1 5\na;b 2\n").unwrap()), "a;worker 1 5, a;b 2");
}

#[test]
fn the_forms_of_other_profilers() {
    let model = try_load(b"run_[0];step_[1];add_[j] 4\n 3\nmain; f 2\n").unwrap();
    assert_eq!(weights(&model), "run;step;add 4, [unknown] 3, main;f 2");
}
