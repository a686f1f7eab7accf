//! Checks that a function's flags, markers and live-ins are true.
//!
//! A flag is a claim about the future: `killed` and `dead` say that no path reads the value again. A missing flag
//! claims nothing and is never a fault. So the check is one backward liveness analysis over real reads, per 16-bit
//! unit, and each claim is compared with its result (`tracks`). Two more things claim the same: a marker def, and an
//! `IMPLICIT_DEF` over a value. Claims about the past, that a read has something to read, take one forward walk
//! (`presence`).
//!
//! LLVM's own spill code bends strict liveness, and these rules allow what it needs: liveness knows nothing of lanes,
//! any def revives a register, a tuple may be partly defined, and reserved registers are exempt.
//!
//! An input may already break a rule, and its output then usually does too. Such a fault is a note (`excuses`).

mod events;
mod excuses;
mod finding;
mod presence;
pub(crate) mod roles;
mod tracks;

use laneproof_mir::{Cfg, Function, Instr, InstrRef, RegFlags, Release, UnitSet};

use rustc_hash::FxHashSet;

use super::Findings;
use crate::stage::Pending;
use crate::{Fault, Options};
use finding::{Finding, Rule};

/// A function, with what every rule needs to know of it.
struct Subject<'a> {
    function: &'a Function,
    release: Release,
    cfg: Cfg,
    /// The units whose liveness is not tracked.
    pinned: &'a UnitSet,
    /// The units that each block lists as live-in.
    liveins: Vec<UnitSet>,
}

fn findings(function: &Function, release: Release, pinned: &UnitSet) -> Vec<Finding> {
    let liveins = function.blocks.iter().map(|block| {
        block
            .liveins
            .iter()
            .flat_map(|livein| livein.pieces())
            .collect()
    });
    let subject = Subject {
        function,
        release,
        cfg: Cfg::new(function),
        pinned,
        liveins: liveins.collect(),
    };
    let (mut findings, overwrites) = presence::check(&subject);
    tracks::check(
        &subject,
        &events::collect(&subject, &overwrites),
        &mut findings,
    );
    findings.sort_by_key(|finding| (finding.at, finding.operand));
    findings
}

/// The false annotations of one function, which must have passed [`Function::check_shape`].
pub(crate) fn faults(function: &Function, release: Release) -> Vec<Fault> {
    let findings = findings(function, release, &roles::pinned(function, release));
    findings
        .iter()
        .filter(|finding| finding.rule.stands_alone())
        .map(|finding| finding.describe(function))
        .collect()
}

/// The first false annotation that `after` adds, and those that `before` already has.
pub(crate) fn compare(before: &Function, after: &Function, options: &Options) -> Findings {
    let release = options.release;
    let mut pinned = roles::pinned(before, release);
    let old = findings(before, release, &pinned);
    // The flags on a register that the input reserves mean nothing, and the output may have kept them.
    pinned.union_with(&roles::pinned(after, release));
    let new = (!std::ptr::eq(before, after)).then(|| findings(after, release, &pinned));
    let new = new.as_ref().unwrap_or(&old);
    // The register allocator puts the undefined part of a tuple in any register, even one that it has just killed.
    let partial = old
        .iter()
        .filter(|finding| finding.rule == Rule::PartlyUndefinedRead);
    let partial: FxHashSet<_> = partial.map(|finding| finding.at).collect();
    let is_worth_a_note = |finding: &&Finding| {
        finding.rule.stands_alone() && finding.reader.is_none_or(|at| !partial.contains(&at))
    };
    let is_late = options.contract.names_passes()
        && !options
            .contract
            .transition(before)
            .output
            .contains(Pending::COPIES);
    Findings {
        added: excuses::first_unexcused((before, &old), (after, new), &options.contract, is_late)
            .map(|finding| finding.describe(after)),
        inherited: Findings::notes(
            old.iter()
                .filter(is_worth_a_note)
                .map(|finding| finding.describe(before)),
        ),
    }
}

/// The function with no flag left that changes a value, or `None` if the fault is the loss of a value itself.
pub(crate) fn without_effect(fault: &Fault, function: &Function) -> Option<Function> {
    if [Rule::ImplicitDefHidesValue, Rule::UndefHidesValue]
        .iter()
        .any(|rule| rule.name() == fault.rule)
    {
        return None;
    }
    let mut plain = function.clone();
    plain
        .instrs_mut()
        .flat_map(Instr::regs_mut)
        .for_each(|operand| operand.flags.remove(RegFlags::DEAD | RegFlags::KILL));
    Some(plain)
}

/// The def that is read although it is marked `dead`, if that is the fault. The pass did not know of the value that it overwrites.
pub(crate) fn dead_def(fault: &Fault) -> Option<InstrRef> {
    fault
        .at
        .filter(|_| fault.rule == Rule::ReadOfDeadDef.name())
}
