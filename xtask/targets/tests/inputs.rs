//! The fuzzer's targets without the fuzzer: on each input that is kept, and on seeded changes of it.

use std::panic::catch_unwind;
use std::path::Path;

use ringscope_fuzz_targets::{Mutator, TARGETS};

/// Enough to notice a mutator that is broken, and to ask each kind of question.
const CHANGES: u32 = 14;

#[test]
fn each_input_is_of_its_kind_and_does_no_harm() {
    for target in TARGETS {
        let (seeds, mut accepted) = (target.seeds(), 0);
        for (name, bytes) in &seeds {
            let outcome = catch_unwind(|| (target.run)(bytes));
            assert!(matches!(outcome, Ok(true)), "{}/{name}: {outcome:?}", target.name);
            for seed in 0..CHANGES {
                let mut changed = bytes.clone();
                (target.mutate)(&mut Mutator::new(seed, |_, len, _| len), &mut changed);
                let outcome = catch_unwind(|| (target.run)(&changed));
                assert!(outcome.is_ok(), "{}/{name} with seed {seed}", target.name);
                accepted += usize::from(changed != *bytes && outcome.is_ok_and(|it| it));
            }
        }
        assert!(accepted > seeds.len(), "{}: changes do not get past its checks", target.name);
    }
}

#[test]
fn each_target_has_a_fuzzer() {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fuzz");
    let manifest = std::fs::read_to_string(dir.join("Cargo.toml")).unwrap();
    let paths = manifest.lines().filter_map(|line| line.strip_prefix("path = \"fuzz_targets/"));
    let names: Vec<_> = paths.filter_map(|path| path.strip_suffix(".rs\"")).collect();
    assert_eq!(names, TARGETS.iter().map(|target| target.name).collect::<Vec<_>>());
}
