//! Makes a ringscope recording.
