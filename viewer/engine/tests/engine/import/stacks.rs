use insta::assert_snapshot;
use ringscope_analysis::profile::{Selection, weigh};

use super::try_load;

/// The number of events, and then each stack from its root with its samples.
fn stacks(file: &str) -> String {
    let model = try_load(file.as_bytes()).unwrap();
    let mut lines = vec![format!("{} events", model.event_count())];
    for sum in weigh(&model, &Selection::default()).stacks {
        let frames = model.stacks.walk(sum.stack).map(|frame| {
            format!(
                "{}({})",
                model.function_name(frame.function),
                model.function_module(frame.function)
            )
        });
        let frames: Vec<String> = frames.collect::<Vec<_>>().into_iter().rev().collect();
        lines.push(format!("{} {}", frames.join(" > "), sum.samples));
    }
    lines.join("\n")
}

#[test]
fn folded_stacks_count_their_weights() {
    assert_snapshot!(stacks("main;f(int, char) const;read_[k] 3\n\nmain 2\nmain 4\n"), @r"
    9 events
    main() 6
    main() > f(int, char) const() > read([kernel]) 3
    ");
}

#[test]
fn perf_script_with_and_without_call_chains() {
    let chains = "Web Content 9/10 [001] 5.000001: 1000 cpu-clock:u:
\tffffffff81000010 read_zero+0x10 ([kernel.kallsyms])
\t 63c std::f(int (*)()) const+0x1c (/usr/bin/a b)
\t 6f3 [unknown] (/lib/libc.so.6)

";
    assert_snapshot!(stacks(&chains.repeat(2)), @r"
    2 events
    libc.so.6+0x6f3(libc.so.6) > std::f(int (*)()) const(a b) > read_zero([kernel]) 2
    ");
    let flat = "   cc1  7 5.000001:  1000 cycles:  63c parse+0x1 (/bin/cc1)\n";
    assert_snapshot!(stacks(&flat.repeat(3)), @r"
    3 events
    parse(cc1) 3
    ");
    assert_snapshot!(stacks("java 7 cycles:\n\t63c run (/tmp/perf-7.map)\n"), @r"
    1 events
    run([jit]) 1
    ");
}

#[test]
fn perf_script_without_times_or_without_any_column() {
    let [leaf, root] = ["63c beta", "6f3 main"].map(|frame| format!("{frame:>21}"));
    for columns in ["", "cc1 ", "   17 ", "cpu-clock:u: ", "dd    17     250000 cycles: ", "[001] "]
    {
        let chains = format!("{columns}\n\t{leaf}\n\t{root}\n\n").repeat(2);
        assert_eq!(stacks(&chains), "2 events\nmain() > beta() 2", "{chains}");
        assert_eq!(stacks(&format!("A title\n\n{chains}Done\n")), stacks(&chains));
        let flat = format!("{columns} {leaf}\n").repeat(3);
        assert_eq!(stacks(&flat), "3 events\nbeta() 3", "{flat}");
    }
    let model = try_load(format!("dd    17     250000  {leaf}\n").as_bytes()).unwrap();
    assert_eq!(model.tasks.threads().values().map(|thread| thread.tid).collect::<Vec<_>>(), [17]);
}
