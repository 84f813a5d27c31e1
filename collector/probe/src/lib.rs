//! Counters, timers and regions for programs that ringscope records.
