//! The ways to make a function smaller. Edits name places in one function, so any of them can be
//! applied together.

use laneproof_mir::{
    BlockId, FrameIndex, Function, Instr, InstrRef, Mode, ObjectKind, OpFlags, OpName, Operand,
    OperandType, Reg, RegFlags, RegOperand, op,
};
use rustc_hash::FxHashSet;

use super::masks::{fixed_instrs, regions};
use super::tidy::{is_argument, straighten};

#[derive(Clone, Debug)]
pub(super) enum Edit {
    /// Removes instructions. What they defined becomes an argument.
    Drop(Vec<InstrRef>),
    /// Replaces instructions of one block by one that observes the values that they take from outside.
    Observe(Vec<InstrRef>),
    /// Makes the readers of a result read one of its sources.
    Bypass(InstrRef, usize),
    /// Removes the control flow of a region and one PHI, whose readers read an earlier PHI instead.
    Unnest {
        region: Vec<InstrRef>,
        phi: InstrRef,
        renaming: (Reg, Reg),
    },
    /// Makes a conditional branch unconditional.
    Take(InstrRef),
    /// Removes implicit operands that are not the opcode's own.
    DropOperands(InstrRef, Vec<usize>),
    /// Clears an instruction's modifiers, clamp, output modifier or offset.
    Plain(InstrRef, usize),
    /// Joins blocks that only follow each other.
    Straighten,
    /// Removes every `killed` and `dead`.
    ClearFlags,
    DropObject(FrameIndex),
    DropAttribute(String),
    DefaultMode,
    DropWholeWave,
}

/// How large a function is, with what matters most to a reader first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Size {
    operations: usize,
    instrs: usize,
    details: usize,
}

/// The value of a field that asks for nothing special.
fn plain_value(instr: &Instr, index: usize) -> Option<i64> {
    let info = instr.opcode.operand(index)?;
    let plain = match (info.ty, info.name) {
        (OperandType::Mods, _)
            if instr.is(OpFlags::VOP3P) && !instr.opcode.name().contains("MIX") =>
        {
            8
        }
        (OperandType::Mods, _)
        | (OperandType::Imm, Some(OpName::Clamp | OpName::Omod | OpName::Offset)) => 0,
        _ => return None,
    };
    (instr.operands.get(index)?.as_imm()? != plain).then_some(plain)
}

const LIVENESS: RegFlags = RegFlags::KILL.union(RegFlags::DEAD);

impl Size {
    pub(super) fn of(function: &Function) -> Self {
        let mut size = Self {
            operations: 0,
            instrs: 0,
            details: 0,
        };
        for (_, instr) in function.instrs() {
            let conditional = instr.is(OpFlags::BRANCH) && !instr.is(OpFlags::BARRIER);
            size.operations += usize::from(!is_argument(instr) && instr.opcode != op::S_NOP)
                + usize::from(conditional);
            size.instrs += 1;
            size.details += instr.operands.len()
                + instr
                    .regs()
                    .filter(|reg| reg.flags.intersects(LIVENESS))
                    .count();
            size.details += (0..instr.operands.len())
                .filter_map(|index| plain_value(instr, index))
                .count();
        }
        size.details +=
            function.blocks.len() + function.frame.objects.len() + function.attributes.len();
        size.details += function.info.wwm_reserved_regs.len()
            + usize::from(function.info.mode != Mode::default());
        size
    }
}

fn markers(instr: &Instr) -> Vec<usize> {
    let observes =
        matches!(instr.opcode, op::S_NOP | op::COPY) || instr.is(OpFlags::RETURN | OpFlags::CALL);
    (0..instr.operands.len())
        .filter(|&index| observes && instr.is_marker(index))
        .collect()
}

/// The instructions that can go on their own, and the edits of the control flow.
fn structure(function: &Function) -> (Vec<InstrRef>, Vec<Edit>) {
    let fixed = fixed_instrs(function);
    let (mut loose, mut edits) = (Vec::new(), Vec::new());
    for (at, instr) in function.instrs().filter(|(at, _)| !fixed.contains(at)) {
        let target = instr.operands.iter().find_map(Operand::as_block);
        if !instr.is(OpFlags::TERMINATOR) {
            loose.push(at);
        } else if instr.is(OpFlags::BRANCH)
            && !instr.is(OpFlags::BARRIER)
            && instr.opcode != op::S_CBRANCH_EXECNZ
        {
            edits.push(Edit::Drop(vec![at]));
            edits.extend(
                target
                    .filter(|&target| target > at.block)
                    .map(|_| Edit::Take(at)),
            );
        }
    }
    edits.extend(regions(function).into_iter().map(Edit::Drop));
    edits.extend((function.blocks.len() > 1).then_some(Edit::Straighten));
    (loose, edits)
}

