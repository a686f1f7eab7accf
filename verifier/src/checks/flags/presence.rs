//! The forward rules: a read has something to read, and `undef` stands only where it has not.

use laneproof_mir::{
    BlockId, Instr, InstrRef, OpFlags, Operand, PhysReg, Reg, RegOperand, UnitSet, op,
};
use rustc_hash::FxHashMap;

use super::Subject;
use super::finding::{Finding, Rule};
use super::roles::{counts, is_indexed, is_real, lane_write};

/// For each marker def and physical `IMPLICIT_DEF` that covers a value, the units of its operand that hold one.
pub(super) type Overwrites = FxHashMap<(InstrRef, usize), u64>;

pub(super) fn check(subject: &Subject<'_>) -> (Vec<Finding>, Overwrites) {
    let function = subject.function;
    // A callee-saved register is live without being listed, until the function takes it over.
    let saved = function.callee_saved(subject.release);
    let mut untouched = saved.clone();
    function
        .instrs()
        .flat_map(|(_, instr)| instr.defs())
        .filter_map(|def| def.reg.phys())
        .for_each(|reg| untouched.remove(reg));
    let mut walk = Walk {
        subject,
        live: UnitSet::new(),
        saved: UnitSet::new(),
        valued: UnitSet::new(),
        halves: UnitSet::new(),
        findings: Vec::new(),
        overwrites: Overwrites::default(),
    };
    for &block in subject.cfg.reverse_post_order() {
        walk.valued.clone_from(&subject.liveins[block.index()]);
        walk.live.clone_from(&walk.valued);
        walk.halves = UnitSet::new();
        walk.saved.clone_from(if block == BlockId::ENTRY {
            &saved
        } else {
            &untouched
        });
        let (instrs, mut killed) = (&function[block].instrs, UnitSet::new());
        for (index, instr) in instrs.iter().enumerate().filter(|(_, instr)| counts(instr)) {
            walk.reads(InstrRef { block, index }, instr);
            walk.writes(InstrRef { block, index }, instr);
            // The kills in a bundle take effect at its end.
            if instr.bundled {
                killed.extend(
                    physical(instr)
                        .filter_map(|(_, operand, reg)| operand.is_kill().then_some(reg)),
                );
                (instr.defs().filter_map(|def| def.reg.phys())).for_each(|reg| killed.remove(reg));
                if instrs.get(index + 1).is_none_or(|next| !next.bundled) {
                    walk.valued.subtract(&std::mem::take(&mut killed));
                }
            }
        }
    }
    check_virtual(subject, &mut walk.findings);
    (walk.findings, walk.overwrites)
}

/// The state of the physical registers within a block.
struct Walk<'a> {
    subject: &'a Subject<'a>,
    /// The units that are live-in or defined, and not killed since.
    live: UnitSet,
    /// Those of them that an instruction really wrote.
    valued: UnitSet,
    /// Those that one half of a 64-bit move wrote. LLVM has both halves mark the pair as defined, and later passes
    /// move them apart.
    halves: UnitSet,
    /// The callee-saved units that still hold the caller's values.
    saved: UnitSet,
    findings: Vec<Finding>,
    overwrites: Overwrites,
}

fn physical(instr: &Instr) -> impl Iterator<Item = (usize, &RegOperand, PhysReg)> + Clone {
    let operands = instr.operands.iter().enumerate();
    operands.filter_map(|(index, operand)| Some((index, operand.as_reg()?, operand.as_phys()?)))
}

/// Whether `undef` on this operand says only that the rest of the register need not be defined.
fn may_be_undef(instr: &Instr, index: usize) -> bool {
    (lane_write(instr).is_some() && instr.tied_def(index).is_some())
        || is_indexed(instr)
        // These are read whatever their flags say.
        || matches!((instr.opcode, index), (op::S_SETPC_B64_return, 0) | (op::V_SET_INACTIVE_B32, 5))
        || !is_real(instr, index)
}

