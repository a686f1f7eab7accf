//! What a function needs in order to have a meaning at all.

use laneproof_mir::{BlockId, Cfg, Function, Instr, InstrRef, OpFlags, Operand, op};

use crate::Fault;

/// Checks the operand lists, the branches and the PHIs.
pub(crate) fn check(function: &Function) -> Result<(), Fault> {
    function
        .check_shape()
        .map_err(|error| Fault::new("malformed", error.at, error.message))?;
    let mut cfg = None;
    for block in function.block_ids() {
        let (phis, mut is_leaving) = (function[block].phis().len(), false);
        for (index, instr) in function[block].instrs.iter().enumerate() {
            let problem = match instr.opcode {
                op::PHI if index >= phis => {
                    Some("does not stand at the top of its block".to_owned())
                }
                op::PHI if instr.operands[0].as_virt().is_none() => {
                    Some("defines a physical register".to_owned())
                }
                op::PHI => phi_problem(
                    function,
                    cfg.get_or_insert_with(|| Cfg::new(function)),
                    block,
                    instr,
                ),
                _ if instr.is(OpFlags::TERMINATOR) => branch_problem(function, block, instr),
                _ if is_leaving && !instr.is(OpFlags::META) && !instr.opcode.is_debug() => {
                    Some("follows a branch".to_owned())
                }
                _ => None,
            };
            if let Some(problem) = problem {
                let message = format!(
                    "{} in bb.{} {problem}",
                    instr.opcode, function[block].number
                );
                return Err(Fault::new(
                    "malformed",
                    Some(InstrRef { block, index }),
                    message,
                ));
            }
            is_leaving |= instr.is(OpFlags::BRANCH);
        }
    }
    Ok(())
}

fn branch_problem(function: &Function, block: BlockId, instr: &Instr) -> Option<String> {
    let mut targets = instr.operands.iter().filter_map(Operand::as_block);
    let stray = targets
        .find(|target| instr.is(OpFlags::BRANCH) && !function[block].successors.contains(target))?;
    Some(format!(
        "goes to bb.{}, which is not among the block's successors",
        function[stray].number
    ))
}

fn phi_problem(function: &Function, cfg: &Cfg, block: BlockId, phi: &Instr) -> Option<String> {
    let mut sources: Vec<BlockId> = phi.operands.iter().filter_map(Operand::as_block).collect();
    sources.sort_unstable();
    let values = |from: BlockId| {
        let pairs = phi.operands[1..]
            .chunks_exact(2)
            .filter(move |pair| pair[1].as_block() == Some(from));
        pairs.filter_map(|pair| pair[0].as_reg().map(|value| (value.reg, value.sub)))
    };
    let mut repeated = sources
        .windows(2)
        .filter(|pair| pair[0] == pair[1])
        .map(|pair| pair[0]);
    if let Some(from) =
        repeated.find(|&from| values(from).any(|value| Some(value) != values(from).next()))
    {
        return Some(format!(
            "has two values for its predecessor bb.{}",
            function[from].number
        ));
    }
    let missing = cfg
        .predecessors(block)
        .iter()
        .find(|&&from| cfg.is_reachable(from) && sources.binary_search(&from).is_err())?;
    Some(format!(
        "has no value for its predecessor bb.{}",
        function[*missing].number
    ))
}
