//! Which beginning an end belongs to, for the formats that write the two as separate events.

use ringscope_model::StrId;
use ringscope_model::limits::MAX_SPAN_DEPTH;

/// The spans of one thread or one id that have begun and not ended, outermost first.
pub(crate) struct OpenSpans<T>(Vec<(StrId, T)>);

impl<T> Default for OpenSpans<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> OpenSpans<T> {
    #[inline]
    pub fn begin(&mut self, name: StrId, span: T) {
        self.0.push((name, span));
    }

    /// Takes the innermost span called `name`, or the innermost of all if the end names none.
    #[inline]
    pub fn end(&mut self, name: Option<StrId>) -> Option<T> {
        self.end_where(name, |_| true)
    }

    /// As [`end`](Self::end), among the spans that `fits`. The search is bounded, so that stray
    /// ends cost no more as unclosed spans pile up.
    #[inline]
    pub fn end_where(&mut self, name: Option<StrId>, fits: impl Fn(&T) -> bool) -> Option<T> {
        let mut innermost = self.0.iter().enumerate().rev().take(MAX_SPAN_DEPTH);
        let (index, _) = innermost
            .find(|(_, (own, span))| name.is_none_or(|name| name == *own) && fits(span))?;
        Some(self.0.remove(index).1)
    }

    pub fn innermost(&self) -> Option<&T> {
        self.0.last().map(|(_, span)| span)
    }

    pub fn into_unclosed(self) -> impl Iterator<Item = T> {
        self.0.into_iter().map(|(_, span)| span)
    }
}
