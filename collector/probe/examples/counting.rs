//! One of everything. Run it under `ringscope record`, or with `RINGSCOPE_TRACE2_PERF=1`.

use ringscope_probe::{Counter, Gauge, Timer, mark, region};

static PRIMES: Counter = Counter::new("test", "primes");
static SHARED: Counter = Counter::new("test", "shared").per_thread();
static UNUSED: Counter = Counter::new("test", "unused");
static WORK: Timer = Timer::new("test", "work");
static LEVEL: Gauge = Gauge::new("test", "level");

fn main() {
    let _all = region("test", "all");
    for prime in [2, 3, 5, 7, 11, 13] {
        PRIMES.add(prime);
        LEVEL.set(prime as f64);
    }
    UNUSED.add(0);
    mark("test", "halfway");
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let _worker = region("test", "worker");
                let _working = WORK.start();
                SHARED.add(5);
                SHARED.add(10);
            });
        }
    });
}