/// An instruction that observes this many registers loses them several at a time.
const MANY_OPERANDS: usize = 24;

/// Edits for a large function, each of which removes about `span` instructions.
pub(super) fn coarse(function: &Function, span: usize) -> Vec<Edit> {
    let (loose, mut edits) = structure(function);
    for stretch in loose.chunks(span) {
        edits.push(Edit::Drop(stretch.to_vec()));
        // A wrong value that passes through the stretch stays in sight, and what follows can go next.
        let mut computing = stretch.to_vec();
        computing.retain(|&at| function[at].opcode != op::PHI && !is_argument(&function[at]));
        let runs = computing.chunk_by(|a, b| a.block == b.block);
        edits.extend(
            runs.max_by_key(|run| run.len())
                .map(|run| Edit::Observe(run.to_vec())),
        );
    }
    for (at, instr) in function.instrs() {
        let markers = markers(instr);
        if !instr.is(OpFlags::RETURN) && markers.len() < MANY_OPERANDS {
            continue;
        }
        edits.extend(
            markers
                .chunks(markers.len().div_ceil(4).max(1))
                .map(|part| Edit::DropOperands(at, part.to_vec())),
        );
    }
    edits
}

/// Every edit.
pub(super) fn fine(function: &Function) -> Vec<Edit> {
    let (loose, mut edits) = structure(function);
    edits.extend(loose.iter().map(|&at| Edit::Drop(vec![at])));
    for (at, instr) in function.instrs() {
        edits.extend(
            markers(instr)
                .into_iter()
                .map(|index| Edit::DropOperands(at, vec![index])),
        );
        let indices = 0..instr.operands.len();
        edits.extend(
            indices
                .filter(|&index| plain_value(instr, index).is_some())
                .map(|index| Edit::Plain(at, index)),
        );
    }
    edits.extend(unnestings(function));
    edits.push(Edit::ClearFlags);
    edits.push(Edit::DefaultMode);
    edits.push(Edit::DropWholeWave);
    edits.extend(function.attributes.keys().cloned().map(Edit::DropAttribute));
    let operands = function.instrs().flat_map(|(_, instr)| &instr.operands);
    let named: FxHashSet<_> = operands.filter_map(Operand::as_frame_index).collect();
    let sp = Reg::Phys(function.info.stack_ptr_offset_reg);
    let moves_sp = function
        .instrs()
        .any(|(_, instr)| instr.defs().any(|def| def.reg == sp && !def.is_implicit()));
    for (&index, object) in &function.frame.objects {
        let needed = named.contains(&index) || object.kind == ObjectKind::VariableSized && moves_sp;
        edits.extend((!needed).then_some(Edit::DropObject(index)));
    }
    for at in loose
        .into_iter()
        .filter(|&at| !is_argument(&function[at]) && function[at].opcode != op::S_NOP)
    {
        let sources = 0..function[at].explicit_operands().len();
        edits.extend(
            sources
                .filter(|&index| bypass(function, at, index).is_some())
                .map(|index| Edit::Bypass(at, index)),
        );
        edits.extend((function[at].opcode != op::PHI).then(|| Edit::Observe(vec![at])));
    }
    edits
}

/// An inner loop may be there only to vary a value, which the loop around it can do as well.
fn unnestings(function: &Function) -> Vec<Edit> {
    let phis = function
        .instrs()
        .filter(|(_, instr)| instr.opcode == op::PHI);
    let phis: Vec<_> = phis
        .filter_map(|(at, instr)| Some((at, instr.defs().next()?.reg.virt()?)))
        .collect();
    let mut edits = Vec::new();
    for region in regions(function) {
        let blocks = region.iter().map(|at| at.block);
        let (first, last) = (blocks.clone().min(), blocks.max());
        for &(phi, inner) in phis
            .iter()
            .filter(|(at, _)| (first..=last).contains(&Some(at.block)))
        {
            let outer = phis.iter().rfind(|&&(at, outer)| {
                at.block < phi.block && function.class(outer) == function.class(inner)
            });
            edits.extend(outer.map(|&(_, outer)| Edit::Unnest {
                region: region.clone(),
                phi,
                renaming: (inner.into(), outer.into()),
            }));
        }
    }
    edits
}

