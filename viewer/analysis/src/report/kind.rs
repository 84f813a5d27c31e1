//! What the terminal and the page know of any report.

use std::io::{self, Write};

use ringscope_model::{Model, escape};
use serde::Serialize;

use super::request::{Request, RequestError};
use crate::table::Layout;

/// One KIND of `ringscope report`.
#[derive(Clone, Copy)]
pub struct ReportKind {
    pub name: &'static str,
    /// One line, for `--help` and the page.
    pub about: &'static str,
    pub run: RunReport,
    /// Whether it needs a model that [keeps events](Model::keeps_events), which costs memory.
    pub needs_events: fn(&Request) -> bool,
}

type RunReport = fn(&Model, &Request) -> Result<Box<dyn Report>, RequestError>;

impl ReportKind {
    pub const fn new(name: &'static str, about: &'static str, run: RunReport) -> Self {
        Self { name, about, run, needs_events: |_| false }
    }
}

/// The result of an analysis. Its JSON is its own fields.
pub trait Report: WriteJson {
    /// `model` and `request` are those that it was made from.
    fn layout(&self, model: &Model, request: &Request) -> Layout;

    /// Why `--fail` should fail, in a sentence each.
    fn failures(&self, _: &Model, _: &Request) -> Vec<String> {
        Vec::new()
    }
}

pub trait WriteJson {
    fn write_json(&self, out: &mut dyn Write) -> io::Result<()>;
}

impl<T: Serialize> WriteJson for T {
    fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        escape::write_json(out, self)
    }
}
