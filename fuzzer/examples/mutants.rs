//! The long mutation test: no mutant on which the interpreter shows a difference may be proved.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{fs, io};

use clap::Parser;
use laneproof_fuzzer::mutants::{Escape, Tally};
use laneproof_mir::{Function, ParseOptions};
use laneproof_verifier::Contract;
use rayon::prelude::*;

/// The cases between two looks at the count and the clock.
const ROUND: u64 = 16;

/// Plant faults in correct outputs, and fail if the prover accepts one that changes a result
#[derive(Parser)]
struct Args {
    /// Stop after this many mutants with a difference were judged within the limit
    #[arg(long, default_value_t = 100_000)]
    count: u64,
    /// Stop after this many seconds
    #[arg(long)]
    time: Option<u64>,
    /// Selects the cases and the faults
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The number of the first case. A proved mutant's files are named SEED-CASE-FAULT
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// The limit for each proof, in milliseconds
    #[arg(long, default_value_t = 2000)]
    timeout: u64,
    /// Where to write each mutant that is proved
    #[arg(long, default_value = "target/mutants")]
    out: PathBuf,
    /// Damage AFTER, which PASS made of BEFORE, instead of the engine's outputs for generated cases
    #[arg(long, num_args = 3, value_names = ["PASS", "BEFORE", "AFTER"])]
    pair: Vec<String>,
}

fn functions(path: &str) -> Result<Vec<Function>, Box<dyn Error>> {
    let text = fs::read_to_string(path).map_err(|error| format!("cannot read {path}: {error}"))?;
    let module = laneproof_mir::parse(&text, &ParseOptions::default());
    Ok(module
        .map_err(|error| format!("{path}: {error}"))?
        .functions)
}

fn save(escape: &Escape, folder: &Path, case: &str) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let path = |side| folder.join(format!("{case}-{}.{side}.mir", escape.damage));
    fs::write(path("before"), &escape.before)?;
    fs::write(path("intact"), &escape.intact)?;
    fs::write(path("after"), &escape.after)?;
    let mutant = path("after");
    println!(
        "{}: proved, although {}",
        mutant.display(),
        escape.difference
    );
    Ok(())
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let args = Args::parse();
    rayon::ThreadPoolBuilder::new()
        .stack_size(256 << 20)
        .build_global()?;
    let mut pairs = Vec::new();
    for given in args.pair.chunks(3) {
        let both = functions(&given[1])?.into_iter().zip(functions(&given[2])?);
        let contract = Contract::of_passes(given[0].split(','))?;
        pairs.extend(both.map(|(before, after)| (contract, before, after)));
    }
    let (start, timeout) = (Instant::now(), Duration::from_millis(args.timeout));
    let case = |number: u64| match pairs.get(number as usize % pairs.len().max(1)) {
        Some((contract, before, after)) => Tally::of_pair(
            before,
            after,
            *contract,
            args.seed.rotate_left(32) ^ number,
            timeout,
        ),
        None => Tally::of_generated(args.seed, number, timeout),
    };
    let (mut tally, mut done) = (Tally::default(), 0);
    while tally.judged() < args.count
        && args
            .time
            .is_none_or(|limit| start.elapsed().as_secs() < limit)
    {
        let numbers = args.first + done..args.first + done + ROUND;
        let round: Vec<Tally> = numbers.clone().into_par_iter().map(case).collect();
        for (number, found) in numbers.zip(round) {
            for escape in &found.escapes {
                save(escape, &args.out, &format!("{}-{number}", args.seed))?;
            }
            tally = tally.merge(found);
        }
        done += ROUND;
        if tally.differing() == 0 && done > 64 * ROUND {
            return Err("no fault makes a difference to these functions".into());
        }
    }
    println!("{tally}");
    Ok(ExitCode::from(u8::from(!tally.escapes.is_empty())))
}