/// An instruction's result, and a source that its readers could take instead.
fn bypass(function: &Function, at: InstrRef, index: usize) -> Option<(Reg, Reg)> {
    let instr = &function[at];
    let (result, source) = (
        instr.operands.first()?.as_reg()?,
        instr.operands[index].as_reg()?,
    );
    let [wide, narrow] = [result, source].map(|operand| function.class(operand.reg.virt()?));
    let plain = result.is_def() && source.is_use() && result.sub.is_none() && source.sub.is_none();
    (plain && instr.opcode != op::PHI && narrow?.is_subclass_of(wide?))
        .then_some((result.reg, source.reg))
}

/// An `S_NOP` that reads what these instructions read and none of them has written before.
fn observer(function: &Function, places: &[InstrRef]) -> Instr {
    let mut observer = Instr::build(op::S_NOP, &function.subtarget).imm(0);
    let (mut written, mut seen) = (FxHashSet::default(), FxHashSet::default());
    for instr in places.iter().map(|&at| &function[at]) {
        for source in instr
            .uses()
            .filter(|reg| !reg.is_implicit() && !reg.is_undef())
        {
            if !written.contains(&source.reg) && seen.insert((source.reg, source.sub)) {
                observer = observer.implicit(RegOperand::new(source.reg).with_sub(source.sub));
            }
        }
        written.extend(instr.defs().map(|def| def.reg));
    }
    observer.finish()
}

pub(super) fn apply(original: &Function, edits: &[Edit]) -> Function {
    let mut function = original.clone();
    let (mut dropped, mut dropped_operands) = (FxHashSet::default(), FxHashSet::default());
    let (mut observed, mut renamed) = (Vec::new(), Vec::new());
    for edit in edits {
        match edit {
            Edit::Drop(places) => dropped.extend(places.iter().copied()),
            Edit::Observe(places) => {
                observed.push((places[0], observer(original, places)));
                dropped.extend(&places[1..]);
            }
            &Edit::Bypass(at, index) => {
                renamed.extend(bypass(original, at, index));
                dropped.insert(at);
            }
            Edit::Unnest {
                region,
                phi,
                renaming,
            } => {
                dropped.extend(region.iter().chain([phi]));
                renamed.push(*renaming);
            }
            &Edit::Take(at) => {
                let target = original[at]
                    .operands
                    .iter()
                    .find_map(Operand::as_block)
                    .unwrap_or(BlockId::ENTRY);
                function[at] = Instr::build(op::S_BRANCH, &original.subtarget)
                    .arg(target)
                    .finish();
            }
            Edit::DropOperands(at, indices) => {
                dropped_operands.extend(indices.iter().map(|&index| (*at, index)))
            }
            &Edit::Plain(at, index) => {
                function[at].operands[index] = plain_value(&original[at], index).unwrap_or(0).into()
            }
            Edit::Straighten => {}
            Edit::ClearFlags => function
                .instrs_mut()
                .flat_map(Instr::regs_mut)
                .for_each(|reg| reg.flags -= LIVENESS),
            Edit::DropObject(index) => _ = function.frame.objects.remove(index),
            Edit::DropAttribute(key) => _ = function.attributes.remove(key),
            Edit::DefaultMode => function.info.mode = Mode::default(),
            Edit::DropWholeWave => drop_whole_wave(&mut function),
        }
    }
    for (at, instr) in observed {
        function[at] = instr;
        dropped_operands.retain(|&(place, _)| place != at);
    }
    for (at, _) in original.instrs().filter(|_| !dropped_operands.is_empty()) {
        if function[at].opcode == original[at].opcode {
            let mut indices = 0..;
            function[at].operands.retain(|_| {
                indices
                    .next()
                    .is_some_and(|index| !dropped_operands.contains(&(at, index)))
            });
        }
    }
    for block in function.block_ids() {
        let mut places = (0..).map(|index| InstrRef { block, index });
        function[block]
            .instrs
            .retain(|_| places.next().is_some_and(|at| !dropped.contains(&at)));
    }
    // Later results first, so that a chain of bypasses ends at its first source.
    for (result, source) in renamed.into_iter().rev() {
        let operands = function.instrs_mut().flat_map(Instr::regs_mut);
        operands
            .filter(|operand| operand.reg == result && operand.is_use())
            .for_each(|operand| operand.reg = source);
    }
    if edits.iter().any(|edit| matches!(edit, Edit::Straighten)) {
        straighten(&mut function);
    }
    function
}

/// Releases the whole-wave registers that nothing names any more.
fn drop_whole_wave(function: &mut Function) {
    let named: FxHashSet<_> = function
        .instrs()
        .flat_map(|(_, instr)| instr.regs())
        .map(|operand| operand.reg)
        .collect();
    function
        .info
        .wwm_reserved_regs
        .retain(|&reg| named.contains(&reg.into()));
    if function.info.wwm_reserved_regs.is_empty() {
        function.info.sgpr_for_exec_copy = None;
    }
}
