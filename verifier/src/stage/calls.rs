//! What a call destroys, and whether its register mask is true.

use laneproof_mir::{
    Bank, Function, Instr, InstrRef, Job, OpFlags, OpName, Operand, PhysReg, Release, UnitSet,
};
use rustc_hash::FxHashMap;

use super::{Decoded, Obstacle, Pending};
use crate::program::{EventKind, Lanes, Loc, Place, Source, Step};
use crate::{Fault, Options};

/// The registers that compiled functions really destroy, against which a narrowed register mask is checked.
#[derive(Clone, Debug, Default)]
pub struct Callees(FxHashMap<String, UnitSet>);

impl Callees {
    /// Adds a function by its final code. `options` are those under which its passes were judged.
    pub fn insert(&mut self, function: &Function, options: &Options) {
        let mut clobbered = UnitSet::new();
        for (_, instr) in function.instrs() {
            clobbered.extend(instr.defs().filter_map(|def| def.reg.phys()));
            if instr.is(OpFlags::CALL) {
                let mut lost = all_registers();
                lost.subtract(
                    &preserved(function, instr, options.release)
                        .ok()
                        .flatten()
                        .unwrap_or_default(),
                );
                clobbered.union_with(&lost);
            }
        }
        clobbered.subtract(&callee_saved(function, options));
        let lost = pieces(&clobbered).filter(|&reg| !survives_any_call(function, reg));
        self.0.insert(function.name.clone(), lost.collect());
    }
}

fn all_registers() -> UnitSet {
    let banks = [Bank::Sgpr, Bank::Vgpr, Bank::Agpr].into_iter();
    let numbered = banks
        .flat_map(|bank| (0..bank.capacity()).map(move |index| PhysReg::tuple(bank, index, 1)));
    numbered
        .chain([PhysReg::VCC, PhysReg::M0, PhysReg::SCC])
        .collect()
}

/// What the function has to give back, besides SP and FP.
pub(super) fn callee_saved(function: &Function, options: &Options) -> UnitSet {
    let mut saved = match options.has_only_known_callers {
        true => UnitSet::new(),
        false => function.callee_saved(options.release),
    };
    saved.extend(function.base_pointer());
    saved
}

pub(super) fn dwords(set: &UnitSet) -> impl Iterator<Item = PhysReg> + '_ {
    let mut last = None;
    set.iter()
        .map(|unit| unit.dword())
        .filter(move |&reg| last.replace(reg) != Some(reg))
}

/// The dwords of the set, and the halves of VGPRs that it has only one of.
fn pieces(set: &UnitSet) -> impl Iterator<Item = PhysReg> + '_ {
    dwords(set).map(
        |reg| match reg.units().find(|unit| set.overlaps(unit.reg())) {
            Some(half) if reg.bank() == Bank::Vgpr && !set.covers(reg) => half.reg(),
            _ => reg,
        },
    )
}

/// The registers that no callee changes, though no mask need list them: SP, FP, the callee's scratch descriptor, and the
/// special registers but VCC, M0 and SCC.
pub(super) fn survives_any_call(function: &Function, reg: PhysReg) -> bool {
    match reg.bank() {
        Bank::Sgpr => {
            matches!(reg.index(), 32 | 33)
                || reg.index() < 4 && !function.subtarget.uses_flat_scratch()
        }
        _ => {
            !reg.is_vector()
                && ![PhysReg::VCC, PhysReg::M0, PhysReg::SCC]
                    .iter()
                    .any(|scratch| scratch.overlaps(reg))
        }
    }
}

/// What a call's mask says is kept, if it has one.
fn preserved(
    function: &Function,
    call: &Instr,
    release: Release,
) -> Result<Option<UnitSet>, Obstacle> {
    let mask = call.operands.iter().find_map(|operand| match operand {
        Operand::RegMask(mask) => Some((operand, mask.preserved(&function.subtarget, release))),
        _ => None,
    });
    mask.map(|(operand, set)| {
        set.ok_or_else(|| Obstacle::unsupported(format!("the register mask {operand}")))
    })
    .transpose()
}

/// A call that returns, with its callee's name if it is direct, and what its mask keeps.
type Call<'a> = (InstrRef, Option<&'a str>, Option<UnitSet>);

fn callee(call: &Instr) -> Option<&str> {
    match call.operand(OpName::Callee)? {
        Operand::Symbol(symbol) => Some(symbol.name.trim_start_matches('@').trim_matches('"')),
        _ => None,
    }
}

fn calls(function: &Function, release: Release) -> Result<Vec<Call<'_>>, Obstacle> {
    let calls = function
        .instrs()
        .filter(|(_, instr)| instr.is(OpFlags::CALL) && !instr.is(OpFlags::RETURN));
    let describe = |(at, call)| Ok((at, callee(call), preserved(function, call, release)?));
    calls.map(describe).collect()
}

