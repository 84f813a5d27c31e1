//! Two fingers on a touch screen zoom and pan.

use super::state::TimelineState;

/// Fingers that are closer than this count as this far apart.
const MIN_SPREAD_PX: f64 = 16.0;

impl TimelineState {
    /// A second finger ends what the first was doing.
    pub fn put_finger(&mut self, id: i32, x: f64, y: f64) {
        self.fingers.push((id, x, y));
        if self.fingers.len() > 1 {
            self.end_drag();
        }
    }

    /// Returns whether it is part of a pinch.
    pub fn move_finger(&mut self, id: i32, x: f64, y: f64) -> bool {
        let before = self.pinch();
        self.fingers.iter_mut().filter(|finger| finger.0 == id).for_each(|it| *it = (id, x, y));
        let Some(((from, old_spread), (to, spread))) = before.zip(self.pinch()) else {
            return false;
        };
        self.navigate(|view| {
            view.zoom(old_spread / spread, from);
            view.pan(from - to);
        });
        true
    }

    pub fn lift_finger(&mut self, id: i32) {
        self.fingers.retain(|finger| finger.0 != id);
    }

    /// The middle between the fingers, and their distance.
    fn pinch(&self) -> Option<(f64, f64)> {
        let [(_, x, y), (_, other_x, other_y)] = self.fingers[..] else { return None };
        Some((x.midpoint(other_x), (x - other_x).hypot(y - other_y).max(MIN_SPREAD_PX)))
    }
}
