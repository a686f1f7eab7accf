//! Operands that are only partly defined.
//!
//! Compilers leave half of a pair undefined where the result does not depend on it. Were that to make
//! the result undefined, nothing computed from it would be checked. So a result is defined wherever each
//! operand has some defined bit, and the holes are filled.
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

/// By a span's bits, each definedness with which the output has filled it in this block.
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
    /// The arguments of an operation that needs them all, and whether its result is defined. The first
    /// `pieces` count as one operand.
    pub(super) fn strict_arguments(&mut self, args: &[Value], pieces: usize) -> (Arguments, Term) {
        let (joined, others) = args.split_at(pieces.min(args.len()));
        let (mut filled, mut defined) = (Arguments::new(), Term::TRUE);
        for operand in std::iter::once(joined).chain(others.chunks(1)) {
            if operand.iter().all(|piece| piece.defined == Term::TRUE) {
                filled.extend(operand.iter().map(|piece| piece.bits));
                continue;
            }
            let some_is_defined = self.fill_operand(operand, &mut filled);
            defined = self.terms().both(defined, some_is_defined);
        }
        (filled, defined)
    }

    /// Appends the bits of each piece, and tells where any of them is defined.
    fn fill_operand(&mut self, pieces: &[Value], filled: &mut Arguments) -> Term {
        let terms = self.terms();
        let outlines: SmallVec<[Outline; 2]> = pieces
            .iter()
            .map(|&piece| Outline::of(terms, piece))
            .collect();
        let mut some = Term::FALSE;
        for span in outlines.iter().flat_map(|outline| &outline.spans) {
            some = terms.either_is_defined(some, span.defined);
        }
        for (piece, outline) in pieces.iter().zip(outlines) {
            let mut bits = piece.bits;
            for &span in outline
                .spans
                .iter()
                .filter(|span| span.defined != Term::TRUE && span.defined != some)
            {
                bits = self.fill_span(bits, span);
            }
            if outline.fixed_holes != 0 && some != Term::FALSE {
                bits = fill_fixed(self.terms(), bits, outline.fixed_holes);
            }
            filled.push(bits);
        }
        some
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
    // Holes that are whole units keep the other units' terms in sight.
    let unit_is_whole = |low: Width| matches!(holes >> low & 0xffff, 0 | 0xffff);
    if width.is_multiple_of(16) && (0..width).step_by(16).all(unit_is_whole) {
        let rest: Arguments = (0..width)
            .step_by(16)
            .filter(|low| holes >> low & 1 == 0)
            .map(|low| terms.extract(bits, low, 16))
            .collect();
        let mut units: Arguments = (0..width)
            .step_by(16)
            .map(|low| match holes >> low & 1 {
                0 => terms.extract(bits, low, 16),
                _ => terms.opaque(junk.with(low.into()), &rest, 16),
            })
            .collect();
        while units.len() > 1 {
            units = units
                .chunks(2)
                .map(|pair| {
                    pair.get(1)
                        .map_or(pair[0], |&high| terms.concat(high, pair[0]))
                })
                .collect();
        }
        return units[0];
    }
    let rest = terms.with_const(BinaryOp::And, bits, !holes);
    let junk = terms.opaque(junk, &[rest], width);
    let junk = terms.with_const(BinaryOp::And, junk, holes);
    terms.or(rest, junk)
}
