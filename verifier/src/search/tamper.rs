//! Tests the kernel with certificates that search would never propose.
//!
//! For a wrong pair, search writes an honest certificate whose obligations fail. Each change here is one that could
//! make them hold: a relation claimed where there is none, a false fact, a path or a witness left out. Whatever the
//! changes, the kernel must reject the pair.

use laneproof_mir::Function;

use super::attempt::{Effort, Prover};
use super::product::Product;
use super::walk::walk;
use crate::Options;
use crate::kernel::{Certificate, CutId, Half, Kernel, State, Term, Value, Var};
use crate::program::{Loc, Pair, Side};
use crate::semantics::{Domain, Symbol};

const CHANGES: u64 = 15;

struct Tamperer<'a, 'k> {
    kernel: &'a mut Kernel<'k>,
    pair: &'a Pair,
    random: Symbol,
}

/// Whether the kernel accepts any of `count` damaged certificates for the pair. `seed` selects the damage.
#[doc(hidden)]
pub fn kernel_accepts_tampered(
    before: &Function,
    after: &Function,
    options: &Options,
    seed: u64,
    count: u32,
) -> Option<bool> {
    let compared = crate::compared::Compared::new(before, after, &options.contract);
    let [before, after] = compared.functions();
    let pair = crate::stage::build(before, after, options).ok()?;
    let product = Product::of(&pair).or_else(|| Product::others(&pair, false).pop())?;
    let prover = Prover {
        pair: &pair,
        product: &product,
        options,
        deadline: super::deadline(options),
        is_refuted: &|| false,
    };
    let effort = [Effort::Quick, Effort::Copies][seed as usize % 2];
    prover.attempt(effort, |kernel, setting| {
        let honest = walk(kernel, setting, None).ok()?.certificate;
        let mut tamperer = Tamperer {
            kernel,
            pair: &pair,
            random: Symbol(seed),
        };
        Some((0..count).any(|_| {
            let mut certificate = honest.clone();
            for _ in 0..=tamperer.below(3) {
                // Half the changes are made at every cut point, since a false relation must hold all along.
                let (change, cuts) = (tamperer.below(CHANGES as usize), certificate.cuts.len());
                let first = tamperer.below(cuts);
                let range = if tamperer.below(2) == 0 {
                    first..first + 1
                } else {
                    first.min(1)..cuts
                };
                range.for_each(|cut| {
                    _ = tamperer.change(&mut certificate, CutId(cut as u32), change)
                });
            }
            tamperer.kernel.check(&certificate).is_ok()
        }))
    })
}

impl Tamperer<'_, '_> {
    fn below(&mut self, count: usize) -> usize {
        self.random = self.random.with(0);
        (self.random.0 % count.max(1) as u64) as usize
    }

    fn change(&mut self, certificate: &mut Certificate, cut: CutId, change: usize) -> Option<()> {
        let other = self.below(certificate.cuts.len());
        let elsewhere = certificate.cuts[other].clone();
        let point = &mut certificate.cuts[cut.index()];
        let (side, path) = (Side::BOTH[self.below(2)], self.below(point.paths.len()));
        let states = &mut point.description.states;
        let mut written = Vec::new();
        states
            .iter()
            .for_each(|state| state.differences(&State::default(), |loc| written.push(loc)));
        let [loc, source] = [0, 1].map(|_| written.get(self.below(written.len())).copied());
        let coin = self.below(2) == 0;
        let terms = &mut self.kernel.goals.terms;
        let fits = |loc: &Loc, side| loc.index() < self.pair.program(side).locations.count();
        match change {
            0 => states[Side::Output] = states[Side::Input].clone(),
            1 => states[Side::Input] = states[Side::Output].clone(),
            2 => written
                .iter()
                .for_each(|&loc| states[Side::Input].set(loc, Value::UNDEFINED)),
            3 => written
                .iter()
                .filter(|loc| fits(loc, side))
                .for_each(|&loc| states[side].omit(loc)),
            4 => {
                let value = states[Side::Input]
                    .written(source?)
                    .or(states[Side::Output].written(source?))?;
                states[side].set(loc?, value);
            }
            // A variable that a later event binds would make that event's result what the certificate likes.
            5 => {
                let var = terms.var(
                    Var::Result {
                        cut,
                        event: 0,
                        dword: 0,
                    },
                    32,
                    coin,
                );
                states[side].set(loc?, Value::defined(var));
            }
            6 => point.description.facts = Term::FALSE,
            7 => {
                let exec = terms.var(Var::EntryExec, terms.wave(), false);
                let active = terms.lane_bit(exec, Half::Both);
                point.description.facts = if coin { active } else { terms.for_all(active) };
            }
            8 => point.description = elsewhere.description,
            9 => point.paths.truncate(path),
            10 => point.paths.get_mut(path)?.guard = Term::FALSE,
            11 if coin => point.paths.get_mut(path)?.next = None,
            11 => point.paths.get_mut(path)?.next.as_mut()?.to = CutId(other as u32),
            12 if coin => point.paths.get_mut(path)?.blocks[side].clear(),
            12 => {
                let path = point.paths.get_mut(path)?;
                path.blocks = Default::default();
                path.next = Some(crate::kernel::Edge {
                    to: cut,
                    witness: Vec::new(),
                });
            }
            // Memory that was never changed would let a load pass every store.
            13 => {
                let (cut, effects) = (CutId(0), 0);
                let version = |space| {
                    terms.var(
                        Var::Memory {
                            cut,
                            space: space as u8,
                            effects,
                        },
                        64,
                        false,
                    )
                };
                point.description.memory = std::array::from_fn(version);
            }
            _ => {
                let witness = &mut point.paths.get_mut(path)?.next.as_mut()?.witness;
                let first = witness.first()?.1;
                if coin {
                    witness.clear();
                }
                witness
                    .iter_mut()
                    .filter(|(var, _)| terms.width(*var) == terms.width(first))
                    .for_each(|pair| pair.1 = first);
            }
        }
        Some(())
    }
}
