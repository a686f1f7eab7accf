//! Gives a meaning to one kind of ill-formed input that llc accepts and its tests contain.
//!
//! Old tests write the indices of a `REG_SEQUENCE` as numbers, which have since come to name other indices. The pieces
//! then do not fit, or lie outside the result. If together they are as wide as the result, they were meant to follow
//! one another.

use laneproof_mir::{Function, Instr, Operand, SubReg, op};

/// The indices that put the pieces one after another, if the written ones do not fit and these do.
fn consecutive(function: &Function, instr: &Instr) -> Option<Vec<SubReg>> {
    let (result, pairs) = instr
        .explicit_operands()
        .split_first()
        .filter(|_| instr.opcode == op::REG_SEQUENCE)?;
    let (mut indices, mut end, mut some_fit) = (Vec::new(), 0, false);
    for pair in pairs.chunks(2) {
        let [Operand::Reg(source), Operand::SubRegIndex(index)] = pair else {
            return None;
        };
        let size = function.operand_size(source);
        some_fit |= index.size() == size;
        indices.push(SubReg::new(end, size));
        end += size;
    }
    (!some_fit && end > 0 && end == function.operand_size(result.as_reg()?)).then_some(indices)
}

/// The function with such indices replaced, if it has any.
pub(crate) fn mend(function: &Function) -> Option<Function> {
    let mut mended = None;
    for (at, instr) in function
        .instrs()
        .filter(|(_, instr)| instr.opcode == op::REG_SEQUENCE)
    {
        for (piece, index) in consecutive(function, instr)
            .into_iter()
            .flatten()
            .enumerate()
        {
            mended.get_or_insert_with(|| function.clone())[at].operands[2 + 2 * piece] =
                index.into();
        }
    }
    mended
}
