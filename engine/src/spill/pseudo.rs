//! Reads and writes spill pseudos, and puts their flags on the pieces that replace them.

use laneproof_mir::{
    BlockId, FrameIndex, Function, Instr, InstrBuilder, ObjectKind, OpName, Opcode, Operand,
    PhysReg, Reg, RegFlags, RegOperand, SpillKind, StackId, StackObject, Subtarget, UnitSet, op,
};

use crate::Error;
use crate::emit::{Cell, Direction};
use crate::error::Place;
use crate::registers::{Convention, Liveness, RETURN_ADDRESS, add_live_in, named_by, return_of};

/// What a slot holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Dwords that are the same in all lanes.
    Scalar,
    /// A value for each active lane.
    Vector,
    /// A value for every lane.
    WholeWave,
}

/// A save or a restore.
#[derive(Clone, Copy)]
pub(crate) struct Spill<'a> {
    pub pseudo: &'a Instr,
    pub kind: Kind,
    pub direction: Direction,
    pub data: PhysReg,
    pub cell: Cell,
    flags: RegFlags,
}

impl<'a> Spill<'a> {
    /// The kind of slot that `instr` saves to or restores from, if it is a spill pseudo.
    pub(crate) fn kind_of(instr: &Instr) -> Option<Kind> {
        Some(match instr.opcode.spill()?.kind {
            SpillKind::Scalar => Kind::Scalar,
            SpillKind::Vector => Kind::Vector,
            SpillKind::WholeWave => Kind::WholeWave,
        })
    }

