//! Generated code has the name that held when it ran.

use super::Profile;
use crate::harness::{Run, Sandbox, unmet};

fn record(mode: &str) -> Option<Profile> {
    if !cfg!(target_arch = "x86_64") && !unmet("x86-64") {
        return None;
    }
    let sandbox = Sandbox::new();
    sandbox.compile("generated", &[]);
    let names = sandbox.ringscope(&format!("record -- ./generated {mode}")).succeeds().stdout;
    std::fs::remove_file(sandbox.path(names.trim())).unwrap();
    Some(Profile::read(&sandbox, ""))
}

#[test]
fn an_address_that_is_used_again_has_each_name_for_its_time() {
    for profile in ["reuse", "dump"].into_iter().filter_map(record) {
        let (old, new) = (profile.total("old_code"), profile.total("new_code"));
        assert!(old + new > 0.8 && (new / (old + new) - 0.75).abs() < 0.07, "{old} and {new}");
    }
}

#[test]
fn a_map_that_is_written_anew_is_read_anew() {
    if let Some(profile) = record("rewrite") {
        profile.has(0.3, &["first", "second"]);
    }
}
