//! How much a trace may ask of the engine. `docs/limits.md` lists these for users.

/// Tracks, and also threads, in one model.
pub const MAX_TRACKS: usize = 2_000_000;

/// Nested spans on one track.
pub const MAX_SPAN_DEPTH: usize = 1024;

/// Lanes of nested spans in one model, beside the first of each track.
pub const MAX_NESTED_LANES: usize = 2_000_000;

/// Recordings in one model. All parts of one count as one.
pub const MAX_RECORDINGS: usize = 4096;

/// Frames in one stack. What lies further from the root is left out.
pub const MAX_STACK_DEPTH: u32 = 4096;

/// Functions that were inlined into each other at one address.
pub const MAX_INLINE_DEPTH: usize = 128;

/// One more than the highest CPU number, as in the largest kernel configuration.
pub const MAX_CPUS: u32 = 8192;

/// Streams, and also schemas, in one recording.
pub const MAX_STREAMS: usize = 65_536;

/// Decoded data that may wait for a stream that lags. Past it, the merge goes on without.
pub const MAX_WAITING_BYTES: usize = 256 << 20;

/// Distinct messages that are kept for one kind of diagnostic.
pub const MAX_MESSAGES_OF_A_KIND: usize = 50;

/// One line of a text file. Longer ones are skipped.
pub const MAX_LINE_BYTES: usize = 16 << 20;

/// Values that are attached to one span. The events that brought further ones are still kept.
pub const MAX_SPAN_FIELDS: usize = 256;

/// The history that a zstd stream may ask for: what `zstd --ultra -22` or `--long` use.
pub const MAX_ZSTD_WINDOW_BYTES: u64 = 128 << 20;

/// What comes before the records of a perf.data file, and also what comes after them.
pub const MAX_PERF_HEADER_BYTES: usize = 256 << 20;

/// The names that a collector found for the stacks of its perf.data files.
pub const MAX_SAVED_NAMES_BYTES: usize = 1 << 30;

/// The part of a name that many fields or counters repeat.
pub const MAX_FIELD_PREFIX_BYTES: usize = 256;

/// One event of a Chrome trace, or one value beside the list of events.
pub const MAX_JSON_VALUE_BYTES: usize = 256 << 20;

/// Columns of a CSV file.
pub const MAX_COLUMNS: usize = 16_384;

/// Wakers that an explanation follows, one behind the other.
pub const MAX_WAKER_CHAIN: usize = 32;

/// Steps of a critical path. Shorter ones are joined.
pub const MAX_PATH_STEPS: usize = 2000;

/// Findings of one kind that count for one thread, span name or site.
pub const MAX_LIKE_FINDINGS: usize = 1000;

/// Misses of one deadline that are explained. All are counted.
pub const MAX_EXPLAINED_MISSES: usize = 10_000;
/// A pprof file, without its compression.
pub const MAX_PPROF_BYTES: usize = 512 << 20;
/// The samples of a pprof file that each get a row. Further ones share the row of their stack.
pub const MAX_PPROF_SAMPLES_APART: u64 = 1_000_000;
/// One packet of a Perfetto trace, and what one that is compressed holds.
pub const MAX_PACKET_BYTES: usize = 64 << 20;
