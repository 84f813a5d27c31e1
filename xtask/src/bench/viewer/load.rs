//! The cost of opening a file, in either viewer.

/// What opening a file took, in a browser that had opened no other.
pub struct Load {
    /// From choosing the file until all of it is read and drawn.
    pub drawn_s: f64,
    /// The renderer's peak, and by how much loading raised it.
    pub peak_bytes: f64,
    pub grown_bytes: f64,
}
