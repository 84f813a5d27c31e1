//! What the function hooks keep: the files that code lies in, and each thread's open calls.

mod maps;
pub mod modules;
pub mod stack;
