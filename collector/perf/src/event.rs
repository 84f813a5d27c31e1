//! An open perf event.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::UnixDatagram;
use std::sync::Arc;

use perf_event::events::Software;
use perf_event::{Builder, Counter};
use perf_event_open_sys::bindings::{self as sys, perf_event_attr};
use perf_event_open_sys::ioctls;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};

use crate::cpus::CpuSet;
use crate::dynamic_event::DynamicEvent;
use crate::error::Error;
use crate::permission;
use crate::schema::Schema;

/// Whose activity an event observes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Scope<'a> {
    /// Whatever runs on the CPU. This needs privilege.
    AllTasks,
    /// One thread.
    Task {
        /// The thread's id; a process id names only its first thread.
        tid: u32,
        /// Whether to follow the threads and processes that it starts from now on.
        inherit: bool,
    },
    /// The tasks of the cgroup with this directory. This needs privilege.
    Cgroup(&'a File),
}

/// An event that is open on one CPU or task. Dropping it closes it.
pub struct Event {
    counter: Counter,
    name: String,
    tracepoint: Option<u64>,
    /// Declared after the counter, because a kprobe or uprobe can be removed only once it is closed.
    dynamic_event: Option<Arc<DynamicEvent>>,
}

/// What an event has counted so far, its inheriting tasks included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Count {
    /// Occurrences, or nanoseconds for a clock.
    pub value: u64,
    /// How long it was enabled.
    pub enabled_ns: u64,
    /// How long it counted: less than `enabled_ns` where events take turns on the hardware.
    pub running_ns: u64,
    /// Records that found their ring full. Linux tells this from version 6.0.
    pub lost: Option<u64>,
}

impl Schema {
    /// Opens the event, disabled. Without a CPU it follows its task everywhere, and can count but
    /// not write to a [`Ring`](crate::Ring).
    pub fn open(&self, scope: Scope<'_>, cpu: Option<u32>) -> Result<Event, Error> {
        Event::open(self, scope, cpu, None)
    }

    /// Opens the event in the group of `leader`, with which it is then enabled and scheduled.
    pub fn open_in_group(
        &self,
        scope: Scope<'_>,
        cpu: Option<u32>,
        leader: &mut Event,
    ) -> Result<Event, Error> {
        Event::open(self, scope, cpu, Some(leader))
    }
}

impl Event {
    fn open(
        schema: &Schema,
        scope: Scope<'_>,
        cpu: Option<u32>,
        mut leader: Option<&mut Event>,
    ) -> Result<Self, Error> {
        let mut builder = Builder::new(Software::DUMMY);
        *builder.attrs_mut() = *schema.attr();
        match scope {
            Scope::AllTasks => builder.any_pid(),
            Scope::Task { tid, inherit } => {
                // To the kernel, 0 is the caller and -1 is everybody.
                let pid = i32::try_from(tid).ok().filter(|&pid| pid > 0);
                builder.observe_pid(pid.ok_or(Error::NoSuchTask(tid))?).inherit(inherit)
            }
            Scope::Cgroup(dir) => builder.observe_cgroup(dir),
        };
        if let Some(cpu) = cpu {
            builder.one_cpu(cpu as usize);
        }
        let counter = with_either_guest_mode(*builder.attrs(), |attr| {
            *builder.attrs_mut() = attr;
            match &mut leader {
                Some(leader) => builder.enabled(true).build_with_group(&mut leader.counter),
                None => builder.build(),
            }
        });
        let event = Self {
            counter: counter.map_err(|cause| explain(cause, schema, scope, cpu))?,
            name: schema.name().to_owned(),
            tracepoint: schema.format().map(|_| schema.attr().config),
            dynamic_event: schema.dynamic_event.clone(),
        };
        if let Some(filter) = schema.filter() {
            event.set_filter(filter).map_err(|_| refused_filter(schema, filter))?;
        }
        Ok(event)
    }

    /// The number by which the event's records name it.
    pub fn id(&self) -> u64 {
        self.counter.id()
    }

    /// Starts the event, and with a leader its group.
    pub fn enable(&self) -> Result<(), Error> {
        // SAFETY: the request takes flags by value, and the descriptor is open.
        self.check("enable", unsafe { ioctls::ENABLE(self.fd(), 0) })
    }

