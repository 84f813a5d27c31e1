//! Runs tests that find out only as they run whether the machine has what they need. The built-in
//! harness can only pass or fail those; this one reports them as ignored, with the reason.
//!
//! A test target sets `harness = false`, and its root has these lines. The first replaces `#[test]`
//! in all its modules.
//!
//!     #[macro_use(test)]
//!     extern crate ringscope_harness;
//!     use ringscope_harness::main;

mod needs;

use std::process::ExitCode;
use std::thread;

#[doc(hidden)]
pub use inventory;
use libtest_mimic::{Arguments, Completion, Failed, Trial};
pub use needs::{has_privilege, has_program, reader, unmet};
pub use ringscope_harness_macros::test;

#[doc(hidden)]
pub struct Test {
    pub path: &'static str,
    pub function: fn(),
}

inventory::collect!(Test);

#[doc(hidden)]
#[macro_export]
macro_rules! register {
    ($name:ident) => {
        $crate::inventory::submit! {
            $crate::Test { path: concat!(module_path!(), "::", stringify!($name)), function: $name }
        }
    };
}

/// Takes the built-in harness's arguments.
pub fn main() -> ExitCode {
    let trial = |test: &'static Test| {
        let (_crate, name) = test.path.split_once("::").expect("a path begins with its crate");
        Trial::ignorable_test(name, move || run(name, test.function))
    };
    let mut trials: Vec<Trial> = inventory::iter::<Test>.into_iter().map(trial).collect();
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// On a thread of its own, so that a panic names the test and no thread's state outlives it.
fn run(name: &str, function: fn()) -> Result<Completion, Failed> {
    let test = thread::Builder::new().name(name.to_owned()).spawn(move || {
        function();
        needs::first_unmet()
    })?;
    match test.join() {
        Ok(None) => Ok(Completion::Completed),
        Ok(Some(need)) => Ok(Completion::ignored_with(format!("needs {need}"))),
        Err(_) => Err(Failed::without_message()),
    }
}
