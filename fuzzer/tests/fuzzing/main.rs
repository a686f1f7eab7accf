//! Tests of the generators, the fuzz targets' oracles, campaigns, the reducer and corpora.
//!
//! Those that need llc use `$LLC` or `llc-22`, and pass over their work where it is missing.

mod campaigns;
mod corpora;
mod generators;
mod reducer;

use laneproof_driver::check::Compiler;
use laneproof_driver::llc::Llc;
use laneproof_fuzzer::campaign::Oracle;

fn llc() -> Option<Oracle> {
    let path = std::env::var("LLC").unwrap_or_else(|_| "llc-22".to_owned());
    let llc = Llc::open(&path)
        .inspect_err(|error| eprintln!("not run: {error}"))
        .ok()?;
    Some(Oracle::new(Compiler::Llc(llc).impatient()))
}
