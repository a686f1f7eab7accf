//! Makes a function's annotations true after it was built or edited.
//!
//! Backward liveness gives each block its live-ins and clears every `killed` and `dead` that does
//! not hold. No flag is added, so a caller decides how many there are by how many it claims.

use laneproof_mir::{
    Bank, BlockId, Function, Instr, Operand, PhysReg, Reg, RegFlags, RegOperand, Release, UnitSet,
    op,
};

/// Covers the units below `size` that `has` accepts with aligned runs: the first unit and the length of each.
pub(super) fn tuples(size: u32, has: impl Fn(u32) -> bool) -> impl Iterator<Item = (u32, u32)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let first = (next..size).find(|&unit| has(unit))?;
        let run = (first..size).take(32).take_while(|&unit| has(unit)).count() as u32;
        let length = 1 << run.ilog2().min(first.trailing_zeros());
        next = first + length;
        Some((first, length))
    })
}

/// Few registers that between them have exactly these units.
pub(super) fn registers(units: &UnitSet) -> impl Iterator<Item = PhysReg> {
    let mut covered = 0;
    units.iter().filter_map(move |unit| {
        let start = unit.dword();
        let widths = [16, 8, 4, 2, 1]
            .into_iter()
            .filter(|&width| start.index().is_multiple_of(width));
        let mut wider = widths
            .filter(|&width| {
                start.bank() != Bank::Special
                    || width == 1
                    || width == 2 && start == PhysReg::VCC_LO
            })
            .filter_map(|width| PhysReg::new(start.bank(), start.index(), width));
        (unit.index() >= covered).then(|| {
            let reg = wider
                .find(|&reg| !unit.is_high() && units.covers(reg))
                .unwrap_or(unit.reg());
            covered = reg.unit_range().end;
            reg
        })
    })
}

#[derive(Clone, PartialEq)]
struct Live {
    units: UnitSet,
    vregs: Vec<bool>,
}

impl Live {
    fn has(&self, reg: Reg) -> bool {
        match reg {
            Reg::Phys(reg) => self.units.overlaps(reg),
            Reg::Virt(reg) => self.vregs[reg.index()],
        }
    }

    fn set(&mut self, reg: Reg, live: bool) {
        match reg {
            Reg::Phys(reg) if live => self.units.insert(reg),
            Reg::Phys(reg) => self.units.remove(reg),
            Reg::Virt(reg) => self.vregs[reg.index()] = live,
        }
    }
}

/// Whether a def keeps the other pieces of its register, and so reads it.
fn is_partial(def: &RegOperand) -> bool {
    def.sub.is_some() && !def.is_undef()
}

struct Liveness {
    live_in: Vec<Live>,
    pinned: UnitSet,
}

impl Liveness {
    fn live_out(&self, function: &Function, block: BlockId) -> Live {
        let mut live = Live {
            units: UnitSet::new(),
            vregs: vec![false; function.vregs.len()],
        };
        for &successor in &function[block].successors {
            let theirs = &self.live_in[successor.index()];
            live.units.union_with(&theirs.units);
            live.vregs
                .iter_mut()
                .zip(&theirs.vregs)
                .for_each(|(own, theirs)| *own |= theirs);
            let inputs = function[successor]
                .phis()
                .iter()
                .flat_map(|phi| phi.operands.windows(2));
            for input in inputs.filter(|pair| pair[1].as_block() == Some(block)) {
                input[0]
                    .as_reg()
                    .into_iter()
                    .for_each(|value| live.set(value.reg, true));
            }
        }
        live
    }

    /// Moves `live` from after the instruction to before it, and drops the flags that it disproves.
    fn step_back(
        &self,
        instr: &mut Instr,
        live: &mut Live,
        clobbers: impl Fn(&Operand) -> Option<UnitSet>,
    ) {
        let is_pinned = |reg: Reg| reg.phys().is_some_and(|reg| self.pinned.overlaps(reg));
        for def in instr.regs_mut().filter(|reg| reg.is_def()) {
            if live.has(def.reg) || is_pinned(def.reg) {
                def.flags -= RegFlags::DEAD;
            }
        }
        instr
            .defs()
            .filter(|def| !is_partial(def))
            .for_each(|def| live.set(def.reg, false));
        instr
            .defs()
            .filter(|def| is_partial(def))
            .for_each(|def| live.set(def.reg, true));
        for preserved in instr.operands.iter().filter_map(clobbers) {
            live.units.intersect_with(&preserved);
        }
        if instr.opcode == op::PHI || instr.opcode.is_debug() {
            return;
        }
        for operand in instr
            .regs_mut()
            .rev()
            .filter(|reg| reg.is_use() && !reg.is_undef())
        {
            if live.has(operand.reg) || is_pinned(operand.reg) {
                operand.flags -= RegFlags::KILL;
            }
            live.set(operand.reg, true);
        }
    }
}

/// The units that the entry block's live-ins leave out although something reads them: the holes in
/// partly defined tuples.
pub(crate) fn holes(function: &Function) -> UnitSet {
    let listed = |function: &Function| -> UnitSet {
        function
            .blocks
            .iter()
            .take(1)
            .flat_map(|entry| &entry.liveins)
            .flat_map(|live| live.pieces())
            .collect()
    };
    let mut full = function.clone();
    repair(&mut full, &UnitSet::new());
    let mut holes = listed(&full);
    holes.subtract(&listed(function));
    holes
}

/// Sets the live-ins, which never include `holes`, and clears the flags that are false.
pub(crate) fn repair(function: &mut Function, holes: &UnitSet) {
    let mut pinned = function.reserved();
    pinned.extend([
        PhysReg::EXEC,
        PhysReg::MODE,
        PhysReg::M0,
        PhysReg::FLAT_SCR,
        PhysReg::SP_REG,
        PhysReg::SRC_SHARED_BASE,
    ]);
    let nothing = Live {
        units: UnitSet::new(),
        vregs: vec![false; function.vregs.len()],
    };
    let mut liveness = Liveness {
        live_in: vec![nothing; function.blocks.len()],
        pinned,
    };
    let subtarget = function.subtarget;
    let clobbers = |operand: &Operand| match operand {
        Operand::RegMask(mask) => mask.preserved(&subtarget, Release::OLDEST),
        _ => None,
    };
    let loops = function
        .block_ids()
        .any(|block| function[block].successors.iter().any(|&next| next <= block));
    // The sets only grow, so a flag that one round disproves is false in the end as well.
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for block in function.block_ids().rev() {
            let mut live = liveness.live_out(function, block);
            for instr in function[block].instrs.iter_mut().rev() {
                liveness.step_back(instr, &mut live, clobbers);
            }
            changed |= loops && live != liveness.live_in[block.index()];
            liveness.live_in[block.index()] = live;
        }
    }

    function
        .info
        .wwm_reserved_regs
        .iter()
        .for_each(|&reg| liveness.pinned.remove(reg));
    for (block, Live { mut units, .. }) in function.blocks.iter_mut().zip(liveness.live_in) {
        units.subtract(&liveness.pinned);
        units.subtract(holes);
        block.liveins = registers(&units).map(Into::into).collect();
    }
}
