//! Checks a certificate that the output refines the input.
//!
//! # The theorem
//!
//! If [`Kernel::check`] accepts any certificate for a [`Pair`], then from every entry state the two programs
//! make the same events, in the same order but for stores that cannot overlap, and every bit that the input defines
//! in them is defined and equal in the output's. That holds for as long as the input owes anything ([`crate::program`]), in every lane, and for any
//! number of loop iterations.
//!
//! # Why
//!
//! A certificate is a simulation relation, given at cut points. The induction is over the cut points that two runs
//! pass, and keeps an assignment of the variables under which the current cut point describes both states.
//!
//! 1. The first cut point describes the entry states.
//! 2. Its path pairs cover every run of the input, and the output must branch along its own path.
//! 3. Running both paths on terms gives their events, which must pair off. That justifies the variables which the
//!    two share, for memory and for the events' results. No description can constrain those, as it may mention only
//!    variables that were bound before them.
//! 4. The witness gives the next cut point's variables values under which it describes the states at the paths' end.
//! 5. Neither program can stand still for ever, so the output ends if the input does.
//!
//! # What is trusted
//!
//! | Module | For |
//! |---|---|
//! | `kernel` | This argument: terms and their rules, one symbolic run, the obligations. Z3 is trusted with it. |
//! | `semantics`, `program` | What instructions do |
//! | `stage` | What a function owes at its stage of the pipeline |
//! | `checks`, with `flow` | Each rule about one function's text, for that rule alone |
//! | `laneproof_mir` | Reading the text, and the target's tables |
//!
//! `search` and `interpreter` are not. Search builds its terms in the kernel's graph and may ask the kernel to
//! run paths or prove goals, but it cannot make a [`Run`] or mark a goal as proved.

mod certificate;
mod compute;
mod definedness;
mod execute;
mod goals;
mod holes;
mod memory;
mod observe;
mod order;
mod scratch;
mod smtlib;
mod solver;
mod state;
mod term;
mod value;

use std::rc::Rc;
use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use certificate::{Certificate, CutId, CutPoint, Description, Edge, Path, PathPair};
pub(crate) use execute::{Context, Machine};
pub(crate) use goals::{Goals, Model};
use observe::Trace;
pub(crate) use observe::{Loaded, Obligation, Subject};
pub use solver::z3_version;
pub(crate) use state::State;
pub(crate) use term::{Half, Node, Term, Terms, Var};
pub(crate) use value::Value;

use crate::Options;
use crate::program::{Exit, Label, Loc, Origin, Pair, Side};
use crate::semantics::Domain;

/// Why a certificate is not accepted.
pub(crate) enum Rejection {
    /// It breaks a rule of its form.
    Malformed(&'static str),
    /// A step has no meaning on terms. The origin is in the output.
    Unsupported(Origin, &'static str),
    Unproved(Obligation),
}

/// Two paths, run from a cut point up to their last exits.
pub(crate) struct Run {
    start: Description,
    ends: [State; 2],
    traces: [Trace; 2],
}

impl Run {
    pub(crate) fn ends(&self) -> &[State; 2] {
        &self.ends
    }

    /// Whether the condition of the input's last exit is nonzero, if that is a branch.
    pub(crate) fn condition(&self) -> Option<Value> {
        self.traces[Side::Input]
            .condition
            .map(|(_, nonzero)| nonzero)
    }

    /// The version of a space of memory at the end, if both programs have the same.
    pub(crate) fn memory(&self, space: usize) -> Option<Term> {
        let [ours, theirs] = self.traces.each_ref().map(|trace| trace.memory[space]);
        (ours == theirs).then_some(ours)
    }

    /// The loads that the input has made, but for those that the output has made on this path too.
    pub(crate) fn loaded(&self) -> impl Iterator<Item = Loaded> {
        let [ours, theirs] = self.traces.each_ref().map(|trace| &trace.loads);
        let answered: FxHashSet<Term> = theirs.iter().map(|load| load.address.bits).collect();
        let own = ours
            .iter()
            .filter(move |load| !answered.contains(&load.address.bits));
        self.start
            .loaded
            .iter()
            .copied()
            .chain(own.map(Loaded::from))
    }

    /// What holds at the end in every run of the input that still owes anything.
    pub(crate) fn assumed(&self) -> Term {
        self.traces[Side::Input].assumed
    }
}

pub(crate) struct Kernel<'a> {
    pub(crate) goals: Goals<'a>,
    context: Context<'a>,
    /// The latest run of each path pair, so that checking repeats none that search has asked for.
    runs: FxHashMap<(CutId, [Path; 2]), Rc<Run>>,
}

impl<'a> Kernel<'a> {
    /// With `solves_addresses`, Z3 helps to tell which spill slot an access reaches.
    pub(crate) fn new(
        pair: &'a Pair,
        options: &'a Options,
        deadline: Instant,
        solves_addresses: bool,
    ) -> Self {
        let wave = pair.input.locations.wave_size() as u8;
        let terms = Terms::new(wave, !options.solver_only, pair.steps() + 64);
        Self {
            goals: Goals::new(terms, deadline, options.emit_smt.as_deref()),
            context: Context::new(pair, solves_addresses),
            runs: FxHashMap::default(),
        }
    }

