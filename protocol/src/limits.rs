//! What a reader accepts. `docs/limits.md` lists these for users.

/// One frame's payload, compressed or not.
pub const MAX_PAYLOAD_BYTES: usize = 64 << 20;

/// FlatBuffers tables in one payload. A checkpoint has one for each thread of the machine.
pub const MAX_PAYLOAD_TABLES: usize = 1_000_000;

/// The ring bytes that one batch stands for.
pub const MAX_BATCH_BYTES: usize = 16 << 20;

/// Fields of one tracepoint, and named values of one field.
pub const MAX_FIELDS: usize = 1024;
