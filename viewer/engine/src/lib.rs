//! Reads traces into one model and answers queries about it.
