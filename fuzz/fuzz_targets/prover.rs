//! Damaged outputs: the prover must not prove what the interpreter sees differ.

#![no_main]

use laneproof_fuzzer::campaign::targets;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(reproducer) = targets::prover(bytes) {
        panic!("\n{reproducer}");
    }
});
