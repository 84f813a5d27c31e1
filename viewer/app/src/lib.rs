//! The ringscope viewer: panels, timeline and the worker that hosts the engine.
