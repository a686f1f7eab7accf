//! Upper bounds on the size of code. An overestimate costs a longer branch; an underestimate, a wrong one.

use laneproof_mir::{
    Block, Features, Generation, Instr, OpFlags, Operand, OperandType, Subtarget, op,
};

/// The longest encoding of any one instruction.
fn longest(subtarget: &Subtarget) -> u64 {
    if subtarget.generation() >= Generation::Gfx10 {
        20
    } else {
        16
    }
}

pub(super) fn of_instr(instr: &Instr, subtarget: &Subtarget) -> u64 {
    match instr.opcode {
        op::BUNDLE => return 0,
        op::INLINEASM | op::INLINEASM_BR => return of_assembly(instr, subtarget),
        // These are expanded later, into a move for each dword and into three instructions.
        op::COPY => {
            return 8 * instr.operands[0]
                .as_phys()
                .map_or(32, |dst| u64::from(dst.dword_count()));
        }
        op::SI_PC_ADD_REL_OFFSET => return 24,
        _ if instr.is(OpFlags::META) => return 0,
        _ => {}
    }
    let size = match u64::from(instr.opcode.size()) {
        0 if instr.is(OpFlags::FLAT) && subtarget.generation() < Generation::Gfx12 => 8,
        0 if instr.is(OpFlags::FLAT) => 12,
        0 if instr.is(OpFlags::RETURN) => 4,
        0 => return longest(subtarget),
        size => size,
    };
    if instr.is(OpFlags::MIMG) {
        return longest(subtarget).max(size);
    }
    let gfx12 = subtarget.generation() >= Generation::Gfx12;
    let wide_memory = gfx12 && instr.is(OpFlags::MUBUF | OpFlags::MTBUF | OpFlags::FLAT);
    // gfx10.1 pads a branch whose offset is 0x3f.
    let padded = instr.is(OpFlags::BRANCH) && subtarget.cpu().starts_with("gfx101");
    size.max(if wide_memory { 12 } else { 0 })
        + literal(instr, subtarget)
        + if padded { 4 } else { 0 }
}

fn literal(instr: &Instr, subtarget: &Subtarget) -> u64 {
    let sizes = instr
        .opcode
        .operands()
        .zip(&instr.operands)
        .map(|(info, operand)| {
            let OperandType::Source(ty, _) = info.ty else {
                return 0;
            };
            let wide = ty.bits() == 64 && subtarget.has(Features::LITERALS_64_BIT);
            match *operand {
                Operand::Reg(_) => 0,
                Operand::Imm(value) if ty.is_inline(value, subtarget) => 0,
                _ if wide => 8,
                _ => 4,
            }
        });
    if instr.is(OpFlags::FIXED_SIZE) {
        0
    } else {
        sizes.max().unwrap_or(0)
    }
}

/// Each statement counts as the longest instruction, except that `.space` gives its own size.
fn of_assembly(instr: &Instr, subtarget: &Subtarget) -> u64 {
    let Some(Operand::Symbol(text)) = instr.operands.first() else {
        return longest(subtarget);
    };
    let statements = text
        .name
        .trim_matches('"')
        .split("\\0A")
        .map(|line| line.trim_start_matches("\\09").trim());
    let sizes = statements
        .filter(|line| !line.is_empty() && !line.starts_with(';'))
        .map(|line| {
            let space = line
                .strip_prefix(".space")
                .and_then(|size| size.split([',', ';']).next()?.trim().parse::<u32>().ok());
            space.map_or(longest(subtarget), u64::from)
        });
    sizes.sum()
}

/// The most padding that can precede a block.
pub(super) fn padding(block: &Block) -> u64 {
    let alignment = block
        .attributes
        .iter()
        .find_map(|text| text.strip_prefix("align ")?.trim().parse::<u32>().ok());
    alignment.map_or(0, |alignment| u64::from(alignment.saturating_sub(4)))
}
