//! Applies the rules for waits and hazards to a pair, each from the stage at which it must hold.
//!
//! The pass that leads to that stage answers for every fault of its output. A later pass answers for the rules that
//! its input kept.

use laneproof_mir::{Function, Instr, OpFlags, RegFlags, Traits, UnitSet, op};

use super::executed::{Code, Found, is_dpp8};
use super::{Findings, hazards, waits};
use crate::stage::{Pending, Transition};
use crate::{Doubt, Fault, Options, Refutation, Unknown};

#[derive(Default)]
pub(super) struct Timing {
    pub(super) refutation: Option<Refutation>,
    /// Why the pair cannot be proved, even if its values agree.
    pub(super) doubt: Option<Unknown>,
    pub(super) notes: Vec<String>,
}

impl Timing {
    fn add(&mut self, kind: fn(Fault) -> Refutation, output: Found, input: Found) {
        let added = output
            .faults
            .into_iter()
            .find(|fault| !input.has(fault.rule));
        self.refutation = self.refutation.take().or(added.map(kind));
        self.doubt = self.doubt.take().or(output.doubt);
        self.notes.extend(Findings::notes(input.faults.into_iter()));
    }
}

const LATE: Pending = Pending::WAITS
    .union(Pending::HAZARDS)
    .union(Pending::SGPR_HAZARDS);

/// Why no rule can be trusted on this function.
fn obstacle(function: &Function) -> Option<String> {
    function.instrs().find_map(|(_, instr)| {
        if instr.is(OpFlags::UNKNOWN) && !instr.opcode.is_dual_issue() && !is_dpp8(instr.opcode) {
            Some(format!("for {}", instr.opcode))
        } else {
            let is_virtual = instr.regs().any(|operand| operand.reg.virt().is_some());
            (is_virtual && !instr.opcode.is_debug()).then(|| "for virtual registers".to_owned())
        }
    })
}

fn needs_no_waits(code: &Code) -> bool {
    !code.has_caller() && waits::check(code).faults.is_empty()
}

pub(super) fn compare(before: &Function, after: &Function, options: &Options) -> Timing {
    let (transition, mut timing) = (options.contract.transition(before), Timing::default());
    let establishes = transition.does(LATE | Pending::MEMORY_MODEL);
    let has_waits = || (before.instrs()).any(|(_, instr)| instr.opcode.has(Traits::WAIT));
    // Tests are often written without waits, and such an input leaves nothing to keep.
    let is_at_stage = || {
        has_waits()
            || options.contract.names_passes()
                && obstacle(before).is_none()
                && needs_no_waits(&Code::new(before))
    };
    let keeps =
        || !transition.output.contains(LATE) && !std::ptr::eq(before, after) && is_at_stage();
    if !establishes && !keeps() {
        return timing;
    }
    if let Some(obstacle) = obstacle(after) {
        let detail = format!("there is no model of waits and hazards {obstacle}");
        timing.doubt = Some(Unknown::new(Doubt::Unsupported, detail));
        return timing;
    }
    let (input, output) = (Code::new(before), Code::new(after));
    if transition.does(Pending::MEMORY_MODEL) {
        let found = waits::check_legalized(&input, &output, options);
        timing.add(Refutation::Wait, found, Found::default());
    }
    let mut judge = |work, kind, of_output: &dyn Fn() -> Found, of_input: fn(&Code) -> Found| {
        if transition.output.contains(work) {
            return;
        }
        let found = of_output();
        let inherited = match transition.does(work) || found.faults.is_empty() {
            true => Found::default(),
            false => of_input(&input),
        };
        timing.add(kind, found, inherited);
    };
    let wait_rules = || waits::check_pair(&input, &output, transition.does(Pending::WAITS));
    judge(Pending::WAITS, Refutation::Wait, &wait_rules, waits::check);
    for (work, rules) in [
        (Pending::HAZARDS, hazards::check as fn(&Code) -> Found),
        (Pending::SGPR_HAZARDS, hazards::check_sgprs),
    ] {
        judge(work, Refutation::Hazard, &|| rules(&output), rules);
    }
    timing
}

/// The pair whose values are to be compared, where that is not the pair itself.
pub(crate) fn for_values(
    before: &Function,
    after: &Function,
    transition: Transition,
) -> Option<[Function; 2]> {
    if transition.does(Pending::MEMORY_MODEL) {
        return waits::without_additions(before, after);
    }
    let has_swap = |function: &Function| function.instrs().any(|(_, instr)| is_blind_swap(instr));
    if transition.output.contains(Pending::HAZARDS) || !has_swap(before) && !has_swap(after) {
        return None;
    }
    let mut pair = [before.clone(), after.clone()];
    let resolved = usize::from(transition.does(Pending::HAZARDS));
    pair[resolved..].iter_mut().for_each(read_swapped_registers);
    Some(pair)
}

/// Whether a false flag is one of those that [`for_values`] drops.
pub(super) fn is_read_anyway(fault: &Fault, after: &Function, transition: Transition) -> bool {
    fault.rule == "undef-hides-value"
        && !transition.output.contains(Pending::HAZARDS)
        && fault.at.is_some_and(|at| is_blind_swap(&after[at]))
}

fn is_blind_swap(instr: &Instr) -> bool {
    instr.opcode == op::V_SWAP_B32 && instr.uses().any(|operand| operand.is_undef())
}

/// To get a shift's amount out of the last VGPR, LLVM swaps it with another register. It has no liveness by then, and
/// marks the reads `undef`. The hardware reads them all the same, and so must this proof and those of later passes.
fn read_swapped_registers(function: &mut Function) {
    for block in &mut function.blocks {
        let mut swapped = UnitSet::new();
        for instr in &mut block.instrs {
            if is_blind_swap(instr) {
                let regs = instr.defs().filter_map(|operand| operand.reg.phys());
                regs.for_each(|reg| swapped.insert(reg));
            } else if !hazards::shifts_64_bits(instr.opcode) {
                continue;
            }
            for operand in instr.regs_mut() {
                if operand.reg.phys().is_some_and(|reg| swapped.overlaps(reg)) {
                    operand.flags -= RegFlags::UNDEF;
                }
            }
        }
    }
}
