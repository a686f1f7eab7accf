//! Programs in LLVM IR, through the pipeline of `$LLC` or `llc-22`. Coverage of the verifier stands in for llc's.

#![no_main]

use std::sync::LazyLock;

use laneproof_fuzzer::campaign::{Oracle, targets};
use laneproof_fuzzer::corpus::Known;

static LLC: LazyLock<Oracle> =
    LazyLock::new(|| targets::llc().unwrap_or_else(|error| panic!("{error}")));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(reproducer) = targets::program(&LLC, Known::built_in(), bytes) {
        panic!("\n{reproducer}");
    }
});
