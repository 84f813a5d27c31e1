//! Joins a target to libFuzzer.

pub use libfuzzer_sys;
pub use ringscope_fuzz_targets::{Campaign, Mutator};

/// Makes this binary the fuzzer of the target that has its name.
#[macro_export]
macro_rules! target {
    () => {
        use std::sync::LazyLock;
        use $crate::libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target, fuzzer_mutate};
        use $crate::{Campaign, Mutator};

        static CAMPAIGN: LazyLock<Campaign> =
            LazyLock::new(|| Campaign::new(env!("CARGO_BIN_NAME")));

        fuzz_target!(init: CAMPAIGN.begin(), |bytes: &[u8]| -> Corpus {
            if CAMPAIGN.run(bytes) { Corpus::Keep } else { Corpus::Reject }
        });

        fuzz_mutator!(|buffer: &mut [u8], len: usize, max_len: usize, seed: u32| {
            let mut bytes = buffer[..len].to_vec();
            (CAMPAIGN.target.mutate)(&mut Mutator::new(seed, fuzzer_mutate), &mut bytes);
            bytes.truncate(max_len);
            buffer[..bytes.len()].copy_from_slice(&bytes);
            bytes.len()
        });
    };
}