    /// Stops the event, and with a leader its group.
    pub fn disable(&self) -> Result<(), Error> {
        // SAFETY: the request takes flags by value, and the descriptor is open.
        self.check("disable", unsafe { ioctls::DISABLE(self.fd(), 0) })
    }

    /// Has a BPF program run at each of its samples. An event takes one program, once.
    pub fn run_program(&self, program: BorrowedFd<'_>) -> Result<(), Error> {
        let program = program.as_raw_fd().cast_unsigned();
        // SAFETY: the request takes a descriptor by value, and both are open.
        self.check("give a program to", unsafe { ioctls::SET_BPF(self.fd(), program) })
    }

    /// Reads the event's totals.
    pub fn read(&mut self) -> Result<Count, Error> {
        let data = self.counter.read_full();
        let data = data.map_err(|cause| Error::io(format!("read {}", self.name), cause))?;
        let ns = |time: Option<std::time::Duration>| time.map_or(0, |time| time.as_nanos() as u64);
        Ok(Count {
            value: data.count(),
            enabled_ns: ns(data.time_enabled()),
            running_ns: ns(data.time_running()),
            lost: data.lost(),
        })
    }

    fn set_filter(&self, filter: &str) -> Result<(), Error> {
        let text = CString::new(filter).map_err(|_| Error::invalid(filter, "it holds a NUL"))?;
        // SAFETY: the kernel only reads the string, which is terminated and outlives the call.
        self.check("filter", unsafe { ioctls::SET_FILTER(self.fd(), text.as_ptr().cast_mut()) })
    }

    pub(crate) fn fd(&self) -> i32 {
        self.counter.as_raw_fd()
    }

    pub(crate) fn check(&self, action: &str, status: i32) -> Result<(), Error> {
        if status >= 0 {
            return Ok(());
        }
        let cause = io::Error::last_os_error();
        Err(Error::io(format!("{action} {}", self.name), cause))
    }
}

impl AsFd for Event {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: the counter owns the descriptor and keeps it open for as long as `self` lives.
        unsafe { BorrowedFd::borrow_raw(self.fd()) }
    }
}

/// Closes events without waiting for the kernel, which takes tens of milliseconds to let go of each
/// tracepoint. The process may exit at once.
///
/// One descriptor of each tracepoint is left in a socket that only its own queue refers to, so that
/// the kernel's collector of such sockets makes the slow, last close. Before Linux 6.9 that
/// collector runs in the caller, and this is no faster than dropping the events.
pub fn close_in_background(mut events: Vec<Event>) {
    /// The kernel takes 253 descriptors in a message.
    const BATCH: usize = 250;

    let Ok((sender, holder)) = UnixDatagram::pair() else { return };
    events.sort_by_key(|event| event.tracepoint);
    let slow = events.chunk_by(|a, b| a.tracepoint == b.tracepoint).map(|same| &same[0]);
    let slow = slow.filter(|event| event.tracepoint.is_some() && event.dynamic_event.is_none());
    let slow: Vec<_> = slow.filter(|event| event.disable().is_ok()).map(Event::as_fd).collect();
    for batch in slow.chunks(BATCH) {
        let fds = [batch, &[holder.as_fd()]].concat();
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(BATCH + 1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&fds));
        // If this fails, the events are closed below like any other.
        let _ =
            rustix::net::sendmsg(&sender, &[IoSlice::new(&[0])], &mut control, SendFlags::DONTWAIT);
    }
    // The sockets go last, so that theirs is the last reference.
    drop(events);
}

/// Some units open an event only with `exclude_guest` set (Apple's cores), and some only with it
/// clear (`msr`, `power`, AMD's IBS). Nothing in sysfs says which, so a refusal is tried the other way.
fn with_either_guest_mode<T>(
    mut attr: perf_event_attr,
    mut open: impl FnMut(perf_event_attr) -> io::Result<T>,
) -> io::Result<T> {
    open(attr).or_else(|refusal| match refusal.raw_os_error() {
        Some(libc::EINVAL | libc::EOPNOTSUPP) => {
            attr.set_exclude_guest(1 - attr.exclude_guest());
            open(attr).map_err(|_| refusal)
        }
        _ => Err(refusal),
    })
}

