//! The long stretches that have not ended, of which the programs send no record yet.

use std::sync::atomic::Ordering::Relaxed;

use crate::layout::WatchedThread;
use crate::mapping::Mapping;
use crate::target_records::StretchRecord;

/// The programs' table of the target's threads.
pub struct WatchedThreads(pub(crate) Mapping<WatchedThread>);

impl WatchedThreads {
    /// The sleeps away from a thread's idle site, and the stretches of work, that go on at `now_ns`.
    /// They have no names, and those of threads that have ended are among them.
    pub fn unfinished(&self, now_ns: u64) -> impl Iterator<Item = StretchRecord> {
        self.0.iter().filter_map(move |thread| {
            let ids = Some(thread.ids.load(Relaxed)).filter(|&ids| ids != 0)?;
            let (start_ns, site) =
                match (thread.asleep_since_ns.load(Relaxed), thread.site.load(Relaxed)) {
                    (0, _) => (thread.stretch_since_ns.load(Relaxed), 0),
                    (_, site) if site == thread.idle_site.load(Relaxed) => return None,
                    sleep => sleep,
                };
            let (tid, pid, state) = (ids as u32, (ids >> 32) as u32, site & 0xff);
            Some(StretchRecord {
                start_ns,
                end_ns: now_ns,
                tid,
                pid,
                site: site >> 8,
                state,
                name: [0; 16],
            })
        })
    }
}
