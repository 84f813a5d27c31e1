//! Profiles of real programs: what is sampled, the stacks, and the names in them.

mod collecting;
mod foreign;
mod generated;
mod languages;
mod names;
mod oracle;
mod rates;
mod stripped;

use crate::harness::{Run, Sandbox};
use serde_json::Value;

/// As a distribution builds its programs.
const OPTIMISED: [&str; 2] = ["-O2", "-fomit-frame-pointer"];

/// What `report profile --tree --json` says.
struct Profile(Value);

impl Profile {
    /// Records with `arguments`, and reads the profile.
    #[track_caller]
    fn record(sandbox: &Sandbox, arguments: &str) -> Self {
        sandbox.ringscope(&format!("record {arguments}")).succeeds();
        Self::read(sandbox, "")
    }

    #[track_caller]
    fn read(sandbox: &Sandbox, arguments: &str) -> Self {
        Self(sandbox.report(&format!("profile --tree {arguments}")))
    }

    fn number(&self, key: &str) -> f64 {
        self.0[key].as_f64().unwrap()
    }

    fn functions(&self) -> impl Iterator<Item = &Value> {
        self.0["functions"].as_array().unwrap().iter()
    }

    /// The part of the weight under `key` for the functions that are `wanted`.
    fn share_where(&self, key: &str, wanted: impl Fn(&str, &str) -> bool) -> f64 {
        let is_wanted =
            |f: &&Value| wanted(f["name"].as_str().unwrap(), f["module"].as_str().unwrap());
        let weights = self.functions().filter(is_wanted).map(|f| f[key].as_f64().unwrap());
        weights.sum::<f64>() / self.number("weight")
    }

    fn total(&self, function: &str) -> f64 {
        self.share_where("total", |name, _| name == function)
    }

    /// Asserts that more than `share` of the weight lies under each of `functions`.
    #[track_caller]
    fn has(&self, share: f64, functions: &[&str]) -> &Self {
        for function in functions {
            let top: Vec<_> = self.functions().take(20).map(Value::to_string).collect();
            assert!(self.total(function) > share, "too little in {function}:\n{}", top.join("\n"));
        }
        self
    }

    /// Asserts what `shares.c` does, within five standard errors and its start-up.
    #[track_caller]
    fn has_shares(&self) {
        self.has(0.85, &["main", "run", "spin"]);
        let (seventy, thirty) = (self.total("seventy"), self.total("thirty"));
        let error = (0.7 * 0.3 / self.number("samples")).sqrt();
        let share = seventy / (seventy + thirty);
        assert!((share - 0.7).abs() < 5.0 * error + 0.01, "{seventy} and {thirty}");
    }
}
