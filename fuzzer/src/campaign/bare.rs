//! A campaign on the bare machine. Only the programs whose stores differ from `lli`'s are proved, to find out why.

use std::collections::BTreeSet;

use laneproof_driver::check::{Compiler, Config, Error, Outcome};

use super::evidence::VAGUE;
use super::pipeline::{Scrutiny, is_wrong_code, worst};
use super::symptom::pass_at_fault;
use super::{Case, Oracle};
use crate::corpus::Entry;
use crate::ir::{self, Module, Type};
use crate::launch::{Bench, Comparison, Difference, SELECTION, Snapshot};

/// How many inputs a campaign gives each kernel.
const ROUNDS: u64 = 3;

/// What instructions do besides carrying values to and from memory.
const PLUMBING: [&str; 6] = [
    "load",
    "store",
    "getelementptr",
    "ret",
    "br",
    "amdgcn.workitem",
];

/// Who is to blame for a difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blame {
    /// The verifier refutes a pass.
    Refuted,
    /// The first snapshot differs too. No proof covers how that came about.
    Selection,
    /// The first snapshot is right, and a pass after it is `unknown`.
    Undecided,
    /// The machine cannot run the first snapshot, and no pass is refuted.
    Unplaced,
    /// The first snapshot is right, and every pass is proved. That is a hole in laneproof.
    Hole,
}

impl Blame {
    /// Its word in reports and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Refuted => "refuted pass",
            Self::Selection => SELECTION,
            Self::Undecided => "undecided pass",
            Self::Unplaced => "first snapshot not run",
            Self::Hole => "hole in laneproof",
        }
    }
}

/// A program whose difference no refutation explains.
#[derive(Clone, Debug)]
pub(super) struct Unexplained {
    pub(super) blame: Blame,
    pub(super) cause: String,
    pub(super) label: String,
    pub(super) entry: Entry,
}

/// What a kernel has come to.
pub(super) enum Ending {
    Agrees,
    NotRun(String),
    /// With the outcomes of its pipeline.
    Differs(Blame, Vec<Outcome>),
}

/// What the program computes with, and in which types. In a reduced one, all of that takes part in the fault.
fn operations(module: &Module) -> String {
    let (mut names, mut types) = (BTreeSet::new(), BTreeSet::new());
    let all = module.functions.iter().flat_map(ir::Function::instrs);
    let conditions: Vec<_> = all
        .clone()
        .filter(|instr| instr.opcode() == "br")
        .filter_map(|branch| branch.operand(0))
        .collect();
    // Which test makes a branch, and whether a global address is flat, seldom matters.
    let is_setting = |instr: &ir::Instr| {
        conditions
            .iter()
            .any(|condition| Some(condition.value) == instr.result.as_deref())
            || instr.opcode() == "addrspacecast" && instr.first_type() == "ptr addrspace(1)"
    };
    for instr in all.filter(|instr| !is_setting(instr)) {
        let is_type = |word: &&str| word.contains(|c: char| c.is_ascii_digit());
        let name = match (instr.intrinsic(), instr.opcode()) {
            (Some(name), _) => name
                .split('.')
                .take_while(|word| !is_type(word))
                .collect::<Vec<_>>()
                .join("."),
            (_, "alloca") if instr.operands().len() > 0 => "dynamic alloca".to_owned(),
            (_, "call") if instr.constraints().is_some() => "asm".to_owned(),
            (_, "call") if instr.text().contains(" inreg ") => "call, inreg".to_owned(),
            (_, opcode) => opcode.to_owned(),
        };
        // A float may be converted although it is only moved.
        let loaded = instr.ty().filter(|_| instr.opcode() == "load");
        let loaded = loaded.and_then(|ty| Type::parse(&ty));
        types.extend(loaded.filter(|ty| ty.is_float()).map(Type::suffix));
        if !PLUMBING.iter().any(|start| name.starts_with(start)) {
            let operands = instr.operands().filter(|_| {
                instr.intrinsic().is_some() || !matches!(instr.opcode(), "call" | "phi")
            });
            types.extend(
                operands
                    .filter_map(|operand| Type::parse(operand.ty))
                    .filter(|ty| *ty != Type::I32 && !ty.is_bool())
                    .map(Type::suffix),
            );
            names.extend(name.split(", ").map(str::to_owned));
        }
    }
    let names = if names.is_empty() {
        format!("memory accesses, {VAGUE}")
    } else {
        Vec::from_iter(names).join(", ")
    };
    if types.is_empty() {
        names
    } else {
        format!("{names} of {}", Vec::from_iter(types).join(", "))
    }
}

