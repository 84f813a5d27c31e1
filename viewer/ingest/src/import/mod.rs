//! What the readers of other tools' files share.

pub mod dates;
pub mod decimal;
pub mod file;
pub mod kernel_calls;
pub mod kernel_text;
pub mod lines;
pub mod pairing;
pub mod protobuf;
pub mod series;
pub mod weights;
