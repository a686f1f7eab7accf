//! Whether a difference can be trusted, given that the interpreter makes up the values of opaque functions.

use rustc_hash::{FxHashMap, FxHashSet};

use super::log::{Application, Log};
use crate::semantics::Symbol;

/// Why a difference between these runs may come only from the values made up for opaque functions.
pub(super) fn doubt(input: &Log, output: &Log) -> Option<&'static str> {
    let applications = |log: &Log| -> Vec<Application> {
        log.records
            .iter()
            .filter_map(|record| record.application)
            .collect()
    };
    let (ours, theirs) = (applications(input), applications(output));
    let mut surplus = FxHashMap::<Symbol, i64>::default();
    for (side, sign) in [(&ours, -1), (&theirs, 1)] {
        side.iter()
            .for_each(|application| *surplus.entry(application.symbol).or_default() += sign);
    }
    let unmatched = |side: &[Application], other: &[Application]| -> Vec<Application> {
        let known: FxHashSet<u64> = other
            .iter()
            .map(|application| application.ordered)
            .collect();
        side.iter()
            .copied()
            .filter(|application| !known.contains(&application.ordered))
            .collect()
    };
    let (lost, new) = (unmatched(&ours, &theirs), unmatched(&theirs, &ours));
    if lost
        .iter()
        .any(|lost| surplus[&lost.symbol] < 0 && !lost.is_load)
        || new.iter().any(|new| surplus[&new.symbol] > 0)
    {
        return Some("the pass changed an opcode that has no model");
    }
    let shuffled: FxHashSet<u64> = lost.iter().map(|lost| lost.unordered).collect();
    let is_permuted = new
        .iter()
        .any(|new| !new.is_load && shuffled.contains(&new.unordered));
    is_permuted.then_some("the pass exchanged the operands of an opcode that has no model")
}