    pub(crate) fn parts(&mut self) -> (&mut Goals<'a>, &Context<'a>) {
        (&mut self.goals, &self.context)
    }

    /// Each block of a path must lead to the next.
    pub(crate) fn run(&mut self, cut: CutId, start: &Description, paths: &[Path; 2]) -> Rc<Run> {
        let key = (cut, paths.clone());
        if let Some(run) = self.runs.get(&key).filter(|run| run.start == *start) {
            return run.clone();
        }
        // The output goes first, so that the input can follow its choices.
        let mut machine = Machine::new(&mut self.goals, &self.context, Side::Output, cut, start);
        machine.follow(&paths[Side::Output]);
        let (fillings, output) = (std::mem::take(&mut machine.fillings), machine.finish());
        let mut machine = Machine::new(&mut self.goals, &self.context, Side::Input, cut, start);
        machine.fillings = fillings;
        machine.order.follow(&output.1);
        machine.follow(&paths[Side::Input]);
        let input = machine.finish();
        let run = Rc::new(Run {
            start: start.clone(),
            ends: [input.0, output.0],
            traces: [input.1, output.1],
        });
        self.runs.insert(key, run.clone());
        run
    }

    /// Accepts the certificate, and tells whether the input defines anything that is seen besides EXEC and MODE.
    pub(crate) fn check(&mut self, certificate: &Certificate) -> Result<bool, Rejection> {
        certificate.check_form(self.context.pair, &self.goals.terms)?;
        let mut obligations = observe::Obligations::default();
        // For each cut point that is reached, the locations whose terms mention its own variables.
        let mut bound = vec![None; certificate.cuts.len()];
        bound[0] = Some(Vec::new());
        for (cut, point) in (0..).map(CutId).zip(&certificate.cuts) {
            if bound[cut.index()].is_none() {
                continue;
            }
            let (mut covered, mut compared) = (Term::FALSE, FxHashSet::default());
            for path in &point.paths {
                let run = self.run(cut, &point.description, &path.blocks);
                let [input, output] = &run.traces;
                if let Some((origin, what)) = output.unsupported {
                    return Err(Rejection::Unsupported(origin, what));
                } else if let Some((_, what)) = input.unsupported {
                    return Err(Rejection::Unsupported(None, what));
                }
                let terms = &mut self.goals.terms;
                if compared.insert((&path.blocks, path.guard)) {
                    obligations.compare(terms, path.guard, &run.start.loaded, input, output);
                }
                let next = path
                    .next
                    .as_ref()
                    .map(|edge| (edge, &certificate.cuts[edge.to.index()]));
                let (taken, given) =
                    self.leave(&run, path, next.map(|next| next.1), &mut obligations);
                covered = self.goals.terms.or(covered, taken);
                if let Some((edge, target)) = next {
                    let bound = &mut bound[edge.to.index()];
                    if bound.is_none() && edge.to <= cut {
                        return Err(Rejection::Malformed("a loop is entered only in its middle"));
                    }
                    self.enter(&run, given, edge, target, bound, &mut obligations)?;
                }
            }
            obligations.fact(
                point.description.facts,
                covered,
                None,
                "the paths cover every run",
            );
        }
        obligations.discharge(&mut self.goals)
    }

