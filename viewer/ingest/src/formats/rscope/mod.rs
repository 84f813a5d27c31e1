//! ringscope's own format.

mod clock;
pub mod files;
mod frame_reader;
mod kernel_calls;
mod probe;
mod reader;
mod readings;
mod ring;
mod schemas;
mod stack_table;
mod stacks;
mod status;
mod unordered;
mod waits;

pub(crate) use frame_reader::{Context, FrameReader, note_broken};
