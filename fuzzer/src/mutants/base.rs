//! The correct pairs that faults are planted in.

use std::error::Error;
use std::fmt;
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, OnceLock};

use laneproof_driver::check::{Checker, Compiler, Config, Input, Outcome, Pair};
use laneproof_engine::Stats;
use laneproof_mir::{Function, MachinePass, MemoryEffect, Module, Release, Segment, Stage};
use laneproof_verifier::{Contract, Options, Verdict, prover_accepts, verify};
use rand::Rng;
use rand::seq::IndexedRandom;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::header::RESOURCES;
use super::{Damage, instruction};
use crate::generate::{CASE_BYTES, SETUP_BYTES, Scope};

/// The cases for one llc process: enough that its start costs little beside their mutants.
const LLC_BATCH: usize = 16;

/// Who made a correct output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// The engine.
    Engine,
    /// Any pass of llc that has a generator.
    Llc,
    /// llc's register allocators.
    Allocation,
    /// Every pass of llc's pipeline, on the user's LLVM IR.
    Pipeline,
    /// The user.
    Given,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// An input, and what some passes made of it.
#[derive(Clone, Debug)]
pub struct Base {
    /// The passes and the target.
    pub config: Config,
    /// The contract of the passes, and the release.
    pub options: Options,
    /// The stage that the output is at.
    pub stage: Stage,
    /// The input.
    pub before: Function,
    /// The output.
    pub after: Function,
    /// `None` for a generated pair, which is drawn only once.
    history: Option<Arc<History>>,
}

/// What the earlier draws of a pair have shown.
#[derive(Debug, Default)]
struct History {
    is_proved: OnceLock<bool>,
    /// Digests of the mutants, so that none counts twice.
    tried: Mutex<FxHashSet<u64>>,
}

fn has_virtual_registers(function: &Function) -> bool {
    let mut operands = function.instrs().flat_map(|(_, instr)| instr.regs());
    operands.any(|operand| operand.reg.virt().is_some())
}

impl Base {
    /// The pair of `before` and what the configuration's passes made of it.
    pub fn new(config: &Config, release: Release, before: Function, after: Function) -> Self {
        let mut options = Options::default();
        (options.contract, options.release, options.shrink) = (config.contract(), release, false);
        let last = config.passes.last();
        let runs = last
            .and_then(|pass| pass.name().parse().ok())
            .map_or(&[][..], MachinePass::runs);
        let run = match has_virtual_registers(&before) {
            true => runs.first(),
            false => runs.last(),
        };
        Self {
            history: Some(Arc::default()),
            config: config.clone(),
            options,
            stage: run.map_or(Stage::Final, |run| run.1),
            before,
            after,
        }
    }

    /// The pairs that are proved in one compilation of LLVM IR, a pass or an allocation at a time.
    pub fn compiled(
        compiler: &Compiler,
        input: &Input,
        cpu: &str,
    ) -> Result<Vec<Self>, Box<dyn Error + Send + Sync>> {
        let mut checker = Checker::new(compiler.clone());
        (checker.explicit.cpu, checker.keeps_proved_pairs) = (Some(cpu.to_owned()), true);
        let mut outcomes = checker.check(input)?.outcomes;
        outcomes.dedup_by(|next, last| next.shares_verdict_with(last));
        let proved = outcomes
            .into_iter()
            .filter(|outcome| outcome.verdict() == Verdict::Proved.name());
        let base = |outcome: Outcome| {
            let Pair {
                before,
                after,
                options,
                ..
            } = Pair::clone(&*outcome.pair?);
            let mut base = Self::new(&outcome.config, options.release, before, after);
            (base.options, base.options.shrink) = (options, false);
            Some(base)
        };
        Ok(proved.filter_map(base).collect())
    }

    /// Whether this is the first time that the pair has this mutant.
    pub(super) fn is_new(&self, mutant: &Function) -> bool {
        self.history.as_ref().is_none_or(|history| {
            let digest = FxBuildHasher.hash_one(mutant.to_string());
            (history.tried.lock()).is_ok_and(|mut tried| tried.insert(digest))
        })
    }

    /// Compiles generated cases of one setup: one on the engine, and a batch on llc.
    pub fn generated(
        compiler: &Compiler,
        scope: &Scope,
        random: &mut impl Rng,
    ) -> Result<Vec<Self>, Box<dyn Error + Send + Sync>> {
        let is_llc = matches!(compiler, Compiler::Llc(_));
        let mut scope = scope.clone();
        scope.llc = is_llc.then(|| compiler.release());
        let mut bytes = [0; CASE_BYTES];
        random.fill_bytes(&mut bytes[..SETUP_BYTES]);
        let setup = scope.setup(&bytes[..SETUP_BYTES])?;
        let inputs = (0..if is_llc { LLC_BATCH } else { 1 }).map(|number| {
            random.fill_bytes(&mut bytes);
            let mut function = setup.function(&bytes);
            function.name = format!("f{number}");
            add_claims(&mut function, random);
            function
        });
        let module = Module::new(inputs.collect());
        let outputs = compiler.compile(&module, setup.config(), &mut Stats::default())?;
        let pairs = module.functions.into_iter().zip(outputs);
        let base = |before, after| Self {
            history: None,
            ..Self::new(setup.config(), compiler.release(), before, after)
        };
        Ok(pairs
            .filter_map(|(before, after)| Some(base(before, after.ok()?)))
            .collect())
    }

