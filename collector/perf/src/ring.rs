//! The memory through which the kernel hands over one CPU's records.
//!
//! The kernel publishes `head` only at the end of a record, so `tail..head` is always whole records
//! and can be copied without a look at them.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::ptr::{NonNull, null_mut};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use perf_event_open_sys::bindings::perf_event_mmap_page;
use perf_event_open_sys::ioctls;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::mm::{MapFlags, ProtFlags};

use crate::error::Error;
use crate::event::{Event, Scope};
use crate::schema::Schema;

/// How much piles up before [`Ring::poll`] returns: an eighth of the ring, within these bounds.
/// More means fewer wake-ups, but batches that no longer fit a core's cache. The largest rings
/// hold samples, which are mostly unused room.
const WAKEUP_BYTES: [usize; 2] = [512 << 10, 2 << 20];

/// One CPU's ring buffer, to which any number of events [write](Event::write_to).
///
/// When it is full, the kernel drops new records and counts them.
pub struct Ring {
    /// An event that records nothing. Since it owns the ring, the ring outlives the
    /// tasks that are recorded and survives its CPU going offline.
    owner: Event,
    page: NonNull<perf_event_mmap_page>,
    len_bytes: usize,
    /// Held while records are copied, so that no other thread frees them meanwhile.
    reading: Mutex<()>,
}

// SAFETY: the mapping belongs to this value alone, and any thread may use or unmap it.
unsafe impl Send for Ring {}
// SAFETY: head and tail are atomics, and the data is only read under the lock.
unsafe impl Sync for Ring {}

impl Ring {
    /// Makes a ring on `cpu`'s NUMA node. `len_bytes` is rounded up to a power of two of pages.
    pub fn on_cpu(cpu: u32, len_bytes: usize) -> Result<Self, Error> {
        Self::new(cpu, len_bytes, (len_bytes / 8).clamp(WAKEUP_BYTES[0], WAKEUP_BYTES[1]))
    }

    /// The same, but [`poll`](Self::poll) returns at every record.
    pub fn eager_on_cpu(cpu: u32, len_bytes: usize) -> Result<Self, Error> {
        Self::new(cpu, len_bytes, 1)
    }

    fn new(cpu: u32, len_bytes: usize, max_wakeup_bytes: usize) -> Result<Self, Error> {
        let page_bytes = rustix::param::page_size();
        let len_bytes = len_bytes.max(page_bytes).checked_next_power_of_two();
        let len_bytes = len_bytes.ok_or(Error::LockLimit { len_bytes: usize::MAX })?;

        let mut schema = Schema::dummy("perf events");
        schema.attr_mut().set_watermark(1);
        schema.attr_mut().wakeup_watermark = (len_bytes / 4).min(max_wakeup_bytes) as u32;
        // While any event follows a task, the kernel calls perf at every switch on the machine. So
        // it follows this process only where the CPU is offline, or closed to this user.
        let process = Scope::Task { tid: std::process::id(), inherit: false };
        let open = |scope| schema.open(scope, Some(cpu));
        let owner = open(Scope::AllTasks).or_else(|_| open(process))?;

        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses the address, so the mapping replaces no other.
        let mapped = unsafe {
            rustix::mm::mmap(
                null_mut(),
                page_bytes + len_bytes,
                access,
                MapFlags::SHARED,
                &owner,
                0,
            )
        };
        match mapped {
            Ok(start) => {
                let page = NonNull::new(start.cast()).expect("mmap never chooses address 0");
                Ok(Self { owner, page, len_bytes, reading: Mutex::new(()) })
            }
            Err(Errno::PERM | Errno::NOMEM) => Err(Error::LockLimit { len_bytes }),
            Err(cause) => Err(Error::io(format!("map a ring for CPU {cpu}"), cause)),
        }
    }

    /// How many bytes of records it can hold.
    pub fn len_bytes(&self) -> usize {
        self.len_bytes
    }

    /// Waits until a batch has piled up (a quarter of the ring, 512 KiB at most) or `timeout` has
    /// passed. Returns whether there is anything to read.
    pub fn poll(&self, timeout: Duration) -> Result<bool, Error> {
        let mut fds = [PollFd::new(self, PollFlags::IN)];
        match rustix::event::poll(&mut fds, Timespec::try_from(timeout).ok().as_ref()) {
            Ok(_) | Err(Errno::INTR) => {
                Ok(self.head().load(Ordering::Acquire) != self.tail().load(Ordering::Relaxed))
            }
            Err(cause) => Err(Error::io("wait for a ring", cause)),
        }
    }

    /// Moves all records to the end of `bytes`, and returns how many bytes that was.
    pub fn read(&self, bytes: &mut Vec<u8>) -> usize {
        self.read_in_place(|pieces| {
            bytes.reserve(pieces[0].len() + pieces[1].len());
            pieces.into_iter().for_each(|piece| bytes.extend_from_slice(piece));
        })
    }

    /// Lends all records to `read` and then frees them. They come in two pieces, since they may
    /// run over the end of the ring, and one record may lie in both.
    pub fn read_in_place(&self, read: impl FnOnce([&[u8]; 2])) -> usize {
        let _reading = self.reading.lock();
        let head = self.head().load(Ordering::Acquire);
        let tail = self.tail().load(Ordering::Relaxed);
        let len = head.wrapping_sub(tail) as usize;
        assert!(len <= self.len_bytes, "the kernel never passes the tail");
        let start = tail as usize % self.len_bytes;
        let before_wrap = len.min(self.len_bytes - start);
        read([(start, before_wrap), (0, len - before_wrap)].map(|(offset, len)| {
            // SAFETY: the data follows the first page, and both pieces lie within it. The kernel
            // has finished writing them, and leaves them alone until the tail moves.
            unsafe {
                let data = self.page.cast::<u8>().add(rustix::param::page_size());
                std::slice::from_raw_parts(data.add(offset).as_ptr(), len)
            }
        }));
        self.tail().store(head, Ordering::Release);
        len
    }

    fn head(&self) -> &AtomicU64 {
        // SAFETY: the field is aligned, mapped while `self` lives, and only accessed atomically.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.page.as_ptr()).data_head) }
    }

    fn tail(&self) -> &AtomicU64 {
        // SAFETY: as for the head.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.page.as_ptr()).data_tail) }
    }
}

impl Event {
    /// Sends the event's records to `ring`, which must belong to the same CPU.
    pub fn write_to(&self, ring: &Ring) -> Result<(), Error> {
        // SAFETY: the request takes a descriptor by value, and both are open.
        let status = unsafe { ioctls::SET_OUTPUT(self.fd(), ring.as_fd().as_raw_fd()) };
        self.check("connect a ring to", status)
    }
}

/// The descriptor becomes readable when [`Ring::poll`] would return, to wait for several rings.
impl AsFd for Ring {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.owner.as_fd()
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        let len = rustix::param::page_size() + self.len_bytes;
        // SAFETY: this is the mapping that `new` made, and no reference into it outlives `self`.
        let _ = unsafe { rustix::mm::munmap(self.page.as_ptr().cast(), len) };
    }
}
