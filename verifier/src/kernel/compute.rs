//! Arithmetic on terms, and how undefined bits pass through it.

use super::Side;
use super::execute::{Dwords, Machine};
use super::holes::Arguments;
use super::term::{Term, Terms};
use super::value::Value;
use crate::program::{Compute, Dest, Taint};
use crate::semantics::{Domain, LaneOp, Width};

impl Terms {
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
        if compute.op.is_opaque() {
            let (bits, defined) = self.opaque_arguments(args);
            return (bits, defined, defined);
        }
        let terms = self.terms();
        if compute.taint == Taint::Select {
            let defined = terms.selected_bits(&compute.op, args);
            return (plain(), defined, terms.wholly(defined));
        }
        let defined = terms.results_defined(&compute.op, args);
        (plain(), defined[0], defined[defined.len() - 1])
    }
}