    /// Takes the paths' last exits. Gives when the input follows its path, and what then holds if it owes anything.
    fn leave(
        &mut self,
        run: &Run,
        path: &PathPair,
        target: Option<&CutPoint>,
        obligations: &mut observe::Obligations,
    ) -> (Term, Term) {
        let (terms, pair) = (&mut self.goals.terms, self.context.pair);
        let exits = Side::BOTH.map(|side| {
            let last = path.blocks[side].last()?;
            Some(&pair.program(side).blocks[last.index()].exit)
        });
        let [ours, theirs] = Side::BOTH.map(|side| {
            let (origin, nonzero) = run.traces[side].condition?;
            let towards = |to: Label| observe::decision(terms, exits[side]?, nonzero, to);
            let any = Value {
                bits: Term::TRUE,
                ..nonzero
            };
            Some((
                origin,
                target
                    .map(|target| target.at[side])
                    .and_then(towards)
                    .unwrap_or(any),
            ))
        });
        let input = &run.traces[Side::Input];
        let (mut taken, mut given) = (
            terms.and(input.taken, path.guard),
            terms.and(input.assumed, path.guard),
        );
        if let Some((_, decision)) = ours {
            obligations.compares_values |= !decision.is_undefined() && given != Term::FALSE;
            taken = terms.and(taken, decision.bits);
            given = terms.and(given, decision.defined);
        }
        let before = given;
        given = terms.and(
            given,
            ours.map_or(Term::TRUE, |(_, decision)| decision.bits),
        );
        if target.is_none() && !exits.iter().all(|exit| matches!(exit, Some(Exit::End))) {
            obligations.fact(given, Term::FALSE, None, "both end together");
        } else if let Some((origin, decision)) = theirs {
            obligations.branch(
                before,
                given,
                ours.map(|ours| ours.1.bits),
                origin,
                decision,
            );
        }
        (taken, given)
    }

    /// Requires that `target`, under the edge's witness, describes the run's end.
    fn enter(
        &mut self,
        run: &Run,
        given: Term,
        edge: &Edge,
        target: &CutPoint,
        bound: &mut Option<Vec<(Side, Loc)>>,
        obligations: &mut observe::Obligations,
    ) -> Result<(), Rejection> {
        let (terms, states) = (&mut self.goals.terms, &target.description.states);
        let is_old = |term| terms.predates(term, edge.to);
        let keeps_memory =
            (target.description.memory.iter().enumerate()).all(|(space, &version)| {
                version == Term::NONE || is_old(version) && run.memory(space) == Some(version)
            });
        let mut unknown: FxHashSet<&Loaded> = target.description.loaded.iter().collect();
        if !unknown.is_empty() {
            (run.loaded()
                .filter(|load| load.terms().into_iter().all(is_old)))
            .for_each(|load| _ = unknown.remove(&load));
        }
        if !keeps_memory || !unknown.is_empty() {
            return Err(Rejection::Malformed("memory is not as a cut point says"));
        }
        let mut locs = Vec::new();
        for side in Side::BOTH {
            states[side].differences(&run.ends[side], |loc| locs.push((side, loc)));
        }
        // The first edge comes from an earlier cut point, so a term that it leaves as it is predates this one.
        if bound.is_none() {
            let mut own = Vec::new();
            for &(side, loc) in &locs {
                let parts = states[side]
                    .written(loc)
                    .map_or([Term::TRUE; 2], |value| [value.bits, value.defined]);
                if !parts.iter().all(|&term| terms.is_in_scope(term, edge.to)) {
                    return Err(Rejection::Malformed(
                        "a state mentions a variable that is bound later",
                    ));
                } else if !parts.iter().all(|&term| terms.predates(term, edge.to)) {
                    own.push((side, loc));
                }
            }
            *bound = Some(own);
        }
        locs.extend(bound.iter().flatten());
        locs.sort_unstable();
        locs.dedup();

        let mut values: FxHashMap<Term, Term> = edge.witness.iter().copied().collect();
        let facts = terms.substitute(target.description.facts, edge.to, &mut values);
        obligations.fact(given, facts, None, "the facts of a cut point hold");
        for (side, loc) in locs {
            if states[side].is_omitted(loc) {
                continue;
            }
            let described = self.context.value(terms, &states[side], loc);
            let actual = self.context.value(terms, &run.ends[side], loc);
            if terms.width(described.bits) != 32
                || !matches!(terms.width(described.defined), 1 | 32)
                || (!self.context.is_vector(side, loc) && !terms.is_uniform(described))
            {
                return Err(Rejection::Malformed("a value does not fit its location"));
            }
            let lanes =
                terms.written_lanes(described.bits) | terms.written_lanes(described.defined);
            let described = Value {
                bits: terms.substitute(described.bits, edge.to, &mut values),
                defined: terms.substitute(described.defined, edge.to, &mut values),
            };
            let values = if side == Side::Input {
                [actual, described]
            } else {
                [described, actual]
            };
            obligations.location(terms, given, values, lanes, Subject::Location(side, loc));
        }
        Ok(())
    }
}
