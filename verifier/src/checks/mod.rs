//! The checks that need no proof: form, legality, flags, waits and hazards.

mod executed;
pub(crate) mod flags;
mod hazards;
pub(crate) mod legality;
pub(crate) mod preload;
pub(crate) mod timing;
mod waits;

use laneproof_mir::{Function, Release, VirtRegInfo};

use crate::{Doubt, Fault, Options, Refutation, Report, Unknown, Verdict};

/// What one family of rules says about a pair.
pub(crate) struct Findings {
    /// The first fault of the output that the input does not explain.
    pub(crate) added: Option<Fault>,
    /// The faults of the input, as notes.
    pub(crate) inherited: Vec<String>,
}

impl Findings {
    /// The first few faults in full, and a count of the rest.
    pub(crate) fn notes(mut faults: impl Iterator<Item = Fault>) -> Vec<String> {
        const SHOWN: usize = 3;
        let mut notes: Vec<String> = faults
            .by_ref()
            .take(SHOWN)
            .map(|fault| format!("in the input, {fault}"))
            .collect();
        match faults.count() {
            0 => {}
            more => notes.push(format!("the input has {more} more of this kind")),
        }
        notes
    }
}

/// After instruction selection, a function still lists the generic registers that it once had.
fn names_generic_register(function: &Function) -> bool {
    let is_generic = |info: &VirtRegInfo| info.class.is_none() && info.generic.is_some();
    let operands = function.instrs().flat_map(|(_, instr)| instr.regs());
    let mut named = operands.filter_map(|operand| operand.reg.virt());
    function.vregs.iter().any(is_generic) && named.any(|reg| is_generic(&function[reg]))
}

/// Runs the part of [`verify`](crate::verify) that needs no solver: form, legality, flags, waits and hazards.
///
/// Returns the report if these settle the verdict. Otherwise it gives the notes on faults that the input already had, and
/// what keeps the pair from being proved even if its values agree.
#[allow(clippy::result_large_err, reason = "one result for each pair")]
pub fn screen(
    before: &Function,
    after: &Function,
    options: &Options,
) -> Result<(Vec<String>, Option<Unknown>), Report> {
    if [before, after].into_iter().any(names_generic_register) {
        return Err(Verdict::Unknown(Unknown::new(
            Doubt::Unsupported,
            "GlobalISel's generic registers",
        ))
        .into());
    }
    legality::check_structure(before).map_err(Verdict::Invalid)?;
    // Most passes leave most functions alone. The checks know one function by its address, and read it once.
    let after = if std::ptr::eq(before, after) || before == after {
        before
    } else {
        legality::check_structure(after)
            .map_err(|fault| Verdict::Refuted(Refutation::Illegal(fault)))?;
        after
    };
    crate::stage::check_claims(before, after, options).map_err(Verdict::from)?;
    preload::check(before, after, &options.contract).map_err(Verdict::from)?;
    let (legal, flags) = (
        legality::compare(before, after, &options.contract),
        flags::compare(before, after, options),
    );
    let transition = options.contract.transition(before);
    let false_flag =
        (flags.added).filter(|fault| !timing::is_read_anyway(fault, after, transition));
    let timing = timing::compare(before, after, options);
    let notes = [legal.inherited, flags.inherited, timing.notes].concat();
    match legal
        .added
        .map(Refutation::Illegal)
        .or(false_flag.map(Refutation::Annotation))
        .or(timing.refutation)
    {
        Some(refutation) => Err(Report {
            verdict: Verdict::Refuted(refutation),
            notes,
        }),
        None => Ok((notes, timing.doubt)),
    }
}

/// The faults that show in one function's text: malformed or illegal instructions, and false flags.
pub fn faults(function: &Function, release: Release) -> Vec<Fault> {
    match legality::check_structure(function) {
        Err(fault) => vec![fault],
        Ok(()) => [legality::faults(function), flags::faults(function, release)].concat(),
    }
}
