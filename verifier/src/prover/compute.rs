//! Arithmetic on terms, and how undefined bits pass through it.

use super::Side;
use super::execute::{Dwords, Machine};
use super::holes::Arguments;
use super::term::{Half, Term, Terms};
use super::value::Value;
use crate::program::{Compute, Dest, Taint};
use crate::semantics::{Domain, LaneOp, Width};

impl Terms {
    /// The first result with argument `unknown` all zeros, and with it all ones.
    fn extremes(&mut self, op: &LaneOp, args: &[Value], unknown: usize) -> [Term; 2] {
        [0, u64::MAX].map(|extreme| {
            let mut bits: Arguments = args.iter().map(|arg| arg.bits).collect();
            bits[unknown] = self.constant(self.width(bits[unknown]), extreme);
            op.eval(self, &bits)[0]
        })
    }

    /// Whether a bitwise operation's whole result is settled, if no argument is partly defined.
    fn absorbed(&mut self, op: &LaneOp, args: &[Value]) -> Term {
        let [a, b] = *args else {
            return args[0].defined;
        };
        let mut settled = self.both(a.defined, b.defined);
        if a.defined == b.defined {
            return settled;
        }
        for unknown in (0..2).filter(|&index| args[index].defined != Term::TRUE) {
            let [low, high] = self.extremes(op, args, unknown);
            let indifferent = self.eq(low, high);
            let by_other = self.and(args[1 - unknown].defined, indifferent);
            settled = self.or(settled, by_other);
        }
        self.canonical(settled)
    }

    /// Which result bits of a bitwise operation its defined argument bits settle.
    fn settled_bits(&mut self, op: &LaneOp, args: &[Value]) -> Term {
        let [a, b, ..] = *args else {
            return args[0].defined;
        };
        if a.defined == b.defined && self.width(a.defined) == 1 {
            return a.defined;
        }
        let width = self.width(a.bits);
        let masks = [self.widen(a.defined, width), self.widen(b.defined, width)];
        let mut settled = self.and(masks[0], masks[1]);
        for unknown in (0..2).filter(|&index| args[index].defined != Term::TRUE) {
            let [low, high] = self.extremes(op, args, unknown);
            let sensitive = self.xor(low, high);
            let indifferent = self.not(sensitive);
            let by_other = self.and(masks[1 - unknown], indifferent);
            settled = self.or(settled, by_other);
        }
        if width == self.wave() && !self.is_varying(settled) {
            let bit = self.lane_bit(settled, Half::Both);
            if let known @ (Term::TRUE | Term::FALSE) = self.canonical(bit) {
                return known;
            }
        }
        self.narrow(settled)
    }

    /// Which bits of a select's result are defined.
    fn selected_bits(&mut self, op: &LaneOp, args: &[Value]) -> Term {
        let (condition, width) = (args[0], self.width(args[1].bits));
        if args[1] == args[2] && op.modifies_alike(1, 2) {
            return args[1].defined;
        }
        let chosen = self.choose_defined(condition.bits, args[1].defined, args[2].defined, width);
        self.meet(chosen, condition.defined, width)
    }
}

impl Machine<'_, '_> {
    pub(super) fn compute(&mut self, compute: &Compute) {
        let lanes = self.lanes(compute.lanes);
        let args: Dwords = compute
            .args
            .iter()
            .map(|&arg| self.read(arg, lanes))
            .collect();
        let (bits, first, others) = self.arguments(compute, &args);
        let mut results = compute.op.eval(self.terms(), &bits);
        // Of the two zeros that `nsz` allows, take the one that the output's omod gives.
        if let (Side::Input, Some(_), Some(&mode)) = (self.side, compute.free_zero, bits.last()) {
            results[0] = self
                .terms()
                .existing_omod(results[0], mode)
                .unwrap_or(results[0]);
        }
        for (index, (&bits, &dest)) in results.iter().zip(&compute.results).enumerate() {
            let value = Value {
                bits,
                defined: if index == 0 { first } else { others },
            };
            let terms = self.terms();
            let (place, value) = match dest {
                Dest::Reg(place) => match 16 * place.units() as Width - terms.width(bits) {
                    0 => (place, value),
                    extra => {
                        let zeros = Value::defined(terms.constant(extra, 0));
                        (place, terms.splice(zeros, value))
                    }
                },
                Dest::Mask(place) => {
                    let (set, defined) = (
                        terms.and(lanes, bits),
                        terms.select(lanes, value.defined, Term::TRUE),
                    );
                    let defined = terms.canonical(defined);
                    let defined = terms.ballot(defined);
                    (
                        place,
                        Value {
                            bits: terms.ballot(set),
                            defined: terms.narrow(defined),
                        },
                    )
                }
            };
            let dwords = self.split(value);
            self.write(place, &dwords, lanes);
        }
    }

    /// The terms to compute with, and the definedness of the first result and of the others.
    fn arguments(&mut self, compute: &Compute, args: &[Value]) -> (Arguments, Term, Term) {
        let plain = || args.iter().map(|arg| arg.bits).collect();
        if args.iter().all(|arg| arg.defined == Term::TRUE) {
            return (plain(), Term::TRUE, Term::TRUE);
        }
        let terms = self.terms();
        let first = match compute.taint {
            Taint::Strict | Taint::Pieces(_) => {
                let pieces = if let Taint::Pieces(count) = compute.taint {
                    count.into()
                } else {
                    0
                };
                let (bits, defined) = self.strict_arguments(args, pieces);
                return (bits, defined, defined);
            }
            Taint::Absorbing if args.iter().all(|arg| terms.width(arg.defined) == 1) => {
                terms.absorbed(&compute.op, args)
            }
            Taint::Bitwise | Taint::Absorbing => terms.settled_bits(&compute.op, args),
            Taint::Select => terms.selected_bits(&compute.op, args),
        };
        (plain(), first, terms.wholly(first))
    }
}
