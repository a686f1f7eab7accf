//! The engine's operand folds.

#![no_main]

use laneproof_fuzzer::campaign::targets;
use laneproof_fuzzer::generate::Family;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(reproducer) = targets::engine(Family::Fold, bytes) {
        panic!("\n{reproducer}");
    }
});
