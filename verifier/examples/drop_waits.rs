//! Removes each wait and `S_NOP` that a pass added, one at a time, and counts how many of those outputs are refuted.
//!
//! Usage: `drop_waits PASS FILE.after.mir...`, on pairs that `laneproof check --save-pairs --save-proved` wrote.

use std::error::Error;

use laneproof_mir::{Function, Instr, ParseOptions, Traits, op, parse};
use laneproof_verifier::{Contract, Options, Refutation, Verdict, screen};

/// At most so many mutants are spread over one function.
const SAMPLE: usize = 40;

fn read(path: &str) -> Result<Function, Box<dyn Error>> {
    let text = std::fs::read_to_string(path)?;
    Ok(parse(&text, &ParseOptions::default())?.functions.remove(0))
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let pass = arguments.next().ok_or("expected a pass")?;
    let mut options = Options::default();
    options.contract = Contract::of_passes([&pass])?;
    let is_added = |instr: &Instr| match instr.opcode {
        op::S_NOP | op::S_WAITCNT_DEPCTR => pass != "si-insert-waitcnts",
        opcode => opcode.has(Traits::WAIT) && pass == "si-insert-waitcnts",
    };
    let (mut tried, mut refuted) = (0, 0);
    for path in arguments {
        let (before, after) = (read(&path.replace(".after.", ".before."))?, read(&path)?);
        screen(&before, &after, &options).map_err(|_| format!("{path} fails as it is"))?;
        let waits: Vec<_> = after
            .instrs()
            .filter(|(_, instr)| is_added(instr))
            .collect();
        for &(at, wait) in waits.iter().step_by(waits.len().div_ceil(SAMPLE).max(1)) {
            let mut mutant = after.clone();
            mutant.blocks[at.block.index()].instrs.remove(at.index);
            tried += 1;
            match screen(&before, &mutant, &options).map_err(|report| report.verdict) {
                Err(Verdict::Refuted(Refutation::Wait(_) | Refutation::Hazard(_))) => refuted += 1,
                _ => println!("{path}:{}: {wait}", wait.line),
            }
        }
    }
    println!("{refuted} of {tried} refuted");
    Ok(())
}
