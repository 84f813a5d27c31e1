#![no_main]
ringscope_fuzz::target!();
