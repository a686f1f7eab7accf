//! The long mutation test: no harmful mutant may be accepted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{fs, io};

use clap::Parser;
use laneproof_driver::check::{Compiler, Config, Input};
use laneproof_driver::llc::Llc;
use laneproof_fuzzer::mutants::{Base, Source, Tally, Test};
use laneproof_mir::{Function, ParseOptions, Release};
use laneproof_verifier::Contract;
use rand::seq::IndexedRandom;
use rayon::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Error = Box<dyn std::error::Error + Send + Sync>;

/// A share that has given no harmful mutant for this many batches has none left.
const PATIENCE: u64 = 200;
/// Given pairs of up to so many instructions are drawn equally often.
const SHORT_FUNCTION: usize = 40;

/// Plant faults in correct outputs, and fail if the verifier accepts a harmful one
#[derive(Parser)]
struct Args {
    /// Stop after this many harmful mutants were judged within the limit
    #[arg(long, default_value_t = 100_000)]
    count: u64,
    /// Stop after this many seconds
    #[arg(long)]
    time: Option<u64>,
    /// Selects the cases and the faults
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Take a third of the mutants from this llc's outputs
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// Take all mutants from one source
    #[arg(long, value_name = "SOURCE", value_parser = ["engine", "llc", "allocation"])]
    only: Option<String>,
    /// Run just this batch of each source. An accepted mutant's files are named SEED-SOURCE-BATCH-N-FAULT
    #[arg(long)]
    batch: Option<u64>,
    /// The limit for each proof, in milliseconds
    #[arg(long, default_value_t = 200)]
    timeout: u64,
    /// The percentage of mutants whose certificates are damaged too
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(..=100))]
    tampered: u32,
    /// Where to write each mutant that is accepted
    #[arg(long, default_value = "target/mutants")]
    out: PathBuf,
    /// Damage AFTER, which PASS made of BEFORE, instead of outputs for generated cases
    #[arg(long, num_args = 3, value_names = ["PASS", "BEFORE", "AFTER"], conflicts_with_all = ["llc", "only"])]
    pair: Vec<String>,
    /// Damage the output of every pass that changes these files of LLVM IR, short functions most often
    #[arg(long, num_args = 1.., value_name = "FILE", requires = "llc", conflicts_with_all = ["pair", "only"])]
    pipeline: Vec<PathBuf>,
    /// The GPUs that those files are compiled for, in turn
    #[arg(long, value_delimiter = ',', default_value = "gfx90a,gfx942,gfx1100")]
    mcpu: Vec<String>,
}

/// A source's part in the run, or the part of one pass of given pairs.
struct Share {
    source: Source,
    compiler: Compiler,
    /// Its given pairs. Without any, it generates them.
    pairs: Vec<Base>,
    /// The thirds of the mutants that it has to give, if it generates pairs.
    thirds: u64,
}

fn shares(args: &Args) -> Result<Vec<Share>, Error> {
    let share = |source, compiler, thirds| Share {
        source,
        compiler,
        pairs: Vec::new(),
        thirds,
    };
    let llc = || -> Result<Compiler, Error> {
        let path = args.llc.as_ref().ok_or("this source needs --llc PATH")?;
        Ok(Compiler::Llc(Llc::open(path)?).impatient())
    };
    Ok(match args.only.as_deref() {
        _ if !args.pair.is_empty() => by_pass(Source::Given, given_pairs(&args.pair)?),
        _ if !args.pipeline.is_empty() => by_pass(Source::Pipeline, compiled_pairs(args, &llc()?)?),
        Some("llc") => vec![share(Source::Llc, llc()?, 3)],
        Some("allocation") => vec![share(Source::Allocation, llc()?, 3)],
        None if args.llc.is_some() => vec![
            share(Source::Engine, Compiler::Engine, 2),
            share(Source::Llc, llc()?, 1),
        ],
        _ => vec![share(Source::Engine, Compiler::Engine, 3)],
    })
}

fn functions(path: &str) -> Result<Vec<Function>, Error> {
    let text = fs::read_to_string(path).map_err(|error| format!("cannot read {path}: {error}"))?;
    let module = laneproof_mir::parse(&text, &ParseOptions::default());
    Ok(module
        .map_err(|error| format!("{path}: {error}"))?
        .functions)
}

fn compiled_pairs(args: &Args, llc: &Compiler) -> Result<Vec<Base>, Error> {
    let jobs = Vec::from_iter(args.pipeline.iter().zip(args.mcpu.iter().cycle()));
    let compile = |(path, cpu): (&PathBuf, &String)| Base::compiled(llc, &Input::read(path)?, cpu);
    let pairs: Result<Vec<_>, Error> = jobs.into_par_iter().map(compile).collect();
    Ok(pairs?.into_iter().flatten().collect())
}

fn given_pairs(triples: &[String]) -> Result<Vec<Base>, Error> {
    let mut pairs = Vec::new();
    for given in triples.chunks(3) {
        Contract::of_passes(given[0].split(','))?;
        let mut config = Config::default();
        config.add_passes(&given[0]);
        let both = functions(&given[1])?.into_iter().zip(functions(&given[2])?);
        pairs
            .extend(both.map(|(before, after)| Base::new(&config, Release::LATEST, before, after)));
    }
    Ok(pairs)
}

