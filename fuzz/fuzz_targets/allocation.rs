//! Register allocations: a correct one must not be refuted, nor a harmful mutant of it accepted.

#![no_main]

use laneproof_fuzzer::campaign::targets;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(reproducer) = targets::allocation(bytes) {
        panic!("\n{reproducer}");
    }
});
