//! Whatever the events, and however they contradict each other, the causes add up.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ringscope_analysis::late::{self, CauseKind, Incident, Options};
use ringscope_analysis::report::Filter;
use ringscope_model::store::Class;
use ringscope_model::time::TimeRange;

use crate::scenario::{START_NS, load};

const CPUS: usize = 3;

/// The time since the step before, a CPU, what happens there, and a thread or the idle task.
type Step = (u64, usize, u8, u32);

/// Mostly a schedule that could be, with some events that could not.
fn script(scene: &str, steps: &[Step]) -> String {
    let mut script = format!("{scene}\ntask 1 one target prio=50\ntask 2 two target\n");
    let (mut time, mut running) = (0, [0; CPUS]);
    for &(pause, cpu, what, tid) in steps {
        time += pause;
        let (current, task, other_cpu) = (running[cpu], tid.max(1), tid as usize % CPUS);
        let event = match what {
            0..=9 if tid == 0 || !running.contains(&tid) => {
                running[cpu] = tid;
                let left = if what % 3 == 0 { "preempted" } else { "out" };
                let state = ["R", "S", "D"][usize::from(what % 3)];
                format!(
                    "{left} {}\n{time} {cpu} switch {current} {state} {tid}\n{time} {cpu} in {task}",
                    current.max(1)
                )
            }
            0..=14 => format!("wake {task} {other_cpu}"),
            15 => format!("waking {task}"),
            16 => format!("wakeup {task} {other_cpu}"),
            17 => format!("irq {}", ["arch_timer", "eth0"][tid as usize % 2]),
            18 | 19 => "irq_exit".to_owned(),
            20 => "softirq 3".to_owned(),
            21 => "softirq_exit".to_owned(),
            22 => format!("migrate {task} {cpu} {other_cpu}"),
            23 => "block_done 8".to_owned(),
            24 => format!("fork {task}"),
            25 => format!("switch {task} X {current}"),
            _ => "lost 1".to_owned(),
        };
        script += &format!("{time} {cpu} {event}\n");
    }
    script + &format!("{time} {} end", CPUS - 1)
}

fn assert_adds_up(incident: &Incident) {
    let times: Vec<i64> = incident.causes.iter().map(|cause| cause.ns).collect();
    assert_eq!(times.iter().sum::<i64>(), incident.duration_ns, "{incident:#?}");
    assert!(times.is_sorted_by(|a, b| a >= b) && !times.iter().any(|&ns| ns <= 0), "{incident:#?}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn causes_add_up(
        scene in prop::sample::select(&["", "", "events sched_switch sched_waking", "per-task\nevents context-switch"][..]),
        steps in prop::collection::vec((0..1500u64, 0..CPUS, 0..27u8, 0..6u32), 1..600),
        offset_ns in -1_000_000..200_000_000i64,
        len_ns in 0..400_000_000i64,
    ) {
        let model = load(&script(scene, &steps));
        let start = START_NS as i64 + offset_ns;
        let range = TimeRange::new(start, start + len_ns);
        for (thread, _) in model.tasks.threads().iter() {
            let incident = late::explain(&model, thread, range);
            prop_assert_eq!(incident.duration_ns, len_ns);
            assert_adds_up(&incident);

            // The lane's own sums are the oracle for what the thread itself did.
            let own = incident.causes.iter().filter(|cause| cause.chain.is_empty());
            let own_ns: i64 = own.filter(|cause| cause.kind == CauseKind::Running).map(|cause| cause.ns).sum();
            let ran_ns = model.states(thread).map_or(0, |states| states.totals(range).ns(Class::Running));
            prop_assert!(own_ns <= ran_ns && (own_ns == ran_ns || scene.is_empty()));

            let path = late::critical_path(&model, thread, range);
            let end = path.iter().try_fold(start, |time, step| (step.range.start == time).then_some(step.range.end));
            prop_assert_eq!(end, Some(range.end));

            let delays = late::delays(&model, thread, range);
            prop_assert_eq!(delays.examined_ns, delays.total_ns);
        }
        let mut options = Options::default();
        options.deadlines.push("one=1ms".parse().unwrap());
        late::report(&model, &Filter::default(), &options).incidents.iter().for_each(assert_adds_up);
    }
}
