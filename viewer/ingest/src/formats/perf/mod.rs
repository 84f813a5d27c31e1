//! perf.data: a file, a pipe, or a directory from `perf record --threads`.

mod description;
mod events;
mod files;
mod layout;
mod losses;
mod maps;
mod order;
mod reader;
mod replay;
mod sampling;
mod session;
mod stacks;
mod stream;
mod target;
mod tracing_data;

pub use files::reader;
