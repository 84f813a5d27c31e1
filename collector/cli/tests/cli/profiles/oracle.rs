//! A real program's profile beside perf's, from one run.

use super::Profile;
use crate::harness::{RINGSCOPE, Run, Sandbox, has_privilege, has_program};
use std::collections::HashMap;

const PYTHON: &str = "
import json, re, time
rows = [{'id': n, 'name': 'row %d' % n} for n in range(300)]
while time.process_time() < 1.2:
    text = json.dumps(rows)
    sorted(json.loads(text), key=lambda row: row['name'])
    sum(len(word) for word in re.findall('[a-z]+', text))
";

#[test]
fn python_s_top_functions_and_whole_stacks_agree_with_perf() {
    if !has_privilege() || !has_program("perf") || !has_program("python3") {
        return;
    }
    let sandbox = Sandbox::new();
    // `python3` may be a script that picks an interpreter.
    let python =
        sandbox.command("python3").args(["-c", "import sys; print(sys.executable)"]).succeeds();
    let sampling = "-e cpu-clock:u --call-graph dwarf,16384";
    let perf = format!(
        "record -o perf.data -q -N -B -m 2048 -F 997 {sampling} -- {RINGSCOPE} record -F 1009 {sampling} --"
    );
    sandbox
        .command("perf")
        .args(perf.split(' '))
        .args([python.stdout.trim(), "-c", PYTHON])
        .succeeds();
    let lines = sandbox.ringscope("stream --json -l recording.rscope").succeeds().json_lines();
    let pid = &lines[0]["pid"];

    let script = format!("script --no-inline -F ip,sym --pid {pid}");
    let script = sandbox.command("perf").args(script.split(' ')).succeeds().stdout;
    let stacks: Vec<Vec<&str>> = script
        .split("\n\n")
        .map(|stack| stack.lines().filter_map(|line| line.split_whitespace().nth(1)).collect())
        .filter(|stack: &Vec<_>| !stack.is_empty())
        .collect();
    let mut theirs: HashMap<&str, f64> = HashMap::new();
    stacks
        .iter()
        .for_each(|stack| *theirs.entry(stack[0]).or_default() += 1.0 / stacks.len() as f64);

    let profile = Profile::read(&sandbox, "");
    // The table of functions gives the interpreter's time to Python's, so the tree is summed.
    let (mut ours, mut owners) = (HashMap::<&str, f64>::new(), Vec::new());
    for node in profile.0["tree"].as_array().unwrap() {
        owners.truncate(node["depth"].as_u64().unwrap() as usize);
        let owner = match node["module"].as_str().unwrap() {
            "<string>" | "python" => "_PyEval_EvalFrameDefault",
            module if module.ends_with(".py") => "_PyEval_EvalFrameDefault",
            _ if node["inlined"] == true => owners.last().copied().unwrap_or_default(),
            _ => node["name"].as_str().unwrap(),
        };
        owners.push(owner);
        *ours.entry(owner).or_default() += node["self"].as_f64().unwrap();
    }
    let fewest = profile.number("samples").min(stacks.len() as f64);
    let error = |share: f64| 5.0 * (2.0 * share * (1.0 - share) / fewest).sqrt();
    // perf knows a compiler's copy of a function, and the C library's aliases, by other names.
    let is_comparable = |name: &str| name.contains("Py") && !name.contains('.');
    let top: Vec<_> =
        theirs.iter().filter(|(name, share)| is_comparable(name) && **share > 0.01).collect();
    assert!(!top.is_empty(), "{theirs:?}");
    for (name, &share) in top {
        let our_share = ours.get(name).map_or(0.0, |own| own / profile.number("weight"));
        assert!(
            (our_share - share).abs() < error(share.max(our_share)),
            "{name}: {our_share}, not {share}"
        );
    }

    let their_whole = stacks.iter().filter(|stack| stack.last() == Some(&"_start")).count();
    let their_share = their_whole as f64 / stacks.len() as f64;
    let our_share = 1.0 - profile.number("cut_short") / profile.number("samples");
    assert!(our_share >= their_share - error(their_share.min(0.99)), "{our_share} < {their_share}");
}
