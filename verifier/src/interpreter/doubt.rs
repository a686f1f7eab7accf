//! Whether a difference can be trusted, given that the interpreter makes up addresses and the values of opaque functions.

use rustc_hash::{FxHashMap, FxHashSet};

use super::log::{Application, Log};
use super::shared::Byte;
use crate::program::Claims;
use crate::semantics::Symbol;

/// Whether two accesses of the run overlap although a pass may have known from LLVM IR that they do not.
pub(super) fn breaks_claims(input: &Log) -> bool {
    let mut earlier = FxHashMap::<Byte, FxHashSet<(usize, Claims, bool)>>::default();
    input.touched.iter().any(|access| {
        let (ours, is_store) = (access.claims, access.is_store);
        let conflicts = |lane, &(other, theirs, is_write): &(usize, Claims, bool)| {
            let are_named_apart =
                ours.pointer != theirs.pointer && ours.pointer != 0 && theirs.pointer != 0;
            (is_store || is_write)
                && (ours.are_apart(theirs)
                    || are_named_apart
                    || lane != other && ours.is_plain && theirs.is_plain)
        };
        let is_broken = access.bytes().any(|(lane, byte)| {
            earlier
                .get(&byte)
                .is_some_and(|all| all.iter().any(|other| conflicts(lane, other)))
        });
        access.bytes().for_each(|(lane, byte)| {
            _ = earlier
                .entry(byte)
                .or_default()
                .insert((lane, ours, is_store))
        });
        is_broken
    })
}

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
