//! Recordings in each released format version. They are never made again: they must keep opening.

use ringscope_analysis::profile::{Selection, Weight, weigh};
use ringscope_analysis::report::{self, Filter};

use crate::scenario::load_files;

/// A shell runs `workloads/probed.c` with function hooks and then Git, with samples and a counter.
const VERSION_1: &[u8] = include_bytes!("../fixtures/version-1.rscope");

/// What `export --format rscope` made of that.
const VERSION_1_EXPORT: &[u8] = include_bytes!("../fixtures/version-1-export.rscope");

#[test]
fn version_1_opens_whole() {
    for bytes in [VERSION_1, VERSION_1_EXPORT] {
        let (model, all) = (&load_files(&[bytes]), &Filter::default());
        let summary = report::summary(model, all);
        assert_eq!((summary.complete, summary.lost, summary.total), (true, 0, 106));
        assert_eq!(summary.duration_ns, 1_148_923_796);

        let git = &report::sched(model, all).threads[0];
        assert_eq!((&git.name[..], git.running_ns, git.switches), ("git", 4_570_330, 3));

        let counters = report::counters(model, all).counters;
        let totals: Vec<_> = counters.iter().map(|found| (&found.name[..], found.total)).collect();
        assert_eq!(totals, [("page-faults", 971), ("items", 3), ("items", 110)]);

        let regions = report::regions(model, all).regions;
        let longest: Vec<_> = regions[..2].iter().map(|it| (&it.name[..], it.total_ns)).collect();
        assert_eq!(longest, [("around", 47_137_201), ("update", 322_000)]);

        let main = &report::calls(model, all).functions[0];
        assert_eq!((&main.name[..], main.calls), ("main", 2));

        assert_eq!(weigh(model, &Selection::new(all.clone(), Weight::Samples)).samples, 13);
    }
}