    /// Decodes `pseudo`, or returns `None` if it is some other instruction.
    pub(crate) fn decode(pseudo: &'a Instr, place: Place) -> Result<Option<Spill<'a>>, Error> {
        let Some(kind) = Spill::kind_of(pseudo) else {
            return Ok(None);
        };
        let [Operand::Reg(operand), Operand::FrameIndex(object), ..] = pseudo.operands[..] else {
            return Err(place.invalid("a spill takes a register and a stack object"));
        };
        let Reg::Phys(data) = operand.reg else {
            return Err(Error::Unsupported("spills of virtual registers".to_owned()));
        };
        if data.size() == 0 || data.is_vector() == (kind == Kind::Scalar) {
            return Err(place.invalid(format!("{data} does not suit this spill")));
        }
        if data.overlaps(PhysReg::EXEC) || data.overlaps(PhysReg::M0) {
            return Err(place.invalid(format!("{data} is never spilled")));
        }
        let offset = pseudo.imm(OpName::Offset).unwrap_or(0);
        if i32::try_from(offset).is_err() {
            return Err(place.invalid(format!("the offset {offset} is outside any stack")));
        }
        Ok(Some(Spill {
            pseudo,
            kind,
            direction: if operand.is_def() {
                Direction::Load
            } else {
                Direction::Store
            },
            data,
            cell: Cell { object, offset },
            flags: operand.flags,
        }))
    }

    /// Whether this saves a value that does not matter.
    pub(crate) fn is_pointless(&self) -> bool {
        self.direction == Direction::Store && self.flags.contains(RegFlags::UNDEF)
    }

    /// Gives the pseudo's flags, markers and source location to the `code` that replaces it.
    ///
    /// Each piece of a save also reads the whole tuple, of which only a part may be defined. The last one kills it,
    /// so no piece reads anything that an earlier piece has killed. The first piece of a restore defines the tuple.
    pub(crate) fn annotate(&self, code: &mut [Instr], stack_pointer: PhysReg) {
        inherit_location(self.pseudo, code);
        let saves = self.direction == Direction::Store;
        let is_data = |operand: &RegOperand| {
            !operand.is_implicit()
                && operand.is_use() == saves
                && operand
                    .reg
                    .phys()
                    .is_some_and(|reg| self.data.contains(reg))
        };
        let markers = self.pseudo.regs().filter(|operand| {
            let own = |reg: PhysReg| {
                reg.overlaps(PhysReg::EXEC) || reg == stack_pointer || reg == PhysReg::SP_REG
            };
            operand.is_implicit() && !operand.reg.phys().is_some_and(own)
        });
        let mut pieces: Vec<&mut Instr> = code
            .iter_mut()
            .filter(|instr| instr.regs().any(is_data))
            .collect();
        let count = pieces.len();
        for (position, piece) in pieces.iter_mut().enumerate() {
            let (first, last) = (position == 0, position + 1 == count);
            let ending = match last {
                true => self.flags & (RegFlags::KILL | RegFlags::DEAD),
                false => RegFlags::empty(),
            };
            let tuple = RegOperand::new(self.data).with(RegFlags::IMPLICIT);
            let whole = piece
                .regs_mut()
                .find(|operand| is_data(operand) && operand.reg == tuple.reg);
            match whole {
                Some(operand) => operand.flags |= ending,
                None if saves => piece.operands.push(tuple.with(ending).into()),
                None if first => piece.operands.push(tuple.with(RegFlags::DEF).into()),
                None => {}
            }
            let inherited = markers
                .clone()
                .filter(|marker| if marker.is_def() { first } else { last });
            piece.operands.extend(inherited.map(|&marker| {
                Operand::from(RegOperand {
                    tied_to: None,
                    ..marker
                })
            }));
        }
    }
}

/// Gives `code` the line and debug location of the instruction that it replaces.
pub(crate) fn inherit_location(original: &Instr, code: &mut [Instr]) {
    let location = original
        .trailer
        .as_ref()
        .filter(|text| text.starts_with("debug-location"));
    for instr in code {
        instr.line = original.line;
        if instr.trailer.is_none() {
            instr.trailer = location.cloned();
        }
    }
}

/// `vgpr[lane] = sgpr`, whatever EXEC is.
pub(crate) fn write_lane(
    subtarget: &Subtarget,
    vgpr: Reg,
    lane: u32,
    sgpr: PhysReg,
) -> InstrBuilder {
    let write = Instr::build(op::SI_SPILL_S32_TO_VGPR, subtarget).def(vgpr);
    write.arg(sgpr).imm(lane.into()).arg(vgpr)
}

/// `sgpr = vgpr[lane]`, whatever EXEC is.
pub(crate) fn read_lane(
    subtarget: &Subtarget,
    vgpr: Reg,
    lane: u32,
    sgpr: PhysReg,
) -> InstrBuilder {
    let read = Instr::build(op::SI_RESTORE_S32_FROM_VGPR, subtarget).def(sgpr);
    read.arg(vgpr).imm(lane.into())
}

/// The registers that the return at the end of `block` passes on, which no restore may overwrite.
pub(crate) fn returned_by(function: &Function, block: BlockId) -> Option<UnitSet> {
    let mut returned: UnitSet = named_by(return_of(&function[block])?).collect();
    returned.remove(RETURN_ADDRESS);
    Some(returned)
}

/// Saves each 32-bit register of `regs` on entry and restores it before each return, by pseudos on new slots.
pub(crate) fn insert_callee_saves(
    function: &mut Function,
    convention: &Convention,
    regs: &[PhysReg],
) -> Result<Vec<FrameIndex>, Error> {
    if regs.is_empty() {
        return Ok(Vec::new());
    }
    crate::error::require_single_entry(function)?;
    let liveness = Liveness::new(function, convention, UnitSet::new());
    let needed = liveness.needed_in(BlockId::ENTRY);
    let mut slots = Vec::new();
    for &reg in regs {
        let mut slot = StackObject::new(ObjectKind::SpillSlot, 4, 4);
        slot.callee_saved_register = Some(reg);
        if !reg.is_vector() {
            slot.stack_id = StackId::SgprSpill;
        }
        slots.push(function.frame.add(slot));
        add_live_in(&mut function.blocks[..1], reg);
    }
    let saved = || regs.iter().copied().zip(slots.iter().copied());
    for block in function.block_ids() {
        if let Some(returned) = returned_by(function, block) {
            let restored = saved().rev().filter(|&(reg, _)| !returned.overlaps(reg));
            let restores: Vec<_> = restored
                .map(|(reg, slot)| pseudo(function, RegOperand::new(reg).with(RegFlags::DEF), slot))
                .collect();
            let end = function[block].first_terminator();
            function[block].instrs.splice(end..end, restores);
        }
    }
    let saves: Vec<_> = saved()
        .map(|(reg, slot)| {
            pseudo(
                function,
                RegOperand::new(reg).killed_if(!needed.overlaps(reg)),
                slot,
            )
        })
        .collect();
    function[BlockId::ENTRY].instrs.splice(0..0, saves);
    Ok(slots)
}

/// The pseudo that saves a 32-bit register, or restores it if `data` is a def.
pub(super) fn pseudo(function: &Function, data: RegOperand, slot: FrameIndex) -> Instr {
    let stack_pointer = function.info.stack_ptr_offset_reg;
    let start = |opcode: Opcode| {
        Instr::build(opcode, &function.subtarget)
            .arg(data)
            .arg(slot)
    };
    match (function.is_vector(data.reg), data.is_def()) {
        (true, false) => start(op::SI_SPILL_AV32_SAVE).arg(stack_pointer),
        (true, true) => start(op::SI_SPILL_AV32_RESTORE).arg(stack_pointer),
        (false, false) => start(op::SI_SPILL_S32_SAVE).implicit(stack_pointer),
        (false, true) => start(op::SI_SPILL_S32_RESTORE).implicit(stack_pointer),
    }
    .finish()
}
