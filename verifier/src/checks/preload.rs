//! The two entries of a kernel whose first arguments arrive in SGPRs.
//!
//! Firmware that preloads them starts the kernel 256 bytes in. Older firmware starts at its first byte, where a prolog
//! loads them and jumps to the other entry. Both ways then reach it in one state, so values are compared from there.

use laneproof_mir::{
    Bank, BlockId, Features, Function, Instr, Job, OpName, Operand, PhysReg, UnitSet, op,
};

use super::executed::{Code, blank};
use super::waits::{Counter, Wait};
use crate::Contract;
use crate::stage::Obstacle;

const SKIPPED_BYTES: u64 = 256;
/// In bytes, of those that a prolog may have.
const LONGEST_INSTR: u64 = 8;

/// The first block with code after a first block that is padded to the bytes that are skipped.
fn second_entry(function: &Function, contract: &Contract) -> Option<BlockId> {
    contract.does(Job::SecondEntry).then_some(())?;
    let later = function.blocks.get(1..)?;
    let empty = later.iter().position(|block| !block.instrs.is_empty())?;
    let alignments = later[..=empty].iter().flat_map(|block| &block.attributes);
    let alignments = alignments.filter_map(|word| word.strip_prefix("align ")?.parse().ok());
    (alignments.max() == Some(SKIPPED_BYTES)).then_some(BlockId(1 + empty as u32))
}

/// The SGPRs that the firmware fills, from the start of the kernel's arguments on.
fn preloaded(function: &Function) -> Option<Vec<PhysReg>> {
    let info = &function.info;
    let (_, count) = info
        .extra
        .iter()
        .find(|(key, _)| key == "numKernargPreloadSGPRs")?;
    let first = info.argument_reg("firstKernArgPreloadReg")?.index();
    let regs = (first..Bank::Sgpr.capacity()).take(count.parse().ok()?);
    Some(
        regs.map(|index| PhysReg::tuple(Bank::Sgpr, index, 1))
            .collect(),
    )
}

/// What the instruction fills as the firmware would, if that is all it does.
fn filled(instr: &Instr, function: &Function, preloaded: &[PhysReg]) -> Option<PhysReg> {
    let result = instr.operands.first()?.as_phys()?;
    let offset = usize::try_from(instr.imm(OpName::Offset)?).ok()?;
    let wanted = preloaded.get(offset / 4..offset / 4 + result.dword_count() as usize)?;
    let is_load = instr.opcode.name().starts_with("S_LOAD_DWORD")
        && instr.opcode.operand_index(OpName::Soffset).is_none()
        && instr.operand(OpName::Sbase)?.as_phys()
            == function.info.argument_reg("kernargSegmentPtr");
    (is_load && offset.is_multiple_of(4) && result.dwords().eq(wanted.iter().copied()))
        .then_some(result)
}

pub(super) fn check(
    before: &Function,
    after: &Function,
    contract: &Contract,
) -> Result<(), Obstacle> {
    let fault = |what: &str| Err(Obstacle::illegal("preload-prolog", what.to_owned()));
    let preloaded = preloaded(before).unwrap_or_default();
    let Some(entry) = second_entry(after, contract) else {
        let is_due = contract.does(Job::SecondEntry)
            && !preloaded.is_empty()
            && !after.subtarget.has(Features::GFX1250_INSTS);
        return if is_due {
            fault("the kernel has no entry 256 bytes in")
        } else {
            Ok(())
        };
    };
    if preloaded.is_empty() {
        return Err(Obstacle::unsupported(
            "a kernel's second entry, with no word on which SGPRs are preloaded",
        ));
    }
    let prolog = &after.blocks[0].instrs;
    let jumps = |jump: &Instr| {
        jump.opcode == op::S_BRANCH
            && jump.operands.first().and_then(Operand::as_block) == Some(entry)
    };
    let is_target = after
        .blocks
        .iter()
        .any(|block| block.successors.contains(&BlockId::ENTRY));
    if LONGEST_INSTR * prolog.len() as u64 > SKIPPED_BYTES
        || !prolog.last().is_some_and(jumps)
        || is_target
    {
        return fault("the prolog does not lead once to the entry 256 bytes in");
    }
    let (mut in_flight, mut landed) = (UnitSet::new(), UnitSet::new());
    for (_, executed) in Code::new(after).instrs().take(prolog.len() - 1) {
        match (
            filled(executed.instr, after, &preloaded),
            Wait::of(executed, after.subtarget.generation()),
        ) {
            (Some(reg), _) => {
                in_flight.insert(reg);
                landed.remove(reg);
            }
            (_, Some(wait)) if wait.count(Counter::Ds) == Some(0) => landed.clone_from(&in_flight),
            _ => {
                return fault(&format!(
                    "{} in the prolog is no load of a preloaded argument",
                    executed.opcode
                ));
            }
        }
    }
    match preloaded.iter().find(|&&reg| !landed.covers(reg)) {
        Some(reg) => fault(&format!("the prolog does not load {reg} and wait for it")),
        None => Ok(()),
    }
}

/// The output without what [`check`] has judged, unless that is the output itself.
pub(crate) fn from_second_entry(after: &Function, contract: &Contract) -> Option<Function> {
    let (entry, mut entered) = (second_entry(after, contract)?, after.clone());
    let prolog = &mut entered.blocks[0];
    prolog.liveins.clone_from(&after[entry].liveins);
    prolog.instrs.split_last_mut()?.1.iter_mut().for_each(blank);
    Some(entered)
}
