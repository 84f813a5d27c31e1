//! From perf records to stacks with names, during a recording or from a file made earlier.
//!
//! [`Processes`] follows what is mapped where, an [`Unwinder`] turns a sample into [`Place`]s, and a
//! [`Symbolizer`] names each place. The three may run on different threads and at different times:
//! a place keeps what naming needs of the file that it lies in.

mod binary;
mod copy;
mod debug_file;
mod files;
mod jit;
mod jvm;
mod kallsyms;
mod kept_file;
mod maps;
mod memory;
mod mini_debug;
mod named_code;
mod named_file;
mod open;
pub mod probes;
mod processes;
mod python;
mod python_layout;
mod space;
mod symbol_table;
mod symbolizer;
mod unwind_table;
mod unwinder;

pub use files::Files;
pub use kallsyms::{KernelSymbol, KernelSymbols};
pub use memory::Memory;
pub use named_file::{Detail, NamedFile};
pub use processes::Processes;
pub use python::{PythonCode, PythonFrame, PythonReader, PythonStack, PythonThreads};
pub use python_layout::Interpreter;
pub use space::{AddressSpace, Place, PlaceKey};
pub use symbol_table::SymbolTable;
pub use symbolizer::{CodeKind, FrameName, KERNEL, Named, Symbolizer};
pub use unwinder::{Arch, Ending, RawStack, Unwinder, UserRegisters};
