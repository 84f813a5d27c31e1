//! What an analysis that works in slices keeps from one to the next. It ends with its model.

use std::any::{Any, TypeId};
use std::cell::RefCell;

use rustc_hash::FxHashMap;

/// Holds one value of each type.
#[derive(Default)]
pub struct AnalysisCache(RefCell<FxHashMap<TypeId, Box<dyn Any>>>);

impl AnalysisCache {
    pub fn take<T: Any>(&self) -> Option<T> {
        let value = self.0.borrow_mut().remove(&TypeId::of::<T>())?;
        value.downcast().ok().map(|value| *value)
    }

    pub fn put<T: Any>(&self, value: T) {
        self.0.borrow_mut().insert(TypeId::of::<T>(), Box::new(value));
    }
}
