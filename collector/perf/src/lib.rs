//! Opens Linux perf events and drains their rings.
