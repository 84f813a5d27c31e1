//! Hooks the functions that the user chose, and never any other.
//!
//! A tracer without a filter hooks the whole kernel, and one without pids traces every task. So both
//! are written first, and the filter is read back.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use ringscope_perf::CpuSet;

use super::instance::{Instance, needs_root};
use crate::error::Error;
use crate::target::Target;

/// The inode of `/proc/self/ns/pid` outside any container.
const FIRST_PID_NAMESPACE: u64 = 0xefff_fffc;

/// To the kernel, other text is a command, a negation or the number of a function.
pub fn check_glob(glob: &str) -> Result<(), Error> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_.*?[]!-".contains(c);
    if glob.starts_with(|c: char| c != '!' && !c.is_ascii_digit()) && glob.chars().all(is_allowed) {
        return Ok(());
    }
    Err(Error::refused(format!(
        "`{glob}` is no pattern for kernel functions; give a name or a glob, such as vfs_read or 'ext4_*'"
    )))
}

/// Fails unless this user can use the function tracer on this kernel.
pub fn check_machine(tracefs: &Path) -> Result<(), Error> {
    let unavailable = |reason: &str| {
        Err(Error::refused(format!(
            "cannot trace kernel functions: {reason}. \
             Sampling (-g) or a probe (-e kprobe:FUNCTION) may work instead"
        )))
    };
    let list = tracefs.join("available_filter_functions");
    match File::open(&list) {
        Ok(_) => {}
        Err(error) if error.raw_os_error() == Some(libc::EACCES) => return Err(needs_root()),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return unavailable("this kernel was built without CONFIG_DYNAMIC_FTRACE");
        }
        Err(error) => {
            return unavailable(&format!(
                "this kernel refuses its function tracer even to root, as it does under lockdown \
                 or a security policy ({}: {error})",
                list.display()
            ));
        }
    }
    if std::fs::read("/proc/sys/kernel/ftrace_enabled").is_ok_and(|value| value == b"0\n") {
        return unavailable("the tracer is switched off, until `sysctl kernel.ftrace_enabled=1`");
    }
    if std::fs::metadata("/proc/self/ns/pid").is_ok_and(|it| it.ino() != FIRST_PID_NAMESPACE) {
        return unavailable("the tracer knows only the host's pids, so run outside the container");
    }
    Ok(())
}

/// Leaves the tracer hooked in, but switched off.
pub fn configure(
    instance: &Instance,
    globs: &[String],
    target: &Target,
    buffer_bytes: usize,
) -> Result<(), Error> {
    instance.write("tracing_on", "0")?;
    instance.write("trace_clock", "mono")?;
    instance.write("options/overwrite", "1")?;
    instance.write("buffer_size_kb", &buffer_bytes.div_ceil(1024).to_string())?;
    instance.write("tracing_cpumask", &mask_from_cpus(&target.cpus))?;
    choose_functions(instance, globs)?;
    if target.is_tasks() {
        choose_tasks(instance, target)?;
    }
    instance.write("current_tracer", "function")
}

fn choose_functions(instance: &Instance, globs: &[String]) -> Result<(), Error> {
    let no_match = |glob: &str| {
        Error::refused(format!(
            "no kernel function that can be traced matches `{glob}`; \
             available_filter_functions in tracefs lists them"
        ))
    };
    for glob in globs {
        instance.write("set_ftrace_filter", glob).map_err(|error| match error {
            Error::Io { cause, .. } if cause.kind() == ErrorKind::InvalidInput => no_match(glob),
            error => error,
        })?;
    }
    // An empty filter reads as "#### all functions enabled ####".
    let mut first = [0];
    match instance.open("set_ftrace_filter")?.read_exact(&mut first) {
        Ok(()) if first != *b"#" => Ok(()),
        _ => Err(no_match(&globs.join(","))),
    }
}

fn choose_tasks(instance: &Instance, target: &Target) -> Result<(), Error> {
    instance.write("options/function-fork", "1")?;
    let mut chosen = BTreeSet::new();
    // The second round finds the threads that were born before their creator was followed.
    for _ in 0..2 {
        let tids = target.threads().into_iter().map(|(_, tid)| tid);
        let new: Vec<_> = tids.filter(|&tid| chosen.insert(tid)).map(|it| it.to_string()).collect();
        if !new.is_empty() {
            instance.write("set_ftrace_pid", &new.join(" "))?;
        }
    }
    if chosen.is_empty() { Err(Error::refused("the target has ended")) } else { Ok(()) }
}

/// Words of 32 bits in hexadecimal, the highest first.
fn mask_from_cpus(cpus: &CpuSet) -> String {
    let mut words = vec![0u32; cpus.iter().max().unwrap_or(0) as usize / 32 + 1];
    cpus.iter().for_each(|cpu| words[cpu as usize / 32] |= 1 << (cpu % 32));
    words.iter().rev().map(|word| format!("{word:x}")).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mask_of_many_cpus_has_several_words() {
        assert_eq!(mask_from_cpus(&"0,4-5,65".parse().unwrap()), "2,0,31");
    }
}