    /// The output against itself, after it has lost some values.
    ///
    /// Generated functions define nearly all that they read. What the prover wrongly takes for undefined, it does not check.
    #[must_use]
    pub fn with_holes(mut self, random: &mut impl Rng) -> Self {
        for damage in [Damage::Drop, Damage::Undef, Damage::Order] {
            if let Some(holed) = instruction::plant(damage, &self.after, random) {
                self.after = holed.function;
            }
        }
        (self.before, self.history) = (self.after.clone(), None);
        self.config.passes.clear();
        (self.options.contract, self.stage) = (Contract::default(), Stage::Final);
        self
    }

    /// Whether the intact pair is proved. Otherwise the prover would reject its mutants whatever their faults.
    pub fn is_proved(&self, options: &Options) -> bool {
        let prove = || {
            // `verify` asks no proof of a function against itself.
            if self.before == self.after {
                return prover_accepts(&self.before, &self.after, options);
            }
            let verdict = verify(&self.before, &self.after, options).verdict;
            matches!(verdict, Verdict::Proved | Verdict::Unchanged)
        };
        match &self.history {
            Some(history) => *history.is_proved.get_or_init(prove),
            None => prove(),
        }
    }

    pub(super) fn awaits_frame(&self) -> bool {
        self.stage < Stage::FrameBuilt
    }

    /// The engine's passes that can follow the output, in order.
    pub fn later_passes(&self) -> &'static [&'static str] {
        match self.stage {
            _ if self.options.release != Release::LATEST => &[],
            Stage::Ssa => &["si-fold-operands"],
            Stage::OutOfSsa => &["rewrite-partial-reg-uses"],
            _ if has_virtual_registers(&self.after) => &[],
            Stage::SgprsAllocated => &["si-lower-sgpr-spills", "prologepilog"],
            stage if stage < Stage::FrameBuilt => &["prologepilog"],
            stage if stage < Stage::Final => &["branch-relaxation"],
            _ => &[],
        }
    }

    /// What [`Base::later_passes`] make of `output`, as a pair with `output` and as a pair with this input.
    pub fn continued(&self, output: &Function) -> Option<[Self; 2]> {
        let passes = self.later_passes();
        passes.first()?;
        let (mut step, mut whole) = (self.config.clone(), self.config.clone());
        step.passes.clear();
        step.flags.retain(|flag| flag.starts_with("-amdgpu-spill"));
        step.add_passes(&passes.join(","));
        whole.add_passes(&passes.join(","));
        let module = Module::new(vec![output.clone()]);
        let results = Compiler::Engine.compile(&module, &step, &mut Stats::default());
        let last = results.ok()?.pop()?.ok()?;
        let release = self.options.release;
        Some([
            Self::new(&step, release, output.clone(), last.clone()),
            Self::new(&whole, release, self.before.clone(), last),
        ])
    }
}

/// Gives a generated function what the faults in claims need: memory operands, and a kernel's resources.
pub(crate) fn add_claims(function: &mut Function, random: &mut impl Rng) {
    if function.info.is_entry_function {
        let resources = RESOURCES.map(|(key, value)| (key.to_owned(), value.to_owned()));
        function.info.extra.extend(resources);
    }
    for instr in function.instrs_mut().filter(|instr| instr.memory.is_none()) {
        let Some(access) = instr.opcode.facts().access else {
            continue;
        };
        let (verb, ordering) = match access.effect {
            MemoryEffect::Load => ("load", "acquire"),
            MemoryEffect::Store => ("store", "release"),
            MemoryEffect::Update => continue,
        };
        let (Segment::Global | Segment::Flat, Some(bytes)) = (access.segment, access.bytes) else {
            continue;
        };
        let atomic = |ordering| format!("{verb} syncscope(\"agent\") {ordering}");
        let words = match random.random_range(0..5) {
            0 | 1 => format!("volatile {verb}"),
            2 if bytes <= 8 => atomic(
                [ordering, "monotonic", "seq_cst"]
                    .choose(random)
                    .unwrap_or(&ordering),
            ),
            _ => verb.to_owned(),
        };
        instr.memory = Some(format!("({words} (s{}), addrspace 1)", 8 * bytes).into());
    }
}
