//! The checks behind the fuzz targets and the property tests. Each takes a fuzzer's bytes, and
//! fails with a reproducer.

use laneproof_engine::Stats;
use laneproof_mir::{Function, Operand, ParseOptions, Release, parse};
use laneproof_verifier::{Options, Verdict, find_difference, screen, verify};

use super::{Finding, Oracle, PROOF_TIME, Trial};
use crate::generate::{Family, Scope, mutate};
use laneproof_driver::check::{Compiler, Config};

/// What went wrong, with the MIR that shows it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Reproducer(String);

fn fault(error: impl ToString) -> Reproducer {
    Reproducer(error.to_string())
}

fn compile(scope: &Scope, bytes: &[u8], oracle: &Oracle) -> Result<(Config, Trial), Reproducer> {
    let (setup, function) = scope.case(bytes).map_err(fault)?;
    let trial = oracle
        .try_one(function, setup.config(), &mut Stats::default())
        .map_err(fault)?;
    Ok((setup.config().clone(), trial))
}

/// Runs a generated case through the engine, the interpreter and the prover, and gives the verdict.
/// It is a failure if the engine is wrong or the case is not valid.
pub fn engine(family: Family, bytes: &[u8]) -> Result<&'static str, Reproducer> {
    let mut oracle = Oracle::new(Compiler::Engine);
    (oracle.options.states, oracle.options.shrink) = (1, false);
    oracle.options.timeout = PROOF_TIME;
    let (config, trial) = compile(&Scope::of(family), bytes, &oracle)?;
    if let Some(note) = trial.notes().first() {
        return Err(fault(format!(
            "{}\n# The generator is wrong: {note}\n{}",
            config.run_line(),
            trial.input
        )));
    }
    if !trial.is_failure() && trial.verdict() != "invalid" {
        return Ok(trial.verdict());
    }
    let reduced = oracle
        .reduce(&[trial], &config)
        .map_err(fault)?
        .swap_remove(0);
    Err(fault(
        Finding::new(&oracle, &config, reduced)
            .entry(&[])
            .map_err(fault)?,
    ))
}

/// Damages the engine's output for a generated case, and says whether the interpreter saw a
/// difference. It is a failure if it did and the prover proves the pair.
pub fn prover(bytes: &[u8]) -> Result<bool, Reproducer> {
    let (damage, case) = bytes.split_at(bytes.len().min(32));
    let (config, trial) = compile(&Scope::default(), case, &Oracle::new(Compiler::Engine))?;
    let Some(mutant) = trial
        .output()
        .and_then(|output| mutate(output, output, Release::LATEST, damage))
    else {
        return Ok(false);
    };
    let mut options = Options::default();
    options.contract = config.contract();
    (options.states, options.shrink, options.timeout) = (4, false, PROOF_TIME);
    if screen(&trial.input, &mutant, &options).is_err() {
        return Ok(false);
    }
    let Ok(Some(difference)) = find_difference(&trial.input, &mutant, &options, &[]) else {
        return Ok(false);
    };
    options.states = 0;
    match verify(&trial.input, &mutant, &options).verdict {
        Verdict::Proved | Verdict::Unchanged | Verdict::Vacuous => Err(fault(format!(
            "{}\n# Proved, although {difference}\n{}{mutant}",
            config.run_line(),
            trial.input
        ))),
        _ => Ok(true),
    }
}

/// Parses any text, and says whether it is MIR. It is a failure if the printed form does not read
/// back as the same instructions.
pub fn parser(bytes: &[u8]) -> Result<bool, Reproducer> {
    let text = String::from_utf8_lossy(bytes);
    let config = Config::from_run_lines(&text)
        .into_iter()
        .next()
        .unwrap_or_default();
    let mut options = ParseOptions::default();
    (options.cpu, options.attrs) = (config.cpu.clone(), config.attrs.clone());
    let Ok(module) = parse(&text, &options) else {
        return Ok(false);
    };
    // The verifier must survive whatever parses.
    let mut duties = Options::default();
    (duties.contract, duties.timeout) = (config.contract(), PROOF_TIME);
    for function in &module.functions {
        verify(function, function, &duties);
    }
    if module
        .functions
        .iter()
        .any(|function| function.check_shape().is_err())
    {
        return Ok(true);
    }
    let printed = module.to_string();
    let again = parse(&printed, &options)
        .map_err(|error| fault(format!("{error}, in the printed form:\n{printed}")))?;
    // Without IR, a function is printed without its metadata.
    let is_kept =
        |operand: &&Operand| !matches!(operand, Operand::Other(text) if text.starts_with('!'));
    let opcodes = |function: &Function| {
        function
            .instrs()
            .filter(|(_, instr)| !instr.opcode.is_debug())
            .map(|(_, instr)| (instr.opcode, instr.operands.iter().filter(is_kept).count()))
            .collect::<Vec<_>>()
    };
    if module
        .functions
        .iter()
        .map(opcodes)
        .ne(again.functions.iter().map(opcodes))
    {
        return Err(fault(format!(
            "the printed form reads back differently:\n{printed}"
        )));
    }
    Ok(true)
}
