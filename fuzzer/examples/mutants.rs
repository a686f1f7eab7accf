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
use rand::Rng;
use rand::seq::IndexedRandom;

type Error = Box<dyn std::error::Error + Send + Sync>;

/// A source that has given no harmful mutant after this many batches never will.
const PATIENCE: u64 = 200;
/// Given pairs of up to so many instructions are drawn equally often.
const SHORT_FUNCTION: f64 = 80.0;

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

/// A source's part in the run.
struct Share {
    source: Source,
    compiler: Compiler,
    /// The mutants that it has to give.
    quota: u64,
    /// The batches that were started.
    started: u64,
}

fn shares(args: &Args) -> Result<Vec<Share>, Error> {
    let share = |source, compiler, quota| Share {
        source,
        compiler,
        quota,
        started: 0,
    };
    let llc = || -> Result<Compiler, Error> {
        let path = args.llc.as_ref().ok_or("this source needs --llc PATH")?;
        Ok(Compiler::Llc(Llc::open(path)?).impatient())
    };
    let (count, third) = (args.count, args.count.div_ceil(3));
    Ok(match args.only.as_deref() {
        _ if !args.pair.is_empty() => vec![share(Source::Given, Compiler::Engine, count)],
        _ if !args.pipeline.is_empty() => vec![share(Source::Pipeline, llc()?, count)],
        Some("llc") => vec![share(Source::Llc, llc()?, count)],
        Some("allocation") => vec![share(Source::Allocation, llc()?, count)],
        None if args.llc.is_some() => vec![
            share(Source::Engine, Compiler::Engine, count - third),
            share(Source::Llc, llc()?, third),
        ],
        _ => vec![share(Source::Engine, Compiler::Engine, count)],
    })
}

fn functions(path: &str) -> Result<Vec<Function>, Error> {
    let text = fs::read_to_string(path).map_err(|error| format!("cannot read {path}: {error}"))?;
    let module = laneproof_mir::parse(&text, &ParseOptions::default());
    Ok(module
        .map_err(|error| format!("{path}: {error}"))?
        .functions)
}

/// The pairs to damage, by their passes.
fn given_pairs(args: &Args) -> Result<Vec<Vec<Base>>, Error> {
    let mut pairs = Vec::new();
    for (path, cpu) in args.pipeline.iter().zip(args.mcpu.iter().cycle()) {
        pairs.extend(Base::compiled(
            &shares(args)?[0].compiler,
            &Input::read(path)?,
            cpu,
        )?);
    }
    for given in args.pair.chunks(3) {
        Contract::of_passes(given[0].split(','))?;
        let mut config = Config::default();
        config.add_passes(&given[0]);
        let both = functions(&given[1])?.into_iter().zip(functions(&given[2])?);
        pairs
            .extend(both.map(|(before, after)| Base::new(&config, Release::LATEST, before, after)));
    }
    if pairs.is_empty() && !args.pair.is_empty() {
        return Err("the files hold no function".into());
    }
    let mut by_pass = BTreeMap::<String, Vec<Base>>::new();
    for base in pairs {
        by_pass
            .entry(base.config.pass_names())
            .or_default()
            .push(base);
    }
    Ok(by_pass.into_values().collect())
}

/// One of the pairs, or none. A mutant costs as much as its function is long, so a long one is seldom taken.
fn choose<'a>(pairs: &'a [Base], random: &mut impl Rng) -> Option<&'a Base> {
    let base = pairs.choose(random)?;
    let share = SHORT_FUNCTION / base.after.instrs().count() as f64;
    random.random_bool((share * share).min(1.0)).then_some(base)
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

/// What the threads share.
struct Progress {
    shares: Vec<Share>,
    tally: Tally,
    /// The harmful mutants of given pairs that were judged.
    by_pass: BTreeMap<String, u64>,
}

impl Progress {
    /// The next batch of the source that is furthest from its quota, unless all have met theirs.
    fn next(&mut self, args: &Args) -> Result<Option<(Source, Compiler, u64)>, Error> {
        let judged = |share: &Share| self.tally.sum(|source, _| source == share.source).judged();
        let open = self.shares.iter_mut().filter(|share| match args.batch {
            Some(_) => share.started == 0,
            None => judged(share) < share.quota,
        });
        let Some(share) = open.min_by_key(|share| judged(share) * 1000 / share.quota.max(1)) else {
            return Ok(None);
        };
        if share.started > PATIENCE && judged(share) == 0 {
            return Err(format!("no harmful mutant was judged; so far:\n{}", self.tally).into());
        }
        share.started += 1;
        let number = args.batch.unwrap_or(share.started - 1);
        Ok(Some((share.source, share.compiler.clone(), number)))
    }
}

fn main() -> Result<ExitCode, Error> {
    let args = Args::parse();
    let test = Test {
        seed: args.seed,
        timeout: Duration::from_millis(args.timeout),
        tampered: args.tampered,
    };
    let (pairs, start) = (given_pairs(&args)?, Instant::now());
    let progress = Mutex::new(Progress {
        shares: shares(&args)?,
        tally: Tally::default(),
        by_pass: BTreeMap::new(),
    });
    let lock = || progress.lock().map_err(|_| "another thread panicked");
    let work = || -> Result<(), Error> {
        while args
            .time
            .is_none_or(|limit| start.elapsed().as_secs() < limit)
        {
            let Some((source, compiler, number)) = lock()?.next(&args)? else {
                break;
            };
            let (of_pass, mut random) = (
                pairs.get(number as usize % pairs.len().max(1)),
                test.random(source, number),
            );
            let found = match of_pass.map(|pairs| choose(pairs, &mut random)) {
                Some(None) => continue,
                Some(Some(base)) => {
                    let found = test.damage(source, base, &mut random);
                    let judged = found.sum(|_, _| true).judged();
                    *lock()?.by_pass.entry(base.config.pass_names()).or_default() += judged;
                    found
                }
                None => test.batch(source, &compiler, number)?,
            };
            save(
                &found,
                &args.out,
                &format!("{}-{source}-{number}", args.seed),
            )?;
            lock()?.tally.merge(found);
        }
        Ok(())
    };
    let threads = rayon::ThreadPoolBuilder::new()
        .stack_size(256 << 20)
        .build()?;
    let results = threads.broadcast(|_| work());
    results.into_iter().collect::<Result<(), _>>()?;
    let Progress { tally, by_pass, .. } = &*lock()?;
    for (pass, judged) in by_pass {
        println!("{judged:7} of {pass}");
    }
    println!("{tally}, in {} s", start.elapsed().as_secs());
    Ok(ExitCode::from(u8::from(!tally.escapes.is_empty())))
}
