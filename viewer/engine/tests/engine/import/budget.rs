//! Formats without an order read the same, however little may wait in memory.

use std::fmt::Write;
use std::io;

use ringscope_engine::Loader;
use ringscope_model::Model;
use ringscope_model::store::{Spill, Store};
use ringscope_model::time::TimeRange;

use crate::text;

#[derive(Default)]
struct MemorySpill(Vec<u8>);

impl Spill for MemorySpill {
    fn write_at(&mut self, _: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    fn read_at(&mut self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        bytes.copy_from_slice(&self.0[offset as usize..][..bytes.len()]);
        Ok(())
    }
}

/// Out of order, and with many ties.
fn scattered(index: u64) -> u64 {
    index * 7919 % 499
}

fn check(file: &str, events: u64) {
    let describe = |budget_bytes: u64| {
        let store = Store::new(budget_bytes, Some(Box::new(MemorySpill::default())));
        let mut loader = Loader::new(Model::new(store.clone()));
        let input = loader.add_input("file");
        loader.feed(input, file.as_bytes()).unwrap();
        let spilled_before_end = store.usage().spilled_bytes > 0;
        loader.end(input).and_then(|()| loader.finish()).unwrap();
        assert!(spilled_before_end || budget_bytes > 10_000);
        assert!(store.usage().resident_bytes <= budget_bytes);
        let model = loader.into_model();
        assert_eq!(model.event_count(), events);
        let log =
            model.events.during(TimeRange::ALL).map(|it| (it.time, model.details.get(it.details)));
        (text::timeline(&model), log.collect::<Vec<_>>(), model.flows.clone())
    };
    let expected = describe(u64::MAX);
    for budget_bytes in [0, 10_000, 1 << 20] {
        assert!(describe(budget_bytes) == expected, "under {budget_bytes} bytes");
    }
}

#[test]
fn chrome_json() {
    let mut file = String::from("[");
    for index in 0..6500 {
        let phase = "XXXBEBEiCbesf".as_bytes()[index as usize % 13] as char;
        let (time, len, tid, name) = (scattered(index), index % 4, index % 3, index % 11);
        let times = format!(r#""ts":{time},"dur":{len},"tid":{tid},"id":{}"#, index % 5);
        write!(file, r#"{{"ph":"{phase}",{times},"name":"n{name}","args":{{"n":{index}}}}},"#)
            .unwrap();
    }
    check(&file, 6500);
}

#[test]
fn csv() {
    let row = |index| format!("{},{index},{}\n", scattered(index), index % 7);
    check(&format!("time_us,first,second\n{}", (0..7000).map(row).collect::<String>()), 7000);
}
