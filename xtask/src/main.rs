//! Builds, tests and measures ringscope. It knows the product only as a user does: as a binary.

mod apt;
mod bench;
mod bpf_object;
mod browser;
mod cargo;
mod choice;
mod codegen;
mod corpus;
mod dist;
mod fuzz;
mod guest;
mod imports;
mod process;
mod programs;
mod readers;
mod run;
mod ship;
mod stalls;
mod static_files;
mod test;

use std::env;
use std::process::ExitCode;

const USAGE: &str = "\
Usage: cargo xtask TASK

  run [ARGUMENT...]   Build, record a small workload and open the live viewer.
                      Options go to `ringscope live`, and `-- COMMAND` replaces the workload.
                      Anything else is a ringscope command, as in `run view FILE`
  test [STEP...]      Check the format, lints and generated code, and run all tests
  codegen [--check]   Generate the BPF object and the FlatBuffers code, or check that they are current
  corpus DIR          Check that the files of other tools in DIR are read as it says
  dist                Write the release archive and the static viewer to target/dist
  fuzz [TARGET...]    Feed each reader changed input, for five minutes
  guest [CASE...]     Test in a virtual machine what this one may lack
  stalls [NAME...]    Plant stalls in real programs, and score what is found
  bench [NAME...]     Measure ringscope beside its peers";

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let outcome = match arguments[..] {
        ["run", ref arguments @ ..] => run::run(arguments),
        [] | ["help"] | [.., "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        ["test", ref steps @ ..] => test::run(steps),
        ["codegen"] => bpf_object::write().and_then(|()| codegen::write()),
        ["codegen", "--check"] => bpf_object::check().and_then(|()| codegen::check()),
        ["corpus", dir] => corpus::run(dir.as_ref()),
        ["dist"] => dist::run(),
        ["fuzz", ref names @ ..] => fuzz::run(names),
        ["guest", ref cases @ ..] => guest::run(cases),
        ["stalls", ref names @ ..] => stalls::run(names),
        ["bench", ref names @ ..] => bench::run(names),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("xtask: error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
