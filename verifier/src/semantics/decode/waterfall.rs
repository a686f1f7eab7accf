//! An instruction whose descriptor, callee or index differs between lanes runs once for each value, in the lanes that have it.
//!
//! The first active lane's value goes first, as in the loop that LLVM builds.

use laneproof_mir::{Function, Instr, InstrRef, OpFlags, OpName, Operand, Reg, RegOperand, op};

use super::{Decoded, Decoder};
use crate::program::{Block, Dest, Exit, Label, Meaning, Place, Source, Step, Taint};
use crate::semantics::integer::{Basic, IntOp, IntTest};

/// The instructions of one block that are repeated, and the operands that decide how often.
pub(super) struct Waterfall {
    pub(super) first: InstrRef,
    last: usize,
    operands: Vec<RegOperand>,
}

/// A loop that is being decoded.
pub(super) struct Repeating {
    header: Label,
    last: usize,
    /// EXEC before the loop, and before this round.
    outer: Place,
    waiting: Place,
    /// Each operand with its value in this round.
    pub(super) values: Vec<(RegOperand, Place)>,
}

impl Waterfall {
    pub(super) fn around(
        function: &Function,
        at: InstrRef,
        is_per_lane: impl Fn(Reg) -> bool,
    ) -> Option<Self> {
        let (instr, instrs) = (&function[at], &function[at.block].instrs);
        let is_call = instr.opcode == op::SI_CALL_ISEL;
        (is_call || instr.is(OpFlags::MUBUF | OpFlags::MTBUF | OpFlags::MIMG)).then_some(())?;
        let typed = instr.operands.iter().zip(instr.opcode.operands());
        let scalars = typed.filter(|(_, info)| {
            info.class(&function.subtarget)
                .is_some_and(|class| class.is_scalar())
        });
        let operands = scalars.filter_map(|(operand, _)| operand.as_reg());
        let mut operands: Vec<RegOperand> = operands
            .filter(|operand| is_per_lane(operand.reg))
            .copied()
            .collect();
        let (mut first, mut last) = (at.index, at.index);
        if is_call {
            // The arguments and the results are passed in each round.
            first = instrs[..first]
                .iter()
                .rposition(|instr| instr.opcode == op::ADJCALLSTACKUP)?;
            last += instrs[last..]
                .iter()
                .position(|instr| instr.opcode == op::ADJCALLSTACKDOWN)?;
            let takes_result = |copy: &&Instr| {
                let source = copy.operands.get(1).and_then(Operand::as_phys);
                copy.opcode == op::COPY && instr.defs().any(|def| def.reg.phys() == source)
            };
            last += instrs[last + 1..].iter().take_while(takes_result).count();
        }
        // Instruction selection copies the callee to a scalar class among the arguments.
        for copy in instrs[first..at.index]
            .iter()
            .rev()
            .filter(|instr| instr.opcode == op::COPY)
        {
            if let [Operand::Reg(to), Operand::Reg(from)] = copy.operands[..] {
                let copied = operands
                    .iter_mut()
                    .filter(|operand| (operand.reg, operand.sub, to.sub) == (to.reg, None, None));
                copied.for_each(|operand| *operand = from);
            }
        }
        let mut defs = instrs[first..at.index].iter().flat_map(Instr::defs);
        let is_ready = defs.all(|def| operands.iter().all(|operand| operand.reg != def.reg));
        (is_ready && !operands.is_empty()).then_some(Self {
            first: InstrRef { index: first, ..at },
            last,
            operands,
        })
    }
}

impl Decoder<'_> {
    fn new_label(&mut self) -> Label {
        self.blocks.push(Block {
            steps: Vec::new(),
            exit: Exit::End,
        });
        Label(self.blocks.len() as u32 - 1)
    }

    /// The loop that `finalize-isel` makes of an access to a tuple, if the index differs between lanes.
    fn over_index(&self) -> Option<Waterfall> {
        let instr = self.instr();
        (self.reading.expands_indices && instr.is(OpFlags::CUSTOM_INSERTER)).then_some(())?;
        let index = instr.opcode.facts().indexing.and(instr.reg(OpName::Idx))?;
        self.is_vector(self.locations.operand(index)?)
            .then(|| Waterfall {
                first: self.at,
                last: self.at.index,
                operands: vec![*index],
            })
    }

    pub(super) fn open_waterfall(&mut self) -> Decoded {
        let found = self
            .reading
            .selected
            .as_ref()
            .and_then(|selected| selected.waterfalls.get(&self.at));
        let over_index = self.over_index();
        let Some(waterfall) = found.or(over_index.as_ref()) else {
            return Ok(());
        };
        let (exec, units) = (self.locations.exec(), self.mask_units());
        let outer = self.locations.add(Meaning::SavedExec, units, false);
        self.assign(outer, self.exec());
        let header = self.new_label();
        self.close(Exit::Jump(header));
        self.label = Some(header);
        let (waiting, mut lanes, mut values) =
            (self.snapshot(self.exec()), self.exec(), Vec::new());
        for operand in &waterfall.operands {
            let own = self.place(operand)?;
            let first = self.temporary(own.units(), false);
            for (to, from) in first.dwords().zip(own.dwords()) {
                self.emit(Step::ReadLane {
                    to,
                    from: Source::Reg(from),
                    lane: None,
                });
            }
            for both in self
                .in_pieces(Source::Reg(first))
                .into_iter()
                .zip(self.in_pieces(Source::Reg(own)))
            {
                let same = self.temporary(units, false);
                self.compute(
                    IntOp::Test(IntTest::Equal),
                    &<[Source; 2]>::from(both),
                    &[Dest::Mask(same)],
                    Taint::Strict,
                );
                lanes = Source::Reg(self.computed(
                    IntOp::Basic(Basic::And),
                    &[lanes, Source::Reg(same)],
                    units,
                    Taint::Bitwise,
                ));
            }
            values.push((*operand, first));
        }
        self.assign(exec, lanes);
        self.repeating = Some(Repeating {
            header,
            last: waterfall.last,
            outer,
            waiting,
            values,
        });
        Ok(())
    }

    pub(super) fn close_waterfall(&mut self) {
        let index = self.at.index;
        let Some(Repeating {
            header,
            outer,
            waiting,
            ..
        }) = self.repeating.take_if(|open| open.last == index)
        else {
            return;
        };
        let (exec, zero) = (self.locations.exec(), self.new_label());
        self.compute(
            IntOp::Basic(Basic::Xor),
            &[self.exec(), Source::Reg(waiting)],
            &[Dest::Reg(exec)],
            Taint::Bitwise,
        );
        self.close(Exit::Branch {
            origin: self.origin(),
            condition: self.exec(),
            nonzero: header,
            zero,
        });
        self.label = Some(zero);
        self.assign(exec, Source::Reg(outer));
    }
}
