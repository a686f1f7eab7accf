//! A function as the hardware runs it: the registers that each instruction really touches, and forward dataflow.

use std::collections::BTreeSet;
use std::ops::Index;

use laneproof_mir::{
    BlockId, Cfg, Function, Instr, InstrRef, OpFlags, OpName, Opcode, Operand, PhysReg, Subtarget,
    op,
};

use crate::{Doubt, Fault, Unknown};

/// An instruction without the operands that only mark liveness.
pub(super) struct Executed<'a> {
    pub(super) instr: &'a Instr,
    pub(super) opcode: Opcode,
    pub(super) flags: OpFlags,
    pub(super) reads: Vec<Read>,
    pub(super) writes: Vec<PhysReg>,
}

#[derive(Clone, Copy)]
pub(super) struct Read {
    pub(super) reg: PhysReg,
    pub(super) name: Option<OpName>,
    pub(super) is_implicit: bool,
    /// Whether the value matters.
    pub(super) is_used: bool,
}

impl<'a> Executed<'a> {
    fn new(instr: &'a Instr, subtarget: &Subtarget) -> Self {
        let opcode = instr.opcode;
        let mut flags = opcode.flags();
        let is_dual = opcode.is_dual_issue();
        if is_dual {
            flags = OpFlags::VALU;
        }
        if is_dpp8(opcode) {
            flags = OpFlags::VALU | OpFlags::DPP;
        }
        // LLVM calls a copy to LDS a VALU instruction too.
        if flags.intersects(VMEM) {
            flags -= OpFlags::VALU;
        }
        if opcode == op::BUNDLE || opcode.is_debug() {
            flags |= OpFlags::META;
        }
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        // An indexed move names the tuple that it may reach as a marker.
        let has_real_markers = opcode.is_indexed() || is_assembly(opcode);
        for (index, operand) in instr.operands.iter().enumerate() {
            let (Some(operand), Some(mut reg)) = (operand.as_reg(), operand.as_phys()) else {
                continue;
            };
            let is_marker = !has_real_markers && instr.is_marker(index);
            if is_marker || flags.contains(OpFlags::META) || reg == PhysReg::NONE || reg.is_null() {
                continue;
            }
            if operand.is_implicit() && reg == PhysReg::VCC && !is_assembly(opcode) {
                reg = subtarget.vcc();
            }
            if operand.is_def() {
                writes.push(reg);
            } else if !(flags.contains(OpFlags::TIED_SOURCE_NOT_READ)
                && instr.tied_def(index).is_some())
            {
                reads.push(Read {
                    reg,
                    name: opcode.operand(index).and_then(|info| info.name),
                    is_implicit: operand.is_implicit(),
                    is_used: !operand.is_undef() || flags.intersects(TRANSFER),
                });
            }
        }
        Self {
            instr,
            opcode,
            flags,
            reads,
            writes,
        }
    }

    pub(super) fn is(&self, flags: OpFlags) -> bool {
        self.flags.intersects(flags)
    }

    pub(super) fn reads(&self, reg: PhysReg) -> bool {
        self.reads.iter().any(|read| read.reg.overlaps(reg))
    }

    pub(super) fn reads_as(&self, name: OpName, reg: PhysReg) -> bool {
        (self.reads.iter()).any(|read| read.name == Some(name) && read.reg.overlaps(reg))
    }

    pub(super) fn reads_explicitly(&self, reg: PhysReg) -> bool {
        (self.reads.iter()).any(|read| !read.is_implicit && read.reg.overlaps(reg))
    }

    pub(super) fn writes(&self, reg: PhysReg) -> bool {
        self.writes.iter().any(|written| written.overlaps(reg))
    }

    /// A vector memory instruction that moves data to or from LDS, at the address in M0.
    pub(super) fn copies_through_lds(&self) -> bool {
        self.is(VMEM) && self.opcode.implicit_uses().contains(&PhysReg::M0)
    }

    pub(super) fn uses_gds(&self) -> bool {
        self.is(OpFlags::DS)
            && (self.is(OpFlags::GWS)
                || self.opcode == op::DS_ORDERED_COUNT
                || matches!(self.opcode, op::DS_ADD_GS_REG_RTN | op::DS_SUB_GS_REG_RTN)
                || self.instr.imm(OpName::Gds).is_some_and(|gds| gds != 0))
    }

    /// A return to a caller or to a shader's epilog. A tail call is none.
    pub(super) fn returns(&self) -> bool {
        let ends = matches!(
            self.opcode,
            op::S_ENDPGM | op::S_ENDPGM_SAVED | op::S_ENDPGM_ORDERED_PS_DONE
        );
        self.is(OpFlags::RETURN) && !self.is(OpFlags::CALL) && !ends
    }

    /// The last explicit operand, where program control instructions have their immediate.
    pub(super) fn immediate(&self) -> Option<i64> {
        self.instr.explicit_operands().last()?.as_imm()
    }
}

