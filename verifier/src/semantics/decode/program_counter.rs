//! The program counter, and addresses that are counted from it.
//!
//! One value stands for the address after every `S_GETPC_B64`. That is exact where code only adds a relocation to it:
//! the relocation counts from its own literal, so the bytes between the two are taken off its offset.

use laneproof_mir::{
    Features, Function, Generation, Instr, InstrRef, OpFlags, OpName, Operand, PhysReg, op,
};

use super::{Decoded, Decoder};
use crate::program::{Dest, Place, Source, Taint};
use crate::semantics::domain::{Symbol, Width};
use crate::semantics::integer::{IntOp, Sign};
use crate::semantics::lane::{Flag, LaneOp};

/// The bytes of a scalar instruction before its literal.
const OPCODE_BYTES: u64 = 4;

/// The name of an MC symbol operand, which llc leaves empty. A long branch has its distance in such symbols.
fn mc_symbol(operand: &Operand) -> Option<&str> {
    match operand {
        Operand::Other(text) => Some(text.split_once("<mcsymbol")?.1),
        _ => None,
    }
}

/// Whether a label follows the instruction, from which a long branch counts.
fn is_labelled(instr: &Instr) -> bool {
    (instr.trailer.as_deref()).is_some_and(|text| text.contains("post-instr-symbol"))
}

/// What a register holds on the way to the target of a long branch. Each has the number of its dword.
#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Counter(usize),
    Target(usize),
}

impl Decoder<'_> {
    /// The hardware's `S_GETPC_B64` fills the bits above 48 with zeros on gfx12. Its pseudos always extend the sign.
    pub(super) fn program_counter(&mut self, to: Place) {
        let part = |name, width| Source::Symbol {
            symbol: Symbol::named(name),
            width,
        };
        self.assign(to.dword(0), part("low program counter", 32));
        if self.subtarget.has(Features::GFX1250_INSTS) {
            return self.assign(to.dword(1), part("high program counter", 32));
        }
        let sign = match (self.instr().opcode, self.subtarget.generation()) {
            (op::S_GETPC_B64, Generation::Gfx12) => Sign::Unsigned,
            _ => Sign::Signed,
        };
        self.compute(
            IntOp::extend(sign, 16, 32),
            &[part("high program counter", 16)],
            &[Dest::Reg(to.dword(1))],
            Taint::Strict,
        );
    }

    pub(super) fn pc_relative(&mut self) -> Decoded {
        let (to, scc) = (self.def_as(0, 4, false)?, self.locations.scc());
        let add = LaneOp::from(IntOp::Add(Sign::Unsigned));
        self.program_counter(to);
        if self.instr().opcode == op::SI_PC_ADD_REL_OFFSET64 {
            let args = [Source::Reg(to), self.scalar(1, 4)?];
            self.compute(add, &args, &[Dest::Reg(to)], Taint::Strict);
            return Ok(());
        }
        for (half, carry) in [(0, None), (1, Some(Source::Bit(scc)))] {
            let (offset, half) = (self.scalar(1 + half, 2)?, to.dword(half as u16));
            let args = Vec::from_iter([Source::Reg(half), offset].into_iter().chain(carry));
            let results = [Dest::Reg(half), Dest::Reg(scc)];
            self.compute(add.with_flag(Flag::Own), &args, &results, Taint::Strict);
        }
        Ok(())
    }

    /// A global's address, or a relocation of it.
    pub(super) fn address(&self, symbol: &laneproof_mir::Symbol, width: Width) -> Decoded<Source> {
        let instr = self.instr();
        let offset = |index: usize| match instr.operands.get(index) {
            Some(Operand::Symbol(symbol)) => Some(symbol.offset),
            _ => None,
        };
        let distance = match (instr.opcode, offset(1), offset(2)) {
            // Before release 18 the pseudo already has the distances of its expansion.
            (op::SI_PC_ADD_REL_OFFSET, Some(low), Some(high)) if high.wrapping_sub(low) == 8 => {
                if symbol.offset == low {
                    4
                } else {
                    12
                }
            }
            (op::SI_PC_ADD_REL_OFFSET | op::SI_PC_ADD_REL_OFFSET64, ..) => 0,
            _ if symbol.target_flags.contains("abs") => 0,
            _ => match self.literal_distance() {
                Some(distance) => distance as i64,
                None if symbol.target_flags.is_empty() && !self.reads_program_counter() => 0,
                None => {
                    return Err(
                        self.unsupported("a relocation at no known distance from S_GETPC_B64")
                    );
                }
            },
        };
        let symbol = Symbol::named(&symbol.name)
            .with(Symbol::named(&symbol.target_flags).0)
            .with(symbol.offset.wrapping_sub(distance) as u64);
        Ok(Source::Symbol { symbol, width })
    }

    /// Whether a scalar sum of this block may be meant to count from the program counter.
    fn reads_program_counter(&self) -> bool {
        matches!(
            self.instr().opcode,
            op::S_ADD_U32 | op::S_ADDC_U32 | op::S_ADD_U64
        ) && self
            .earlier()
            .iter()
            .any(|instr| instr.opcode == op::S_GETPC_B64)
    }

    /// The bytes from the end of the `S_GETPC_B64` whose result this instruction adds to, up to its literal.
    fn literal_distance(&self) -> Option<u64> {
        let (instr, earlier) = (self.instr(), self.earlier());
        matches!(instr.opcode, op::S_ADD_U32 | op::S_ADDC_U32 | op::S_ADD_U64).then_some(())?;
        let mut base = instr.uses().next()?.reg.phys()?;
        let mut at = self.last_writer(base)?;
        while earlier[at].opcode == op::S_SEXT_I32_I16 {
            base = earlier[at].operand(OpName::Src0)?.as_phys()?;
            at = last_writer(&earlier[..at], base)?;
        }
        (earlier[at].opcode == op::S_GETPC_B64).then_some(())?;
        let between = earlier[at + 1..].iter();
        let sizes = between.map(|instr| instr.exact_size(self.subtarget));
        Some(sizes.sum::<Option<u64>>()? + OPCODE_BYTES)
    }

    /// The position in this block of the last instruction before this one that may write `reg`.
    pub(super) fn last_writer(&self, reg: PhysReg) -> Option<usize> {
        last_writer(self.earlier(), reg)
    }
}

