//! A channel that is bounded by the bytes in it, since its items range from a word to megabytes.

use std::sync::{Arc, Condvar, Mutex, mpsc};

use crate::threads::lock;

/// What any item counts for beyond its own bytes, so that small ones are bounded too.
const ITEM_BYTES: usize = 256;

pub fn bounded<T>(limit_bytes: usize) -> (Sender<T>, Receiver<T>) {
    let (sender, receiver) = mpsc::channel();
    let room = Arc::new(Room { free_bytes: Mutex::new(limit_bytes as i64), grew: Condvar::new() });
    (Sender { items: sender, room: room.clone() }, Receiver { items: receiver, room })
}

struct Room {
    /// An item is let in while there is any room at all, so this goes below zero.
    free_bytes: Mutex<i64>,
    grew: Condvar,
}

impl Room {
    fn add(&self, bytes: i64) {
        let mut free_bytes = lock(&self.free_bytes);
        if *free_bytes <= 0 {
            self.grew.notify_all();
        }
        *free_bytes += bytes;
    }
}

/// Once the receiver is gone, what is sent is dropped.
pub struct Sender<T> {
    items: mpsc::Sender<(T, i64)>,
    room: Arc<Room>,
}

impl<T> Sender<T> {
    /// Waits for room.
    pub fn send(&self, item: T, len_bytes: usize) {
        drop(self.room.grew.wait_while(lock(&self.room.free_bytes), |free| *free <= 0));
        self.send_now(item, len_bytes);
    }

    /// Does not wait. For the few items whose sender has to stay responsive.
    pub fn send_now(&self, item: T, len_bytes: usize) {
        let len_bytes = (len_bytes + ITEM_BYTES) as i64;
        self.room.add(-len_bytes);
        let _ = self.items.send((item, len_bytes));
    }

    pub fn is_full(&self) -> bool {
        *lock(&self.room.free_bytes) <= 0
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Self { items: self.items.clone(), room: self.room.clone() }
    }
}

pub struct Receiver<T> {
    items: mpsc::Receiver<(T, i64)>,
    room: Arc<Room>,
}

impl<T> Iterator for Receiver<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        let (item, len_bytes) = self.items.recv().ok()?;
        self.room.add(len_bytes);
        Some(item)
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        self.room.add(i64::MAX / 2);
    }
}
