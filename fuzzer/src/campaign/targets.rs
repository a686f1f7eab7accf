//! The checks behind the fuzz targets and the property tests. Each takes a fuzzer's bytes, and
//! fails with a reproducer.

use laneproof_engine::Stats;
use laneproof_mir::{Function, Module, Operand, ParseOptions, Release, parse};
use laneproof_verifier::{Options, Verdict, verify};
use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Finding, Oracle, PROOF_TIME, Trial, cause};
use crate::corpus::{Entry, Known};
use crate::generate::{Family, Scope, allocate, mutate};
use crate::ir;
use crate::mutants::{Base, CERTIFICATES, Damage, Limits, Mutant, add_claims, judge};
use laneproof_driver::check::{Compiler, Config, Failure};
use laneproof_driver::llc::Llc;

/// What went wrong, with the input that shows it.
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

/// The llc that `$LLC` names first, or else `llc-22`.
pub fn llc() -> Result<Oracle, Reproducer> {
    let names = std::env::var("LLC").unwrap_or_default();
    let llc = Llc::open(names.split_whitespace().next().unwrap_or("llc-22")).map_err(fault)?;
    let mut oracle = Oracle::new(Compiler::Llc(llc));
    oracle.options.timeout = PROOF_TIME;
    Ok(oracle)
}

/// Generates a program in LLVM IR, and gives the verdict of the oracle's pipeline on it. It is a failure if the program
/// is not valid or leaves a doubt, or if llc is wrong in a way that is not `known`.
pub fn program(oracle: &Oracle, known: &Known, bytes: &[u8]) -> Result<&'static str, Reproducer> {
    let scope = ir::generate::Scope {
        release: oracle.compiler.release(),
        ..Default::default()
    };
    let (setup, module) = scope.case(bytes).map_err(fault)?;
    let (config, doubts) = (setup.config(), ir::doubts(&module));
    let trial = oracle
        .try_one(module, config, &mut Stats::default())
        .map_err(fault)?;
    let invalid = trial
        .reason()
        .filter(|_| matches!(trial.result, Err(Failure::Invalid(_))));
    if let Some(problem) = invalid.or(doubts
        .first()
        .map(|doubt| format!("`{}` risks {}", doubt.instr, doubt.risk)))
    {
        return Err(fault(Entry::new(
            config,
            &format!("The generator is wrong: {problem}"),
            &trial.input,
            Release::LATEST,
        )));
    }
    let is_known = |trial: &Trial| known.bug(&cause(trial), &oracle.label()).is_some();
    if !trial.is_failure() || is_known(&trial) {
        return Ok(trial.verdict());
    }
    let reduced = oracle
        .reduce(&[trial], config)
        .map_err(fault)?
        .swap_remove(0);
    if is_known(&reduced) {
        return Ok(reduced.verdict());
    }
    Err(fault(
        oracle.trim(reduced, config).entry(&[]).map_err(fault)?,
    ))
}

/// How many of a target's bytes select the damage.
const DAMAGE_BYTES: usize = 32;

/// Damages the pair as the bytes say, and says whether the mutant is harmful. It is a failure if it is, and the prover
/// accepts it at any effort, or the kernel under any damaged certificate.
fn damage(base: &Base, bytes: &[u8]) -> Result<bool, Reproducer> {
    let mut random = seeded(bytes);
    // Half of the inputs get one fault of a kind that has a place, and the others several edits of any kind.
    let planted = match bytes.first().map_or(0, |&first| usize::from(first)) {
        first @ ..128 => {
            let kinds = Damage::ALL.into_iter().cycle().skip(first);
            kinds
                .take(Damage::ALL.len())
                .find_map(|damage| Some((Some(damage), damage.plant(base, &mut random)?)))
        }
        _ => mutate(&base.after, &base.after, Release::LATEST, &bytes[1..])
            .map(|function| (None, Mutant::new(function))),
    };
    let Some((damage, mutant)) = planted else {
        return Ok(false);
    };
    let limits = Limits {
        timeout: PROOF_TIME,
        certificates: CERTIFICATES,
    };
    match judge(base, damage, &mutant, random.next_u64(), limits) {
        (_, Some(escape)) => Err(fault(escape)),
        (counts, None) => Ok(counts.harmful() > 0),
    }
}

fn seeded(bytes: &[u8]) -> ChaCha8Rng {
    let mut seed = [0; DAMAGE_BYTES];
    seed[..bytes.len()].copy_from_slice(bytes);
    ChaCha8Rng::from_seed(seed)
}

/// Damages the engine's output for a generated case, and says whether the mutant is harmful. It is a failure if it is,
/// and is accepted.
pub fn prover(bytes: &[u8]) -> Result<bool, Reproducer> {
    let (choices, case) = bytes.split_at(bytes.len().min(DAMAGE_BYTES));
    let (setup, mut function) = Scope::default().case(case).map_err(fault)?;
    add_claims(&mut function, &mut seeded(choices));
    let mut module = Module::new(vec![function]);
    let outputs = Compiler::Engine.compile(&module, setup.config(), &mut Stats::default());
    let Some(Ok(after)) = outputs.map_err(fault)?.pop() else {
        return Ok(false);
    };
    let before = module.functions.remove(0);
    damage(
        &Base::new(setup.config(), Release::LATEST, before, after),
        choices,
    )
}

/// Allocates the registers of a generated function, damages the result, and says whether the mutant is harmful. It is a
/// failure if it is and is accepted, or if the intact allocation is refuted.
pub fn allocation(bytes: &[u8]) -> Result<bool, Reproducer> {
    let (choices, case) = bytes.split_at(bytes.len().min(DAMAGE_BYTES));
    let mut scope = Scope::of(Family::Allocation);
    scope.llc = Some(Release::LATEST);
    let (setup, mut before) = scope.case(case).map_err(fault)?;
    // The fuzzer's allocator has limits of its own.
    before.attributes.clear();
    let mut random = seeded(choices);
    add_claims(&mut before, &mut random);
    let mut splits = [0; 256];
    random.fill_bytes(&mut splits);
    let after = allocate(&before, &splits);
    let mut base = Base::new(setup.config(), Release::LATEST, before, after);
    base.options.timeout = PROOF_TIME;
    match verify(&base.before, &base.after, &base.options).verdict {
        Verdict::Proved => damage(&base, choices),
        Verdict::Unknown(_) => Ok(false),
        verdict => Err(fault(format!(
            "{}\n# The intact allocation is {}: {}\n{}{}",
            base.config.run_line(),
            verdict.name(),
            verdict.reason().unwrap_or_default(),
            base.before,
            base.after
        ))),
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