fn by_pass(source: Source, pairs: Vec<Base>) -> Vec<Share> {
    let mut groups = BTreeMap::<String, Vec<Base>>::new();
    for base in pairs {
        let group = groups.entry(base.config.pass_names()).or_default();
        group.push(base);
    }
    let share = |pairs| Share {
        source,
        compiler: Compiler::Engine,
        pairs,
        thirds: 0,
    };
    groups.into_values().map(share).collect()
}

impl Share {
    fn batch(&self, test: &Test, number: u64) -> Result<Tally, Error> {
        if self.pairs.is_empty() {
            return test.batch(self.source, &self.compiler, number);
        }
        // A mutant costs as much as its function is long, so a long one is seldom taken.
        let weight =
            |base: &Base| (base.after.instrs().count().max(SHORT_FUNCTION) as f64).powi(-3);
        let mut random = test.random(self.source, number);
        let base = self.pairs.choose_weighted(&mut random, weight)?;
        Ok(test.damage(self.source, base, &mut random))
    }
}

fn save(found: &Tally, folder: &Path, batch: &str) -> io::Result<()> {
    for (index, (damage, escape)) in found.escapes.iter().enumerate() {
        fs::create_dir_all(folder)?;
        let path = |side| folder.join(format!("{batch}-{index}-{damage}.{side}.mir"));
        fs::write(path("before"), &escape.before)?;
        fs::write(path("intact"), &escape.intact)?;
        fs::write(path("after"), &escape.after)?;
        println!("{}: {}", path("after").display(), escape.reason);
    }
    Ok(())
}

/// How far one share has come.
#[derive(Clone, Default)]
struct Account {
    started: u64,
    /// The batches since the last that had a harmful mutant.
    fruitless: u64,
    judged: u64,
    spent: Duration,
}

/// What the threads share.
struct Progress {
    accounts: Vec<Account>,
    tally: Tally,
}

impl Progress {
    /// The share that is furthest behind, and the number of its next batch. Passes get equal time.
    fn next(&mut self, args: &Args, shares: &[Share]) -> Option<(usize, u64)> {
        let is_given = shares.iter().any(|share| !share.pairs.is_empty());
        let stride = if is_given { shares.len() as u64 } else { 1 };
        let judged: u64 = self.accounts.iter().map(|account| account.judged).sum();
        let open = self.accounts.iter_mut().enumerate();
        let open = open.filter(|(index, account)| match args.batch {
            Some(number) => account.started == 0 && number % stride == *index as u64 % stride,
            None => judged < args.count && account.fruitless < PATIENCE,
        });
        let (index, account) = open.min_by_key(|(index, account)| match is_given {
            true => account.spent.as_micros() as u64,
            false => account.judged / shares[*index].thirds,
        })?;
        let number = account.started * stride + index as u64 % stride;
        account.started += 1;
        Some((index, args.batch.unwrap_or(number)))
    }

    fn enter(&mut self, index: usize, found: Tally, spent: Duration) {
        let (account, judged) = (&mut self.accounts[index], found.sum(|_, _| true).judged());
        account.fruitless = if judged > 0 { 0 } else { account.fruitless + 1 };
        account.judged += judged;
        account.spent += spent;
        self.tally.merge(found);
    }
}

fn main() -> Result<ExitCode, Error> {
    let args = Args::parse();
    let test = Test {
        seed: args.seed,
        timeout: Duration::from_millis(args.timeout),
        tampered: args.tampered,
    };
    rayon::ThreadPoolBuilder::new()
        .stack_size(256 << 20)
        .build_global()?;
    let (shares, start) = (shares(&args)?, Instant::now());
    let progress = Mutex::new(Progress {
        accounts: vec![Account::default(); shares.len()],
        tally: Tally::default(),
    });
    let lock = || progress.lock().map_err(|_| "another thread panicked");
    let work = || -> Result<(), Error> {
        while args
            .time
            .is_none_or(|limit| start.elapsed().as_secs() < limit)
        {
            let Some((index, number)) = lock()?.next(&args, &shares) else {
                break;
            };
            let (share, begun) = (&shares[index], Instant::now());
            let found = share.batch(&test, number)?;
            let name = format!("{}-{}-{number}", args.seed, share.source);
            save(&found, &args.out, &name)?;
            lock()?.enter(index, found, begun.elapsed());
        }
        Ok(())
    };
    let results = rayon::broadcast(|_| work());
    results.into_iter().collect::<Result<(), _>>()?;
    let Progress { tally, accounts } = &*lock()?;
    for (share, account) in shares.iter().zip(accounts) {
        match share.pairs.first() {
            Some(base) => println!("{:7} of {}", account.judged, base.config.pass_names()),
            None if account.judged == 0 && args.batch.is_none() => {
                return Err(format!("no harmful mutant of {} was judged", share.source).into());
            }
            None => {}
        }
    }
    println!("{tally}, in {} s", start.elapsed().as_secs());
    if args.batch.is_none() && accounts.iter().all(|account| account.judged == 0) {
        return Err("no harmful mutant was judged".into());
    }
    Ok(ExitCode::from(u8::from(!tally.escapes.is_empty())))
}
