//! The function under transformation, with its definitions and reader counts.
//!
//! Positions stay valid throughout a sweep: an erased instruction keeps its place, and a new one waits until the
//! sweep ends.

use std::cell::OnceCell;
use std::mem;

use laneproof_mir::{
    BlockId, Cfg, Function, Instr, InstrRef, Operand, PhysReg, RegClass, RegFlags, RegOperand,
    Subtarget, VirtReg, op,
};

use super::FoldPath;
use super::lanes::{Epochs, LaneFlow};
use super::trace::is_move;
use crate::Stats;
use crate::flow::Components;

#[derive(Clone, Copy, Default, PartialEq)]
enum Def {
    #[default]
    Missing,
    /// The register is written whole, here alone, and before each read.
    Single(InstrRef),
    /// It is written in some other way, or by an instruction that is not placed yet.
    Opaque,
    Erased,
}

#[derive(Clone, Copy, Default)]
struct Facts {
    def: Def,
    /// The number of operands that read it, debug instructions aside.
    reads: u32,
    /// Whether it has gained a reader, which any `killed` on it may precede.
    extended: bool,
    replacement: Option<VirtReg>,
}

/// Among instructions inserted at one position, those that belong to the previous instruction come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Attach {
    ToPrevious,
    ToNext,
}

/// Analyses that few functions need.
#[derive(Default)]
pub(super) struct Lazy {
    pub(super) lanes: OnceCell<LaneFlow>,
    pub(super) vcc_live_after: OnceCell<Vec<Vec<bool>>>,
    pub(super) after_phis: OnceCell<Vec<Option<usize>>>,
    pub(super) first_unknown_mode: OnceCell<Vec<usize>>,
}

pub(super) struct Body<'a> {
    pub(super) function: &'a mut Function,
    pub(super) subtarget: Subtarget,
    pub(super) cfg: Cfg,
    pub(super) components: Components,
    pub(super) epochs: Epochs,
    pub(super) lazy: Lazy,
    stats: &'a mut Stats,
    facts: Vec<Facts>,
    erased: Vec<InstrRef>,
    inserted: Vec<(InstrRef, Attach, Instr)>,
}

impl<'a> Body<'a> {
    pub(super) fn new(function: &'a mut Function, stats: &'a mut Stats) -> Self {
        let cfg = Cfg::new(function);
        let mut body = Self {
            subtarget: function.subtarget,
            components: Components::new(function, &cfg),
            epochs: Epochs::new(function),
            lazy: Lazy::default(),
            facts: vec![Facts::default(); function.vregs.len()],
            erased: Vec::new(),
            inserted: Vec::new(),
            cfg,
            function,
            stats,
        };
        body.index();
        body
    }

    fn index(&mut self) {
        for facts in &mut self.facts {
            facts.reads = 0;
            if facts.def != Def::Erased {
                facts.def = Def::Missing;
            }
        }
        for (at, instr) in self.function.instrs() {
            for def in instr.defs() {
                let Some(reg) = def.reg.virt() else { continue };
                let info = &self.function[reg];
                let plain = def.sub.is_none()
                    && !instr.bundled
                    && !info.wwm
                    && info.class.is_some_and(|class| class != RegClass::VREG_1)
                    && self.cfg.is_reachable(at.block);
                let known = &mut self.facts[reg.index()].def;
                *known = match known {
                    Def::Missing if plain => Def::Single(at),
                    _ => Def::Opaque,
                };
            }
        }
        for (at, instr) in self.function.instrs() {
            if instr.opcode.is_debug() {
                continue;
            }
            for (index, operand) in instr.operands.iter().enumerate() {
                let read = operand.as_reg().filter(|read| read.is_use());
                let Some((read, reg)) = read.and_then(|read| Some((read, read.reg.virt()?))) else {
                    continue;
                };
                self.facts[reg.index()].reads += 1;
                let edge = instr.operands.get(index + 1).and_then(Operand::as_block);
                let at = match edge {
                    Some(block) if instr.opcode == op::PHI => InstrRef {
                        block,
                        index: usize::MAX,
                    },
                    _ => at,
                };
                if self
                    .def(reg)
                    .is_some_and(|def| !read.is_undef() && !self.precedes(def, at))
                {
                    self.facts[reg.index()].def = Def::Opaque;
                }
            }
        }
    }

    fn precedes(&self, def: InstrRef, read: InstrRef) -> bool {
        if def.block == read.block {
            def.index < read.index
        } else {
            !self.cfg.is_reachable(read.block) || self.cfg.dominates(def.block, read.block)
        }
    }

    pub(super) fn hit(&mut self, path: FoldPath) {
        self.stats.hit(path);
    }

    /// The one definition of a register that is in SSA form.
    pub(super) fn def(&self, reg: VirtReg) -> Option<InstrRef> {
        match self.facts[reg.index()].def {
            Def::Single(at) => Some(at),
            _ => None,
        }
    }

    /// The register in SSA form that an operand names whole, with its definition.
    pub(super) fn whole(&self, operand: &RegOperand) -> Option<(VirtReg, InstrRef)> {
        let reg = operand.reg.virt()?;
        let at = self.def(reg)?;
        (operand.sub.is_none() && !operand.is_undef()).then_some((reg, at))
    }

    pub(super) fn reads(&self, reg: VirtReg) -> u32 {
        self.facts[reg.index()].reads
    }

    /// The position of the block's first terminator, where its successors' PHIs take their inputs.
    pub(super) fn end_of(&self, block: BlockId) -> InstrRef {
        let index = self.function[block].first_terminator();
        InstrRef { block, index }
    }

