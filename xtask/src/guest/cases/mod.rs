//! What runs in the guest.

mod hotplug;
mod kprobes;
mod numa;
mod schedstats;

use super::Case;

pub const ALL: &[(&str, Case)] = &[
    ("hotplug", hotplug::CASE),
    ("kprobes", kprobes::CASE),
    ("numa", numa::CASE),
    ("schedstats", schedstats::CASE),
];