/// The cause of a fault of instruction selection in a reduced program.
fn selection_cause(module: &Module, config: &Config) -> String {
    let has = |wanted| config.flags.iter().any(|flag| flag == wanted);
    let selector = match (has("-global-isel"), has("-new-reg-bank-select")) {
        (false, _) => "SelectionDAG",
        (true, false) => "GlobalISel",
        (true, true) => "GlobalISel with new banks",
    };
    format!("{SELECTION}: value: {selector} on {}", operations(module))
}

/// Whether two causes are faults of one selector, and the second program needs every operation and type that the first does.
pub(crate) fn is_within(known: &str, found: &str) -> bool {
    fn parts(cause: &str) -> Option<(&str, BTreeSet<&str>)> {
        let (selector, rest) = cause.strip_prefix(SELECTION)?.split_once(" on ")?;
        Some((
            selector,
            rest.split(" of ")
                .flat_map(|list| list.split(", "))
                .collect(),
        ))
    }
    parts(known)
        .zip(parts(found))
        .is_some_and(|(known, found)| known.0 == found.0 && known.1.is_subset(&found.1))
}

impl Oracle {
    /// The bare machine's bench, if this is an llc and has an `lli`.
    pub fn bench(&self) -> Option<Bench<'_>> {
        match (&self.compiler, &self.lli) {
            (Compiler::Llc(llc), Some(lli)) => Some(Bench {
                llc,
                lli,
                rounds: ROUNDS,
            }),
            _ => None,
        }
    }

    fn comparison(
        &self,
        module: &Module,
        config: &Config,
        snapshot: Snapshot,
    ) -> Result<Option<Comparison>, Error> {
        let compared = self
            .bench()
            .map(|bench| bench.compare(&[module], config, snapshot));
        Ok(compared.transpose()?.and_then(|mut all| all.pop()))
    }

    /// How a module's code at a snapshot differs, if it does.
    fn difference(
        &self,
        module: &Module,
        config: &Config,
        snapshot: Snapshot,
    ) -> Result<Option<Box<Difference>>, Error> {
        Ok(match self.comparison(module, config, snapshot)? {
            Some(Comparison::Differs(difference)) => Some(difference),
            _ => None,
        })
    }

    /// Who is to blame if a module's kernel differs, or why it was not compared.
    pub fn launch(
        &self,
        module: &Module,
        config: &Config,
    ) -> Result<Result<Option<Blame>, String>, Error> {
        let endings = self
            .bench()
            .map(|bench| self.launch_all(bench, std::slice::from_ref(module), config, false));
        Ok(
            match endings.transpose()?.and_then(|mut endings| endings.pop()) {
                Some(Ending::Agrees) => Ok(None),
                Some(Ending::Differs(blame, _)) => Ok(Some(blame)),
                Some(Ending::NotRun(why)) => Err(why),
                None => Err("only llc's code can be launched".to_owned()),
            },
        )
    }

    pub(super) fn launch_all(
        &self,
        bench: Bench,
        modules: &[Module],
        config: &Config,
        is_quick: bool,
    ) -> Result<Vec<Ending>, Error> {
        let compared =
            bench.compare(&modules.iter().collect::<Vec<_>>(), config, Snapshot::Final)?;
        let ending = |(module, comparison): (&Module, _)| {
            Ok(match comparison {
                Comparison::Agrees => Ending::Agrees,
                Comparison::NotRun(why) => Ending::NotRun(why),
                // Proofs are what takes the time, and the reduced program still gets them.
                Comparison::Differs(_)
                    if is_quick
                        && self
                            .difference(module, config, Snapshot::Selected)?
                            .is_some() =>
                {
                    Ending::Differs(Blame::Selection, Vec::new())
                }
                Comparison::Differs(_) => {
                    let (blame, outcomes) = self.blame(module, config)?;
                    Ending::Differs(blame, outcomes)
                }
            })
        };
        modules.iter().zip(compared).map(ending).collect()
    }

    /// Why a module's final code differs, with the outcomes of its pipeline.
    fn blame(&self, module: &Module, config: &Config) -> Result<(Blame, Vec<Outcome>), Error> {
        let outcomes = self
            .check_modules(std::slice::from_ref(module), config, Scrutiny::Everything)?
            .swap_remove(0)
            .outcomes;
        // The machine does not model time, and an instruction that cannot be encoded does what its operands say.
        let explains = |outcome: &Outcome| {
            outcome
                .kind()
                .is_some_and(|kind| !matches!(kind, "wait" | "hazard"))
        };
        let is_early = |outcome: &&Outcome| {
            matches!(
                pass_at_fault(outcome),
                "si-fix-sgpr-copies" | "si-i1-copies" | "finalize-isel"
            )
        };
        let is_unknown = |outcome: &Outcome| outcome.verdict() == "unknown";
        let blame = match self.comparison(module, config, Snapshot::Selected)? {
            Some(Comparison::Differs(_)) if outcomes.iter().filter(is_early).any(is_wrong_code) => {
                Blame::Refuted
            }
            Some(Comparison::Differs(_)) => Blame::Selection,
            _ if outcomes.iter().any(explains) => Blame::Refuted,
            Some(Comparison::NotRun(_)) | None => Blame::Unplaced,
            Some(Comparison::Agrees) if outcomes.iter().any(is_unknown) => Blame::Undecided,
            Some(Comparison::Agrees) => Blame::Hole,
        };
        Ok((blame, outcomes))
    }

    /// Shrinks a program that differs, and its flags, and gives it as a file. The first snapshot stays right or wrong.
    pub fn reduce_difference(
        &self,
        module: &Module,
        config: &Config,
        blame: Blame,
    ) -> Result<Option<(Blame, Entry)>, Error> {
        let Some(bench) = self.bench() else {
            return Ok(None);
        };
        let differ =
            |modules: &[Module], config: &Config, is_quick: bool| -> Result<Vec<bool>, Error> {
                let all: Vec<_> = modules.iter().collect();
                let differs =
                    |comparison: &Comparison| matches!(comparison, Comparison::Differs(_));
                if is_quick {
                    return Ok(bench
                        .compare(&all, config, Snapshot::Selected)?
                        .iter()
                        .map(differs)
                        .collect());
                }
                let mut answers: Vec<_> = bench
                    .compare(&all, config, Snapshot::Final)?
                    .iter()
                    .map(differs)
                    .collect();
                let wrong: Vec<_> = all
                    .iter()
                    .zip(&answers)
                    .filter_map(|(module, differs)| differs.then_some(*module))
                    .collect();
                let firsts = bench.compare(&wrong, config, Snapshot::Selected)?;
                for (answer, first) in answers.iter_mut().filter(|answer| **answer).zip(firsts) {
                    *answer = differs(&first) == (blame == Blame::Selection);
                }
                Ok(answers)
            };
        let shrunk = |is_quick| {
            ir::reduce::reduce(module.clone(), |candidates| {
                differ(candidates, config, is_quick)
            })
        };
        // One compilation is enough for a fault of selection, unless that ends in one that the final code does not show.
        let mut reduced = shrunk(blame == Blame::Selection)?;
        if self
            .difference(&reduced, config, Snapshot::Final)?
            .is_none()
        {
            reduced = shrunk(false)?;
        }
        let mut config = config.clone();
        for cut in super::shrink::cuts(&config, true) {
            let fewer = cut.of(&config, true).filter(|fewer| {
                differ(std::slice::from_ref(&reduced), fewer, false)
                    .is_ok_and(|answers| answers == [true])
            });
            config = fewer.unwrap_or(config);
        }
        let Some(difference) = self.difference(&reduced, &config, Snapshot::Final)? else {
            return Ok(None);
        };
        let (blame, outcomes) = self.blame(&reduced, &config)?;
        let (name, open) = (
            self.compiler.name(),
            worst(&outcomes).map(pass_at_fault).unwrap_or_default(),
        );
        let (cause, why) = match blame {
            Blame::Selection => (
                selection_cause(&reduced, &config),
                "The code after finalize-isel differs too.".to_owned(),
            ),
            Blame::Unplaced => (
                format!("{}: {}", blame.name(), operations(&reduced)),
                "The code after finalize-isel cannot be run, and no pass is refuted.".to_owned(),
            ),
            Blame::Hole => (
                format!("{}: {}", blame.name(), operations(&reduced)),
                "The code after finalize-isel is right, and every later pass is proved.".to_owned(),
            ),
            _ => (
                format!("{}: {open}: {}", blame.name(), operations(&reduced)),
                format!("The code after finalize-isel is right, and {open} is not proved."),
            ),
        };
        let notes =
            format!("On the bare machine, the code of {name} is wrong: {difference}\n{why}");
        let mut entry = Entry::new(&config, &notes, &Case::Ir(reduced), self.compiler.release());
        entry.causes.insert(cause);
        entry.verdicts.insert(self.label(), "refuted".to_owned());
        Ok(Some((blame, entry)))
    }
}
