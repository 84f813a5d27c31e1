//! Interned strings, and the labels that name spans and events.

use std::ops::Index;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{Arena, LabelId, StrId};

pub struct Strings {
    texts: Arena<StrId, Rc<str>>,
    ids: FxHashMap<Rc<str>, StrId>,
}

impl Default for Strings {
    fn default() -> Self {
        let mut strings = Self { texts: Arena::default(), ids: FxHashMap::default() };
        strings.intern("");
        strings
    }
}

impl Strings {
    pub fn intern(&mut self, text: &str) -> StrId {
        if let Some(&id) = self.ids.get(text) {
            return id;
        }
        let text: Rc<str> = text.into();
        let id = self.texts.push(text.clone());
        self.ids.insert(text, id);
        id
    }

    /// How many distinct strings there are.
    pub fn count(&self) -> usize {
        self.texts.len()
    }

    /// Replaces invalid UTF-8.
    pub fn intern_bytes(&mut self, bytes: &[u8]) -> StrId {
        self.intern(&String::from_utf8_lossy(bytes))
    }
}

impl Index<StrId> for Strings {
    type Output = str;

    fn index(&self, id: StrId) -> &str {
        &self.texts[id]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum LabelKind {
    /// A stretch that a program names itself. `report regions` lists these.
    Region,
    /// One call of a traced function.
    Function,
    /// The life of a process, or a wait for a child.
    Process,
    Syscall,
    HardIrq,
    SoftIrq,
    Event,
    /// An instant that a user or a program set on purpose.
    Mark,
}

/// What a span or an event is called. For a tracepoint, the category is its system.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub kind: LabelKind,
    pub category: StrId,
    pub name: StrId,
}

#[derive(Default)]
pub struct Labels {
    labels: Arena<LabelId, Label>,
    ids: FxHashMap<Label, LabelId>,
}

impl Labels {
    pub fn intern(&mut self, label: Label) -> LabelId {
        *self.ids.entry(label).or_insert_with(|| self.labels.push(label))
    }

    /// A label of its own, for a name that arrives later by [`rename`](Self::rename).
    pub fn add(&mut self, label: Label) -> LabelId {
        self.labels.push(label)
    }

    pub fn rename(&mut self, id: LabelId, label: Label) {
        self.labels[id] = label;
    }

    pub fn all(&self) -> &Arena<LabelId, Label> {
        &self.labels
    }
}

impl Index<LabelId> for Labels {
    type Output = Label;

    fn index(&self, id: LabelId) -> &Label {
        &self.labels[id]
    }
}