/// A mask may promise no more than the input's did for that callee, or than the callee's final code keeps.
pub(super) fn check_masks(
    before: &Function,
    after: &Function,
    options: &Options,
) -> Result<(), Obstacle> {
    if std::ptr::eq(before, after) && !options.contract.does(Job::CallMasks) {
        return Ok(());
    }
    let given = calls(before, options.release)?;
    for (at, callee, kept) in calls(after, options.release)? {
        let kept = kept.unwrap_or_else(all_registers);
        let excess = |allowed: Option<&UnitSet>| {
            pieces(&kept).find(|&reg| {
                allowed.is_some_and(|allowed| !allowed.covers(reg))
                    && !survives_any_call(after, reg)
            })
        };
        let mut alike = given
            .iter()
            .filter(|call| call.1 == callee)
            .map(|call| excess(call.2.as_ref()));
        let widened = alike
            .clone()
            .next()
            .flatten()
            .filter(|_| alike.all(|excess| excess.is_some()));
        let clobbered = callee.and_then(|callee| options.callees.0.get(callee));
        let (reg, because) = match (options.contract.does(Job::CallMasks), clobbered, widened) {
            (true, Some(clobbered), _) => (
                pieces(clobbered).find(|&reg| kept.overlaps(reg)),
                "the callee's code destroys it",
            ),
            (true, None, Some(_)) => {
                return Err(Obstacle::unsupported(
                    "a narrowed register mask, without the callee's final code",
                ));
            }
            _ => (widened, "the input's mask does not"),
        };
        if let Some(reg) = reg {
            let message = format!(
                "the mask of {} in bb.{} keeps {reg}, but {because}",
                after[at].opcode, after[at.block].number
            );
            return Err(Obstacle::Illegal(Fault::new(
                "register-mask",
                Some(at),
                message,
            )));
        }
    }
    Ok(())
}

/// Makes undefined the active lanes of what each call destroys, of the registers that either function has to do with.
pub(super) fn apply(
    side: &mut Decoded,
    mentioned: &UnitSet,
    options: &Options,
) -> Result<(), Obstacle> {
    let function = side.function;
    if !side.events().any(|event| event.kind == EventKind::Call) {
        return Ok(());
    }
    let mut watched = function.callee_saved(options.release);
    watched.union_with(mentioned);
    // `prologepilog` has to put these where they survive.
    if side.pending.contains(Pending::FRAME) {
        let info = &function.info;
        watched.subtract(
            &[
                info.stack_ptr_offset_reg,
                info.frame_offset_reg,
                info.scratch_rsrc_reg,
            ]
            .into_iter()
            .collect(),
        );
    }
    for block in &mut side.program.blocks {
        for (origin, mut step) in std::mem::take(&mut block.steps) {
            let mut clobbered = UnitSet::new();
            if let (Some(at), Step::Event(event)) = (origin, &mut step)
                && event.kind == EventKind::Call
                && let Some(kept) = preserved(function, &function[at], options.release)?
            {
                // Two calls are the same event only under the same mask.
                if !options.contract.does(Job::CallMasks) {
                    event.symbol = kept.iter().fold(event.symbol, |symbol, unit| {
                        symbol.with(unit.index() as u64)
                    });
                }
                clobbered = watched.clone();
                clobbered.subtract(&kept);
                // A narrowed mask omits the base pointer even where the callee restores it.
                let destroyed = callee(&function[at]).and_then(|name| options.callees.0.get(name));
                if let Some((pointer, destroyed)) = function.base_pointer().zip(destroyed)
                    && function[at].narrowed_mask().is_some()
                    && !destroyed.overlaps(pointer)
                {
                    clobbered.remove(pointer);
                }
                let results = event.results.iter().flat_map(|(place, _)| place.locs());
                results
                    .filter_map(Loc::physical)
                    .for_each(|reg| clobbered.remove(reg));
            }
            block.steps.push((origin, step));
            let mut lost = Vec::new();
            for reg in pieces(&clobbered).filter(|&reg| !survives_any_call(function, reg)) {
                let (to, from, lanes) =
                    (Place::from(reg), Source::Undef { units: 1 }, Lanes::Active);
                match reg.size() == 1 && reg.is_vector() {
                    true => block.steps.push((origin, Step::Move { to, from, lanes })),
                    false => lost.push(to.loc()),
                }
            }
            block
                .steps
                .extend((!lost.is_empty()).then_some((origin, Step::Forget(lost, Lanes::Active))));
        }
    }
    Ok(())
}
