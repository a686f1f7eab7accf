//! Any text: the parser must not panic, and must read back what it prints.

#![no_main]

use laneproof_fuzzer::campaign::targets;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(reproducer) = targets::parser(bytes) {
        panic!("\n{reproducer}");
    }
});
