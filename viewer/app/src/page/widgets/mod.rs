//! The parts that panels are built from.

mod cells;
mod clipboard;
mod controls;
mod flame_graph;
mod grip;
mod histogram;
mod icon;
mod modal;
mod scope_note;
mod table;
mod text;

pub use cells::{cell_view, grid_style};
pub use clipboard::use_clipboard;
pub use controls::{choice, filter_field, when};
pub use flame_graph::{FlameGraph, FlameLook};
pub use grip::Grip;
pub use histogram::histogram;
pub use icon::Icon;
pub use modal::Modal;
pub use scope_note::ScopeNote;
pub use table::{Rest, TableView};
pub use text::{hint, prose};