fn explain(cause: io::Error, schema: &Schema, scope: Scope<'_>, cpu: Option<u32>) -> Error {
    let (name, attr) = (schema.name(), schema.attr());
    let is_offline = |cpu| CpuSet::online().is_ok_and(|online| !online.contains(cpu));
    let is_kernel_event = matches!(attr.type_, sys::PERF_TYPE_SOFTWARE | sys::PERF_TYPE_TRACEPOINT);
    match (cause.raw_os_error().unwrap_or(0), scope, cpu) {
        (libc::ESRCH, Scope::Task { tid, .. }, _) => Error::NoSuchTask(tid),
        (libc::ENODEV, _, Some(cpu)) if is_offline(cpu) => Error::CpuOffline(cpu),
        (libc::EACCES | libc::EPERM, ..) => denied(schema, scope),
        (libc::ENOSYS, ..) => Error::unsupported(name, "the kernel has no perf events"),
        (libc::ENOENT | libc::EBADF, Scope::Cgroup(_), _) if is_kernel_event => {
            Error::unsupported(name, "the cgroup is in no hierarchy with the perf_event controller")
        }
        (libc::ENOENT | libc::ENODEV, ..) if !is_kernel_event => Error::unsupported(
            name,
            "it has no such hardware counter (most virtual machines have none); try cpu-clock",
        ),
        (libc::EINVAL | libc::EOPNOTSUPP, ..) if !is_kernel_event && attr.sample_period != 0 => {
            Error::unsupported(name, "its unit cannot sample with these settings; try --counter")
        }
        (libc::EINVAL | libc::EOPNOTSUPP | libc::ENOENT, ..) => {
            Error::unsupported(name, format!("the kernel refused its settings: {cause}"))
        }
        (libc::EMFILE, ..) => Error::io(format!("open {name} within `ulimit -n`"), cause),
        _ => Error::io(format!("open {name}"), cause),
    }
}

fn denied(schema: &Schema, scope: Scope<'_>) -> Error {
    let (whom, mut level) = match scope {
        Scope::Task { tid, .. } => {
            (format!("task {tid}"), 1 + schema.attr().exclude_kernel() as i32)
        }
        Scope::AllTasks => ("all tasks".to_owned(), 0),
        Scope::Cgroup(_) => ("a cgroup".to_owned(), 0),
    };
    if schema.format().is_some() {
        level = -1;
    }
    let remedy = permission::remedy(level);
    Error::Denied { action: format!("record {} of {whom}", schema.name()), remedy }
}

fn refused_filter(schema: &Schema, filter: &str) -> Error {
    let name = schema.name();
    let Some(format) = schema.format() else {
        return Error::invalid(
            filter,
            format!("only tracepoints take a filter, and {name} is none"),
        );
    };
    let declarations = format.lines().filter_map(|line| line.trim().strip_prefix("field:"));
    let fields =
        declarations.filter_map(|d| d.split(';').next()?.rsplit(' ').next()?.split('[').next());
    let fields = fields.collect::<Vec<_>>().join(", ");
    Error::invalid(
        filter,
        format!("the kernel refused this filter; {name} has the fields {fields}"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_gets_the_guest_mode_that_it_insists_on() {
        for (given, wanted, errno) in [(0, 1, libc::EOPNOTSUPP), (1, 0, libc::EINVAL)] {
            let mut attr = perf_event_attr::default();
            attr.set_exclude_guest(given);
            let unit = |attr: perf_event_attr| match attr.exclude_guest() {
                mode if mode == wanted => Ok(mode),
                _ => Err(io::Error::from_raw_os_error(errno)),
            };
            assert_eq!(with_either_guest_mode(attr, unit).unwrap(), wanted);
        }
    }

    #[test]
    fn the_first_refusal_is_the_one_that_is_explained() {
        let mut errnos = [libc::EINVAL, libc::EACCES].into_iter();
        let unit = |_| Err::<(), _>(io::Error::from_raw_os_error(errnos.next().unwrap()));
        let refusal = with_either_guest_mode(perf_event_attr::default(), unit).unwrap_err();
        assert_eq!(refusal.raw_os_error(), Some(libc::EINVAL));
    }
}
