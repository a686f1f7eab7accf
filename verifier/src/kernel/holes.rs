//! Partly defined operands of loads, and of operations without a model.
//!
//! Compilers leave part of an operand undefined where the result does not depend on it, and here nothing says which
//! part that may be. Were a hole to make the result undefined, nothing computed from it would be checked. So a
//! result is defined wherever each operand has some defined bit, and the holes are filled.
//!
//! A *fixed* hole is undefined in every state. Both programs fill it with one unknown function of the rest.
//! Any other hole depends on the lane or the state. The output must be right whatever is in it, and
//! gets unknown bits. The input may have anything there, so it takes what the output has, if it can.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Side;
use super::execute::Machine;
use super::term::{Node, Term, Terms};
use super::value::Value;
use crate::semantics::{BinaryOp, Domain, Symbol, Width, ones};

pub(super) type Arguments = SmallVec<[Term; 4]>;

/// By a span's bits, each definedness with which the output has filled it on this path.
pub(super) type Fillings = FxHashMap<Term, SmallVec<[Term; 1]>>;

/// Neighbouring bits of an operand that have one term for their definedness.
#[derive(Clone, Copy)]
struct Span {
    low: Width,
    width: Width,
    /// Fixed holes aside.
    defined: Term,
}

/// Where an operand is defined.
#[derive(Default)]
struct Outline {
    fixed_holes: u64,
    /// Those that are not wholly fixed holes.
    spans: SmallVec<[Span; 2]>,
}

impl Outline {
    fn of(terms: &Terms, value: Value) -> Self {
        let mut outline = Self::default();
        outline.add(terms, value.defined, 0, terms.width(value.bits));
        outline
    }

    fn add(&mut self, terms: &Terms, defined: Term, low: Width, width: Width) {
        let defined = match (terms.narrow(defined), terms.node(defined)) {
            (Term::FALSE, _) => return self.fixed_holes |= ones(width) << low,
            (_, Node::Const(mask)) if terms.width(defined) > 1 => {
                self.fixed_holes |= (!mask & ones(width)) << low;
                Term::TRUE
            }
            (_, Node::Concat(upper, lower)) => {
                let seam = terms.width(lower);
                self.add(terms, lower, low, seam);
                return self.add(terms, upper, low + seam, width - seam);
            }
            (defined, _) => defined,
        };
        self.spans.push(Span {
            low,
            width,
            defined,
        });
    }
}

impl Machine<'_, '_> {
    /// The arguments of an unknown function, and whether its result is defined.
    pub(super) fn opaque_arguments(&mut self, args: &[Value]) -> (Arguments, Term) {
        let (mut filled, mut defined) = (Arguments::new(), Term::TRUE);
        for &arg in args {
            let (bits, some) = if arg.defined == Term::TRUE {
                (arg.bits, Term::TRUE)
            } else {
                self.fill(arg)
            };
            filled.push(bits);
            defined = self.terms().both(defined, some);
        }
        (filled, defined)
    }

    /// The operand's bits with its holes filled, and where any of them is defined.
    fn fill(&mut self, operand: Value) -> (Term, Term) {
        let terms = self.terms();
        let (outline, mut bits) = (Outline::of(terms, operand), operand.bits);
        let spans = outline.spans.iter();
        let some = spans.clone().fold(Term::FALSE, |some, span| {
            terms.either_is_defined(some, span.defined)
        });
        for &span in spans.filter(|span| span.defined != Term::TRUE && span.defined != some) {
            bits = self.fill_span(bits, span);
        }
        if outline.fixed_holes != 0 && some != Term::FALSE {
            bits = fill_fixed(self.terms(), bits, outline.fixed_holes);
        }
        (bits, some)
    }

    fn fill_span(
        &mut self,
        whole: Term,
        Span {
            low,
            width,
            defined,
        }: Span,
    ) -> Term {
        let bits = self.terms().extract(whole, low, width);
        let filled = match self.side {
            Side::Output => {
                let known = self.fillings.entry(bits).or_default();
                if !known.contains(&defined) {
                    known.push(defined);
                }
                self.terms().with_junk(Value { bits, defined })
            }
            Side::Input => self.follow_output(Value { bits, defined }),
        };
        let terms = self.terms();
        let (mut result, above) = (filled, low + width);
        if low > 0 {
            let lower = terms.extract(whole, 0, low);
            result = terms.concat(result, lower);
        }
        if above < terms.width(whole) {
            let upper = terms.extract(whole, above, terms.width(whole) - above);
            result = terms.concat(upper, result);
        }
        result
    }

    /// Bits that agree with the input's span wherever it is defined.
    fn follow_output(&mut self, span: Value) -> Term {
        let mut known = self.fillings.get(&span.bits).cloned().unwrap_or_default();
        known.sort_by_key(|&defined| defined != span.defined);
        let mut theirs = known.into_iter().map(|defined| Value { defined, ..span });
        match theirs.find(|&theirs| self.goals.refines(Term::TRUE, span, theirs, false)) {
            Some(theirs) => self.terms().with_junk(theirs),
            None => span.bits,
        }
    }
}

impl Terms {
    /// Whether `some` is set, or any bit of `defined`.
    fn either_is_defined(&mut self, some: Term, defined: Term) -> Term {
        let any = match self.width(defined) {
            1 => defined,
            _ => {
                let none = self.with_const(BinaryOp::Eq, defined, 0);
                self.not(none)
            }
        };
        match (some, any) {
            (Term::FALSE, other) => other,
            (Term::TRUE, _) | (_, Term::TRUE) => Term::TRUE,
            _ if some == any => some,
            _ => {
                let either = self.or(some, any);
                self.canonical(either)
            }
        }
    }

    /// The value's bits, with unknown ones where it is undefined.
    fn with_junk(&mut self, Value { bits, defined }: Value) -> Term {
        let junk = self.opaque(Symbol::named("bits of a hole"), &[bits], self.width(bits));
        if self.width(defined) == 1 {
            return self.select(defined, bits, junk);
        }
        let holes = self.not(defined);
        let (kept, junk) = (self.and(bits, defined), self.and(junk, holes));
        self.or(kept, junk)
    }
}

fn fill_fixed(terms: &mut Terms, bits: Term, holes: u64) -> Term {
    let width = terms.width(bits);
    let junk = Symbol::named("undefined bits");
    let rest = terms.with_const(BinaryOp::And, bits, !holes);
    let junk = terms.opaque(junk, &[rest], width);
    let junk = terms.with_const(BinaryOp::And, junk, holes);
    terms.or(rest, junk)
}
