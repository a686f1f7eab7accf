//! What the physical registers of a function hold, and which of them a lowering may take.

mod liveness;
mod usage;

pub(crate) use liveness::{Liveness, Site, WholeWave};
pub(crate) use usage::Usage;

use laneproof_mir::{
    Bank, Block, Function, Instr, LiveIn, OpFlags, Operand, PhysReg, RegMask, Release, UnitSet, op,
};

/// Holds the return address, which `SI_RETURN` reads without naming it.
pub(crate) const RETURN_ADDRESS: PhysReg = PhysReg::tuple(Bank::Sgpr, 30, 2);

/// What a function owes its caller, and what its callees owe it.
pub(crate) struct Convention {
    /// The registers that must hold their entry values at a return.
    pub callee_saved: UnitSet,
    /// Whether any block ends in a return or a tail call.
    pub returns: bool,
    /// What each register mask in the function preserves.
    masks: Vec<(RegMask, UnitSet)>,
}

impl Convention {
    pub(crate) fn new(function: &Function, release: Release) -> Convention {
        let mut masks: Vec<(RegMask, UnitSet)> = Vec::new();
        let returns = function
            .blocks
            .iter()
            .any(|block| return_of(block).is_some());
        for (_, instr) in function.instrs() {
            if let Some(mask) = reg_mask(instr)
                && masks.iter().all(|(known, _)| known != mask)
                && let Some(preserved) = mask.preserved(&function.subtarget, release)
            {
                masks.push((mask.clone(), preserved));
            }
        }
        Convention {
            callee_saved: function.callee_saved(release),
            returns: returns && !is_entry(function),
            masks,
        }
    }

    /// The registers that survive `instr`, if it has a register mask that is known.
    fn preserved_by(&self, instr: &Instr) -> Option<&UnitSet> {
        let mask = reg_mask(instr)?;
        let known = self.masks.iter().find(|(known, _)| known == mask);
        known.map(|(_, preserved)| preserved)
    }
}

fn reg_mask(instr: &Instr) -> Option<&RegMask> {
    if !is_call(instr) {
        return None;
    }
    instr.operands.iter().find_map(|operand| match operand {
        Operand::RegMask(mask) => Some(&**mask),
        _ => None,
    })
}

/// Whether the hardware starts the function.
pub(crate) fn is_entry(function: &Function) -> bool {
    function.info.is_entry_function
}

/// Whether the function is jumped to and never comes back, so that it owns the whole stack.
pub(crate) fn is_chain(function: &Function) -> bool {
    function.info.is_chain_function || function.calling_conv.is_chain()
}

/// Whether `instr` is a call that comes back.
pub(crate) fn is_call(instr: &Instr) -> bool {
    instr.is(OpFlags::CALL) && !instr.is(OpFlags::RETURN)
}

/// The terminator that hands the registers on to a caller or a tail callee, rather than ending the wave.
/// A computed jump that has no successor leaves the function too.
pub(crate) fn return_of(block: &Block) -> Option<&Instr> {
    block.instrs[block.first_terminator()..]
        .iter()
        .find(|instr| {
            (instr.is(OpFlags::RETURN) && !ends_wave(instr))
                || (instr.opcode == op::S_SETPC_B64 && block.successors.is_empty())
        })
}

/// Whether `instr` writes one lane of a VGPR, whatever EXEC is.
pub(crate) fn is_lane_write(instr: &Instr) -> bool {
    matches!(instr.opcode, op::V_WRITELANE_B32 | op::SI_SPILL_S32_TO_VGPR)
}

fn ends_wave(instr: &Instr) -> bool {
    matches!(
        instr.opcode,
        op::S_ENDPGM | op::S_ENDPGM_SAVED | op::S_ENDPGM_ORDERED_PS_DONE | op::ENDPGM_TRAP
    )
}

/// Whether `instr` has an implicit operand that is not one of its opcode's own.
pub(crate) fn has_markers(instr: &Instr) -> bool {
    (0..instr.operands.len()).any(|index| instr.is_marker(index))
}

/// The physical registers among the operands of `instr`.
pub(crate) fn named_by(instr: &Instr) -> impl Iterator<Item = PhysReg> + '_ {
    instr.regs().filter_map(|operand| operand.reg.phys())
}

/// The physical registers that `instr` defines.
pub(crate) fn defined_by(instr: &Instr) -> impl Iterator<Item = PhysReg> + '_ {
    instr.defs().filter_map(|operand| operand.reg.phys())
}

/// The 32-bit registers of `bank` that have a unit in `set`, lowest first.
pub(crate) fn dwords_in(set: &UnitSet, bank: Bank) -> impl Iterator<Item = PhysReg> + '_ {
    set.iter()
        .filter(move |unit| unit.bank() == bank)
        .filter(|unit| !unit.is_high() || !set.overlaps(unit.dword().lo16()))
        .map(|unit| unit.dword())
}

/// The lowest aligned tuple of `dwords` registers of `bank` that lies wholly in `set`.
pub(crate) fn lowest_in(set: &UnitSet, bank: Bank, dwords: u32) -> Option<PhysReg> {
    dwords_in(set, bank)
        .filter(|first| first.index() % dwords == 0)
        .filter_map(|first| PhysReg::new(bank, first.index(), dwords))
        .find(|&tuple| set.covers(tuple))
}

/// The lowest SGPR in `set`, or failing that a half of VCC.
pub(crate) fn any_sgpr(set: &UnitSet) -> Option<PhysReg> {
    let mut vcc = PhysReg::VCC.dwords();
    lowest_in(set, Bank::Sgpr, 1).or_else(|| vcc.find(|&half| set.covers(half)))
}

/// Lists `reg` as live into each of `blocks` that does not have it yet.
pub(crate) fn add_live_in(blocks: &mut [Block], reg: PhysReg) {
    for block in blocks {
        let listed = |live: &LiveIn| live.mask.is_none() && live.reg.contains(reg);
        if !block.liveins.iter().any(listed) {
            block.liveins.push(reg.into());
        }
    }
}