/// LLVM copies an AGPR through a VGPR, with the marker read on the first step and the marker def on the second. These
/// are the registers that the first reads.
fn copied_agprs(first: &Instr, second: &Instr) -> impl Iterator<Item = PhysReg> {
    let is_copy =
        (first.opcode, second.opcode) == (op::V_ACCVGPR_READ_B32_e64, op::V_ACCVGPR_WRITE_B32_e64);
    physical(first)
        .filter_map(move |(_, operand, reg)| (is_copy && operand.is_use()).then_some(reg))
}

/// Whether a marker names the 64-bit register that `half` is part of. In wave32 LLVM spells a marker of VCC `$vcc_lo`.
fn marks_pair_of(marker: PhysReg, half: PhysReg) -> bool {
    let pair = if marker == PhysReg::VCC_LO {
        PhysReg::VCC
    } else {
        marker
    };
    pair.dword_count() == 2 && pair.contains(half)
}

impl Walk<'_> {
    fn reads(&mut self, at: InstrRef, instr: &Instr) {
        let uses = physical(instr).filter(|(_, operand, _)| operand.is_use());
        for (index, operand, reg) in uses
            .clone()
            .filter(|(_, _, reg)| *reg != PhysReg::NONE && !self.subject.pinned.overlaps(*reg))
        {
            let missing = !self.live.mask_of(reg) & u64::MAX >> (64 - reg.size());
            let is_covered = || {
                let mut wider = uses
                    .clone()
                    .filter(|(_, other, tuple)| other.is_implicit() && tuple.contains(reg));
                wider.any(|(_, _, tuple)| {
                    self.live.overlaps(tuple) || self.subject.pinned.overlaps(tuple)
                })
            };
            let (rule, cells) = match () {
                () if operand.is_undef()
                    && self.valued.overlaps(reg)
                    && !may_be_undef(instr, index) =>
                {
                    (Rule::UndefHidesValue, self.valued.mask_of(reg))
                }
                () if operand.is_undef() => (Rule::PartlyUndefinedRead, u64::MAX),
                () if missing == 0 || !self.subject.function.tracks_reg_liveness => continue,
                () if self.live.overlaps(reg)
                    || self.saved.overlaps(reg)
                    || is_covered()
                    || operand.is_internal() =>
                {
                    (Rule::PartlyUndefinedRead, missing)
                }
                () => (Rule::UndefinedRead, missing),
            };
            self.findings.push(Finding {
                rule,
                at,
                operand: index,
                reg: reg.into(),
                cells,
                reader: None,
            });
        }
    }

    fn forget(&mut self, reg: PhysReg) {
        self.live.remove(reg);
        self.saved.remove(reg);
        self.valued.remove(reg);
    }

    fn writes(&mut self, at: InstrRef, instr: &Instr) {
        let operands = physical(instr);
        let changes = |(_, operand, _): (_, &RegOperand, _)| operand.is_def() || operand.is_kill();
        if !operands.clone().any(changes) && !instr.is(OpFlags::CALL) {
            return;
        }
        let gives_value = |index| instr.opcode != op::IMPLICIT_DEF && is_real(instr, index);
        let defs = operands.clone().filter(|(_, operand, _)| operand.is_def());
        let real = || {
            defs.clone()
                .filter(|(index, ..)| gives_value(*index))
                .map(|(_, _, reg)| reg)
        };
        for (index, _, reg) in defs
            .clone()
            .filter(|(index, _, reg)| !gives_value(*index) && self.valued.overlaps(*reg))
        {
            // Spill code revives its carrier VGPR, whose stale value it then saves, with a marker on a write of EXEC.
            if defs
                .clone()
                .any(|(_, _, other)| other.overlaps(PhysReg::EXEC))
            {
                continue;
            }
            let mut hidden = self.valued.clone();
            operands
                .clone()
                .filter(|(other, operand, _)| operand.is_use() || gives_value(*other))
                .for_each(|(_, _, reg)| hidden.remove(reg));
            let instrs = &self.subject.function[at.block].instrs;
            if let Some(earlier) = at.index.checked_sub(1).map(|index| &instrs[index]) {
                copied_agprs(earlier, instr).for_each(|reg| hidden.remove(reg));
            }
            if instr.opcode != op::IMPLICIT_DEF && real().any(|half| marks_pair_of(reg, half)) {
                hidden.subtract(&self.halves);
            }
            self.overwrites.insert((at, index), hidden.mask_of(reg));
        }
        for half in real() {
            match (defs.clone())
                .any(|(index, _, pair)| !gives_value(index) && marks_pair_of(pair, half))
            {
                true => self.halves.insert(half),
                false => self.halves.remove(half),
            }
        }
        // Within a bundle every read comes before any kill.
        for (_, _, reg) in operands.filter(|(_, operand, _)| operand.is_kill() && !instr.bundled) {
            self.forget(reg);
        }
        if instr.is(OpFlags::CALL) {
            for operand in &instr.operands {
                let Operand::RegMask(mask) = operand else {
                    continue;
                };
                if let Some(preserved) =
                    mask.preserved(&self.subject.function.subtarget, self.subject.release)
                {
                    self.live.intersect_with(&preserved);
                    self.valued.intersect_with(&preserved);
                }
            }
        }
        for (_, _, reg) in defs
            .clone()
            .filter(|(_, operand, _)| operand.is_dead() || instr.opcode == op::IMPLICIT_DEF)
        {
            self.forget(reg);
        }
        for (index, _, reg) in defs.filter(|(_, operand, _)| !operand.is_dead()) {
            self.live.insert(reg);
            if gives_value(index) {
                self.valued.insert(reg);
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Defs {
    None,
    One(InstrRef),
    Several,
}

/// A virtual register has a def, and if it has only one, that def comes first on every path.
fn check_virtual(subject: &Subject<'_>, findings: &mut Vec<Finding>) {
    let (function, cfg) = (subject.function, &subject.cfg);
    if function.vregs.is_empty() {
        return;
    }
    let instrs = function
        .instrs()
        .filter(|(at, instr)| counts(instr) && cfg.is_reachable(at.block));
    let mut defs = vec![Defs::None; function.vregs.len()];
    for (at, instr) in instrs.clone() {
        for reg in instr.defs().filter_map(|def| def.reg.virt()) {
            defs[reg.index()] = if let Defs::None = defs[reg.index()] {
                Defs::One(at)
            } else {
                Defs::Several
            };
        }
    }
    let is_ssa = function.is_ssa();
    for (at, instr) in instrs {
        for (index, operand) in instr.operands.iter().enumerate() {
            let Some(
                operand @ RegOperand {
                    reg: Reg::Virt(reg),
                    ..
                },
            ) = operand.as_reg().filter(|operand| operand.is_use())
            else {
                continue;
            };
            let edge = instr
                .operands
                .get(index + 1)
                .and_then(Operand::as_block)
                .filter(|_| instr.opcode == op::PHI);
            let read = edge.map_or(at, |block| InstrRef {
                block,
                index: usize::MAX,
            });
            let comes_first = |def: InstrRef| {
                if def.block == read.block {
                    def.index < read.index
                } else {
                    cfg.dominates(def.block, read.block)
                }
            };
            let rule = match (defs[reg.index()], operand.is_undef()) {
                _ if !cfg.is_reachable(read.block) => continue,
                (Defs::None, false) => Rule::UndefinedRead,
                (Defs::One(def), false) if is_ssa && !comes_first(def) => Rule::UndefinedRead,
                (Defs::One(def), true)
                    if is_ssa
                        && comes_first(def)
                        && function[def].is(OpFlags::SALU | OpFlags::VALU | OpFlags::MAY_LOAD) =>
                {
                    Rule::UndefHidesValue
                }
                _ => continue,
            };
            findings.push(Finding {
                rule,
                at,
                operand: index,
                reg: operand.reg,
                cells: u64::MAX,
                reader: None,
            });
        }
    }
}
