//! Tests of the generators, the fuzz targets' oracles, campaigns, the reducer and corpora.
//!
//! Those that need llc use `$LLC` or `llc-22`, with `$LLI` or `lli-22`, and fail where it is missing.

mod campaigns;
mod corpora;
mod generators;
mod launches;
mod mutants;
mod programs;
mod reducer;

use laneproof_driver::check::Compiler;
use laneproof_driver::llc::Llc;
use laneproof_fuzzer::campaign::Oracle;

fn llc_with_lli() -> Oracle {
    let mut oracle = llc();
    let path = std::env::var("LLI").unwrap_or_else(|_| "lli-22".to_owned());
    oracle.lli = Some(Llc::open(path).unwrap_or_else(|error| panic!("{error}")));
    oracle
}

fn llc() -> Oracle {
    let path = std::env::var("LLC").unwrap_or_else(|_| "llc-22".to_owned());
    let llc = Llc::open(&path).unwrap_or_else(|error| panic!("{error}"));
    let oracle = Oracle::new(Compiler::Llc(llc).impatient());
    assert_eq!(
        oracle.label(),
        "llvm-22",
        "the tests know the bugs of this release"
    );
    oracle
}