pub(super) const VMEM: OpFlags = OpFlags::MUBUF
    .union(OpFlags::MTBUF)
    .union(OpFlags::MIMG)
    .union(OpFlags::FLAT);

const TRANSFER: OpFlags = OpFlags::BRANCH.union(OpFlags::CALL).union(OpFlags::RETURN);

/// The opcode table lacks these. Of those that are not moves, nothing tells the unit that runs them.
pub(super) fn is_dpp8(opcode: Opcode) -> bool {
    !opcode.is_known() && opcode.name().starts_with("V_MOV_B32_dpp8")
}

pub(super) fn is_assembly(opcode: Opcode) -> bool {
    matches!(opcode, op::INLINEASM | op::INLINEASM_BR)
}

/// Turns an instruction into one that does nothing, so that the others keep their positions.
pub(super) fn blank(instr: &mut Instr) {
    (instr.opcode, instr.operands) = (op::S_NOP, vec![Operand::Imm(0)]);
}

/// What may hold at a point, on some path to it.
pub(super) trait State: Clone {
    /// Adds the paths of `other`, and says whether that changed anything.
    fn join(&mut self, other: &Self) -> bool;
}

pub(super) struct Code<'a> {
    pub(super) function: &'a Function,
    cfg: Cfg,
    blocks: Vec<Vec<Executed<'a>>>,
}

impl<'a> Index<InstrRef> for Code<'a> {
    type Output = Executed<'a>;

    fn index(&self, at: InstrRef) -> &Executed<'a> {
        &self.blocks[at.block.index()][at.index]
    }
}

impl<'a> Code<'a> {
    pub(super) fn new(function: &'a Function) -> Self {
        let decode = |instr| Executed::new(instr, &function.subtarget);
        let blocks = function.blocks.iter();
        Self {
            function,
            cfg: Cfg::new(function),
            blocks: blocks
                .map(|block| block.instrs.iter().map(decode).collect())
                .collect(),
        }
    }

    /// In layout order.
    pub(super) fn instrs(&self) -> impl Iterator<Item = (InstrRef, &Executed<'a>)> {
        self.function.instrs().map(|(at, _)| (at, &self[at]))
    }

    /// Whether other code of the same wave runs before the function.
    pub(super) fn has_caller(&self) -> bool {
        !self.function.info.is_entry_function && !self.function.calling_conv.is_entry()
    }

    /// Runs `step` along every path until the states settle. It must be monotone, so what it sees on an early visit
    /// still holds on the last. A taken branch leaves before the terminators that follow it.
    pub(super) fn forward<S: State>(
        &self,
        entry: S,
        mut step: impl FnMut(&mut S, InstrRef, &Executed<'a>),
    ) {
        let order = self.cfg.reverse_post_order();
        let mut states: Vec<Option<S>> = vec![None; order.len()];
        let Some(first) = states.first_mut() else {
            return;
        };
        *first = Some(entry);
        let (mut work, mut rank) = (BTreeSet::from([0]), 0);
        while let Some(&next) = work.range(rank..).next().or(work.first()) {
            work.remove(&next);
            rank = next + 1;
            let (id, mut state) = (order[next], states[next].clone().expect("it was reached"));
            let mut reach = |target: BlockId, state: &S| {
                let Some(rank) = self.cfg.rank(target) else {
                    return;
                };
                let has_changed = match &mut states[rank] {
                    Some(known) => known.join(state),
                    unknown => unknown.replace(state.clone()).is_none(),
                };
                if has_changed {
                    work.insert(rank);
                }
            };
            let mut named = Vec::new();
            for (index, executed) in self.blocks[id.index()].iter().enumerate() {
                step(&mut state, InstrRef { block: id, index }, executed);
                if executed.is(OpFlags::BRANCH) {
                    for target in executed.instr.operands.iter().filter_map(Operand::as_block) {
                        reach(target, &state);
                        named.push(target);
                    }
                }
            }
            let block = &self.function.blocks[id.index()];
            for &target in &block.successors {
                if !named.contains(&target) || target.0 == id.0 + 1 && block.can_fall_through() {
                    reach(target, &state);
                }
            }
        }
    }
}

/// What a check found: the first fault of each rule, and the first thing that it could not judge.
#[derive(Default)]
pub(super) struct Found {
    pub(super) faults: Vec<Fault>,
    pub(super) doubt: Option<Unknown>,
}

impl Found {
    pub(super) fn has(&self, rule: &str) -> bool {
        self.faults.iter().any(|fault| fault.rule == rule)
    }

    pub(super) fn fault(
        &mut self,
        rule: &'static str,
        at: impl Into<Option<InstrRef>>,
        message: impl FnOnce() -> String,
    ) {
        if !self.has(rule) {
            self.faults.push(Fault::new(rule, at.into(), message()));
        }
    }

    pub(super) fn doubt(&mut self, at: Option<InstrRef>, detail: impl FnOnce() -> String) {
        self.doubt.get_or_insert_with(|| Unknown {
            at,
            ..Unknown::new(Doubt::Unsupported, detail())
        });
    }
}
