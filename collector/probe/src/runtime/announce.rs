//! Makes new memory known to a collector.

use core::sync::atomic::Ordering::*;

use super::system::{self, Descriptor};
use super::{handover, names, trace2};
use crate::shared::clock;
use crate::shared::layout::{self, Header, MAGIC, STATE_TRACE2, VERSION};
use crate::shared::settings::Settings;

/// Fills in a new header, and hands it to the collector that `settings` name, if any.
pub fn announce(header: &Header, settings: &[u8], session: u32) {
    if let Some(offset_ns) = time_namespace_offset_ns() {
        clock::set_namespace_offset(offset_ns);
    }
    header.version.store(VERSION, Relaxed);
    header.pid.store(system::pid(), Relaxed);
    header.image.store(image(), Relaxed);
    header.created_ns.store(clock::kernel_now_ns(), Relaxed);
    header.last_session.store(session, Relaxed);
    layout::store_text(&header.settings, settings);
    names::publish_all(header);

    let trace2 = if trace2::is_on() { STATE_TRACE2 } else { 0 };
    let settings = Settings::parse(settings);
    header.state.store(trace2 | settings.map_or(0, |_| session << 1), Relaxed);
    header.magic.store(MAGIC, Release);
    if settings.is_some_and(|settings| handover::send_memory(&settings).is_none()) {
        // Unless a collector has attached in the meantime.
        let _ = header.state.compare_exchange(trace2 | session << 1, trace2, Relaxed, Relaxed);
    }
}

/// Each exec brings new random bytes. They seed the stack protector, so little of them is shown.
fn image() -> u64 {
    // SAFETY: the kernel gives the address of 16 bytes, or nothing.
    let random = unsafe { (libc::getauxval(libc::AT_RANDOM) as *const [u8; 16]).as_ref() };
    let hash = random.into_iter().flatten().fold(0, |hash, &byte| names::mix(hash, byte.into()));
    hash >> 40
}

/// A process enters another time namespace as it is forked or calls exec.
fn time_namespace_offset_ns() -> Option<i64> {
    let mut buffer = [0; 128];
    let text = Descriptor::open(c"/proc/self/timens_offsets", libc::O_RDONLY)?.read(&mut buffer);
    let numbers = str::from_utf8(text).ok()?.strip_prefix("monotonic")?;
    let mut numbers = numbers.split_ascii_whitespace().map(str::parse::<i64>);
    Some(numbers.next()?.ok()? * 1_000_000_000 + numbers.next()?.ok()?)
}