    pub(super) fn add_vreg(&mut self, class: RegClass) -> VirtReg {
        self.facts.push(Facts::default());
        self.function.add_vreg(class)
    }

    /// Applies `fold` to each reachable instruction outside bundles, definitions before their readers.
    pub(super) fn sweep(&mut self, fold: fn(&mut Self, InstrRef) -> Option<()>) {
        let order = self.cfg.reverse_post_order().to_vec();
        for &block in &order {
            for index in 0..self.function[block].instrs.len() {
                let at = InstrRef { block, index };
                let instr = &mut self.function[at];
                rename(&self.facts, instr);
                if !instr.bundled && !instr.operands.is_empty() && !instr.opcode.is_debug() {
                    fold(self, at);
                }
            }
        }
        for &block in order.iter().rev() {
            for index in (0..self.function[block].instrs.len()).rev() {
                self.erase_if_unread(InstrRef { block, index });
            }
        }
        if !self.inserted.is_empty() {
            self.commit();
            self.epochs = Epochs::new(self.function);
            self.lazy = Lazy::default();
            self.index();
        }
    }

    fn erase_if_unread(&mut self, at: InstrRef) {
        let instr = &self.function[at];
        let result = instr.operands.first().and_then(Operand::as_virt);
        if result.is_some_and(|reg| self.reads(reg) == 0 && self.def(reg) == Some(at))
            && (is_move(instr) || instr.opcode == op::REG_SEQUENCE)
            // The copy of an incoming register is what the function's `liveins` refer to.
            && instr.operands.get(1).and_then(Operand::as_phys).is_none_or(|reg| RegClass::APERTURE_CLASS.contains(reg))
        {
            self.erase(at);
            self.hit(FoldPath::DeadMove);
        }
    }

    fn count_reads(&mut self, instr: &Instr, change: i32) {
        for reg in instr.uses().filter_map(|read| read.reg.virt()) {
            let reads = &mut self.facts[reg.index()].reads;
            *reads = reads.saturating_add_signed(change);
        }
    }

    /// An operand that reads `reg` somewhere new.
    pub(super) fn extend(&mut self, reg: VirtReg) -> RegOperand {
        self.facts[reg.index()].extended = true;
        RegOperand::new(reg)
    }

    /// Puts `new` in the place of an instruction, whose source location it takes over.
    pub(super) fn replace(&mut self, at: InstrRef, mut new: Instr) {
        self.count_reads(&new, 1);
        new.trailer = self.function[at].trailer.take();
        new.line = self.function[at].line;
        let old = mem::replace(&mut self.function[at], new);
        self.count_reads(&old, -1);
        for def in old.defs() {
            let kept = self.function[at].defs().any(|new| new.reg == def.reg);
            if let Some(reg) = def
                .reg
                .virt()
                .filter(|&reg| !kept && self.def(reg).is_some())
            {
                self.facts[reg.index()].def = Def::Erased;
            }
        }
    }

    pub(super) fn erase(&mut self, at: InstrRef) {
        self.replace(at, Instr::new(op::KILL, Vec::new()));
        self.erased.push(at);
    }

    /// Inserts `new` before the instruction at `at`.
    pub(super) fn insert(&mut self, at: InstrRef, attach: Attach, new: Instr) {
        self.count_reads(&new, 1);
        for reg in new.defs().filter_map(|def| def.reg.virt()) {
            self.facts[reg.index()].def = Def::Opaque;
        }
        self.inserted.push((at, attach, new));
    }

    /// Erases the definition of `old`, and makes all its readers read `new`.
    pub(super) fn substitute(&mut self, def: InstrRef, old: VirtReg, new: VirtReg) {
        self.erase(def);
        self.facts[new.index()].reads += self.reads(old);
        self.facts[old.index()].replacement = Some(new);
        self.extend(new);
    }

    fn commit(&mut self) {
        self.erased.sort_unstable();
        self.inserted.sort_by_key(|&(at, attach, _)| (at, attach));
        let mut erased = self.erased.drain(..).peekable();
        let mut inserted = self.inserted.drain(..).peekable();
        for block in self.function.block_ids() {
            let instrs = &mut self.function[block].instrs;
            let length = instrs.len();
            let mut old = mem::replace(instrs, Vec::with_capacity(length)).into_iter();
            for index in 0..=length {
                let here = InstrRef { block, index };
                while let Some((_, _, new)) = inserted.next_if(|&(at, ..)| at == here) {
                    instrs.push(new);
                }
                instrs.extend(old.next().filter(|_| erased.next_if_eq(&here).is_none()));
            }
            for instr in instrs {
                rename(&self.facts, instr);
            }
        }
    }

    /// Carries out the pending edits, and drops the annotations that they have made false.
    pub(super) fn finish(mut self) {
        self.commit();
        for instr in self.function.instrs_mut() {
            let debug = instr.opcode.is_debug();
            for operand in instr.regs_mut() {
                let Some(reg) = operand.reg.virt() else {
                    continue;
                };
                let facts = self.facts[reg.index()];
                if facts.extended {
                    operand.flags -= RegFlags::KILL;
                }
                if debug && facts.def == Def::Erased {
                    (operand.reg, operand.sub) = (PhysReg::NONE.into(), None);
                }
            }
        }
    }
}

fn rename(facts: &[Facts], instr: &mut Instr) {
    for operand in instr.regs_mut() {
        while let Some(new) = operand
            .reg
            .virt()
            .and_then(|reg| facts[reg.index()].replacement)
        {
            operand.reg = new.into();
        }
    }
}