/// Whether the computed jump at `at` goes the distance that the MC symbols of a long branch stand for, if its block
/// tells.
pub(crate) fn is_long_branch(function: &Function, at: InstrRef) -> Option<bool> {
    let (jump, earlier) = (&function[at], &function[at.block].instrs[..at.index]);
    let has_distance = |instr: &Instr| {
        instr
            .operands
            .iter()
            .any(|operand| mc_symbol(operand).is_some())
    };
    if jump.opcode == op::S_ADD_PC_I64 {
        return has_distance(jump).then(|| is_labelled(jump));
    }
    let pair = jump
        .operands
        .first()?
        .as_phys()
        .filter(|pair| pair.size() == 4)?;
    last_writer(earlier, pair)?;
    let mut sums = earlier.iter().filter(|instr| has_distance(instr));
    let is_usual = sums.all(|sum| matches!(sum.opcode, op::S_ADD_U32 | op::S_ADDC_U32))
        && earlier.iter().filter(|instr| is_labelled(instr)).count() <= 1;
    let mut halves = pair.dwords().enumerate();
    is_usual
        .then(|| halves.all(|(half, reg)| progress(earlier, reg) == Some(Progress::Target(half))))
}

fn last_writer(instrs: &[Instr], reg: PhysReg) -> Option<usize> {
    instrs.iter().rposition(|instr| {
        let mut defs = instr.defs().filter_map(|def| def.reg.phys());
        instr.is(OpFlags::CALL) || instr.opcode != op::BUNDLE && defs.any(|def| def.overlaps(reg))
    })
}

/// What the dword `reg` holds after `instrs`.
fn progress(mut instrs: &[Instr], mut reg: PhysReg) -> Option<Progress> {
    loop {
        let at = last_writer(instrs, reg)?;
        let (instr, before) = (&instrs[at], &instrs[..at]);
        let dword = (instr.operands.first()?.as_phys()?.dwords()).position(|own| own == reg)?;
        let source = instr.uses().next().and_then(|used| used.reg.phys());
        let adds = |half, other_name| {
            let name = instr.operands.iter().find_map(mc_symbol)?;
            let is_counter = progress(before, source?)? == Progress::Counter(half);
            (is_counter && !name.contains(other_name)).then_some(Progress::Target(half))
        };
        match instr.opcode {
            op::S_GETPC_B64 => return is_labelled(instr).then_some(Progress::Counter(dword)),
            op::S_ADD_U32 => return adds(0, "offset_hi"),
            op::S_ADDC_U32 => {
                let carry = last_writer(before, PhysReg::SCC)?;
                let sum = before[carry].operands.first()?.as_phys()?;
                (before[carry].opcode == op::S_ADD_U32).then_some(())?;
                progress(&before[..=carry], sum)?;
                return adds(1, "offset_lo");
            }
            op::COPY | op::S_MOV_B32 | op::S_MOV_B64 | op::S_SEXT_I32_I16 => {
                reg = instr.operands.get(1)?.as_phys()?.dwords().nth(dword)?;
                instrs = before;
            }
            _ => return None,
        }
        // The sign of the program counter's high half may be extended, and of nothing else.
        if instr.opcode == op::S_SEXT_I32_I16 {
            return progress(instrs, reg).filter(|&held| held == Progress::Counter(1));
        }
    }
}
