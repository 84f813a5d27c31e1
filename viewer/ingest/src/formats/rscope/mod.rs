//! ringscope's own format.

mod clock;
mod files;
mod frame_reader;
mod kernel_calls;
mod probe;
mod process_tree;
mod processes;
mod reader;
mod readings;
mod ring;
mod schemas;
mod spans;
mod stack_table;
mod stacks;
mod status;
mod throttlings;
mod unordered;
mod waits;

pub use files::reader;
pub(crate) use frame_reader::{FrameContext, FrameReader, note_broken};
