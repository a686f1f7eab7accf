//! Which bits of a result are defined, given those of the arguments.
//!
//! An operation is evaluated on values that carry a mask of their defined bits, by one rule for each primitive. So a
//! bit that an instruction passes through keeps its definedness, and so does one that its defined arguments settle.
//!
//! Mostly a value is wholly defined under some condition, and else not at all. Splitting on those conditions first
//! keeps the masks constant, and the result's definedness is then again a condition that logic can decide.

use smallvec::SmallVec;

use super::execute::Dwords;
use super::term::Node;
use super::{Half, Term, Terms, Value};
use crate::semantics::BinaryOp::{
    self, AShr, Add, And, Eq, LShr, Mul, Or, SLt, Shl, Sub, ULt, Xor,
};
use crate::semantics::{Domain, FloatKind, FloatOp, LaneOp, Symbol, UnaryOp, Width, ones};

/// The most conditions on which one operation is split.
const SPLITS: u32 = 3;

impl Terms {
    /// The definedness of each result of an operation that has a model.
    pub(super) fn results_defined(&mut self, op: &LaneOp, args: &[Value]) -> SmallVec<[Term; 2]> {
        self.by_cases(op, args, SPLITS)
            .iter()
            .map(|result| result.defined)
            .collect()
    }

    fn by_cases(&mut self, op: &LaneOp, args: &[Value], splits: u32) -> SmallVec<[Value; 2]> {
        let condition = args.iter().find_map(|arg| self.condition_of(arg.defined));
        let Some(condition) = condition.filter(|_| splits > 0) else {
            return op.eval(&mut Masked(self), args);
        };
        let [set, clear] = [Term::TRUE, Term::FALSE].map(|case| {
            let assume = |&arg: &Value| Value {
                defined: self.assuming(arg.defined, condition, case),
                ..arg
            };
            let args: Dwords = args.iter().map(assume).collect();
            self.by_cases(op, &args, splits - 1)
        });
        let choose = |(set, clear): (&Value, Value)| Value {
            defined: self.choose_defined(
                condition,
                set.defined,
                clear.defined,
                self.width(set.bits),
            ),
            ..clear
        };
        set.iter().zip(clear).map(choose).collect()
    }

    /// A bit on which the definedness depends as a whole, or for some of its pieces.
    fn condition_of(&self, defined: Term) -> Option<Term> {
        match self.node(defined) {
            Node::Const(_) => None,
            _ if self.width(defined) == 1 => Some(defined),
            Node::SignExtend(bit) | Node::Merge(bit, ..) if self.width(bit) == 1 => Some(bit),
            Node::Concat(high, low) => self.condition_of(low).or(self.condition_of(high)),
            _ => None,
        }
    }

    fn assuming(&mut self, defined: Term, condition: Term, case: Term) -> Term {
        let assumed = match self.node(defined) {
            _ if defined == condition => case,
            Node::SignExtend(bit) if bit == condition => case,
            Node::Merge(bit, set, clear) if bit == condition => {
                [clear, set][usize::from(case == Term::TRUE)]
            }
            Node::Concat(high, low) => {
                let [high, low] = [high, low].map(|piece| {
                    let assumed = self.assuming(piece, condition, case);
                    self.widen(assumed, self.width(piece))
                });
                self.concat(high, low)
            }
            _ => defined,
        };
        self.narrow(assumed)
    }
}

struct Masked<'a>(&'a mut Terms);

impl Masked<'_> {
    fn mask(&mut self, value: Value) -> Term {
        self.0.widen(value.defined, self.0.width(value.bits))
    }

    /// Defined if all of `args` are wholly defined.
    fn strict(&mut self, bits: Term, args: &[Value]) -> Value {
        let defined = args.iter().fold(Term::TRUE, |all, arg| {
            let wholly = self.0.wholly(arg.defined);
            self.0.both(all, wholly)
        });
        Value { bits, defined }
    }

    /// The bits of an AND or OR that one defined argument settles, or both do.
    fn settled(&mut self, op: BinaryOp, a: Value, b: Value) -> Term {
        let [a, b] = self.ordered(a, b);
        let (width, masks) = (self.0.width(a.bits), [self.mask(a), self.mask(b)]);
        let terms = &mut *self.0;
        let mut settled = terms.and(masks[0], masks[1]);
        for (value, mask) in [a, b].into_iter().zip(masks) {
            let decides = if op == Or {
                value.bits
            } else {
                terms.not(value.bits)
            };
            let decides = terms.with_const(
                Or,
                decides,
                if op == Or {
                    0
                } else {
                    terms.known_zeros(value.bits)
                },
            );
            let by_one = terms.and(mask, decides);
            settled = terms.or(settled, by_one);
        }
        match width {
            1 => terms.canonical(settled),
            _ if width == terms.wave() && !terms.is_varying(settled) => {
                let bit = terms.lane_bit(settled, Half::Both);
                Some(terms.canonical(bit))
                    .filter(|&bit| terms.as_const(bit).is_some())
                    .unwrap_or(settled)
            }
            _ => settled,
        }
    }

    /// The bits of a sum that no undefined carry reaches. None arises below the first bit that both may have set.
    fn below_carry(&mut self, op: BinaryOp, a: Value, b: Value) -> Term {
        let (width, masks) = (self.0.width(a.bits), [self.mask(a), self.mask(b)]);
        let terms = &mut *self.0;
        let zeros =
            |value: Value, mask| terms.known_zeros(value.bits) & terms.as_const(mask).unwrap_or(0);
        let quiet = match op {
            Add => zeros(a, masks[0]) | zeros(b, masks[1]),
            Sub => zeros(b, masks[1]),
            _ => 0,
        };
        let both = terms.and(masks[0], masks[1]);
        let carrying = terms.with_const(Or, both, quiet & !quiet.wrapping_add(1));
        let next = terms.with_const(Add, carrying, 1);
        let above = terms.not(next);
        let below = terms.and(carrying, above);
        let below = terms.and(below, both);
        // A factor's low zeros are the product's.
        let factor =
            (zeros_of(terms, a, masks[0]) + zeros_of(terms, b, masks[1])).min(width.into());
        let low = if op == Mul && factor > 0 {
            ones(factor as Width)
        } else {
            0
        };
        terms.with_const(Or, below, low)
    }
}

/// The number of low bits that are defined and zero.
fn zeros_of(terms: &Terms, value: Value, mask: Term) -> u32 {
    (terms.known_zeros(value.bits) & terms.as_const(mask).unwrap_or(0)).trailing_ones()
}

impl Domain for Masked<'_> {
    type Value = Value;

    fn width(&self, value: Value) -> Width {
        self.0.width(value.bits)
    }

    fn constant(&mut self, width: Width, bits: u64) -> Value {
        Value::defined(self.0.constant(width, bits))
    }

    fn unary(&mut self, op: UnaryOp, a: Value) -> Value {
        let bits = self.0.unary(op, a.bits);
        match op {
            UnaryOp::Not => Value { bits, ..a },
            UnaryOp::Reverse => Value {
                bits,
                defined: self.0.unary(op, a.defined),
            },
            UnaryOp::CountOnes | UnaryOp::LeadingZeros => self.strict(bits, &[a]),
        }
    }

    fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let (bits, width) = (self.0.binary(op, a.bits, b.bits), self.width(a));
        let defined = match op {
            _ if a.defined == Term::TRUE && b.defined == Term::TRUE => Term::TRUE,
            And | Or => self.settled(op, a, b),
            Xor => self.0.meet(a.defined, b.defined, width),
            Add | Sub | Mul => self.below_carry(op, a, b),
            Shl | LShr | AShr if a == self.constant(width, 0) => Term::TRUE,
            Shl | LShr | AShr => {
                let mask = self.mask(a);
                let terms = &mut *self.0;
                let holes = terms.not(mask);
                let moved = terms.binary(op, holes, b.bits);
                let (moved, amount) = (terms.not(moved), terms.wholly(b.defined));
                terms.meet(terms.narrow(moved), amount, width)
            }
            Eq | ULt | SLt => return self.strict(bits, &[a, b]),
        };
        Value {
            bits,
            defined: self.0.narrow(defined),
        }
    }

    fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        let (width, terms) = (self.width(a), &mut *self.0);
        let mut defined = terms.choose_defined(condition.bits, a.defined, b.defined, width);
        if condition.defined != Term::TRUE {
            let (both, differing) = (
                terms.meet(a.defined, b.defined, width),
                terms.xor(a.bits, b.bits),
            );
            let agreeing = terms.not(differing);
            let agreeing = terms.meet(both, terms.narrow(agreeing), width);
            defined = terms.choose_defined(condition.defined, defined, agreeing, width);
        }
        Value {
            bits: terms.select(condition.bits, a.bits, b.bits),
            defined,
        }
    }

    fn extract(&mut self, a: Value, low: Width, width: Width) -> Value {
        self.0.slice(a, low, width)
    }

    fn concat(&mut self, high: Value, low: Value) -> Value {
        self.0.splice(high, low)
    }

    fn sign_extend(&mut self, a: Value, width: Width) -> Value {
        let mask = self.0.sign_extend(a.defined, width);
        Value {
            bits: self.0.sign_extend(a.bits, width),
            defined: self.0.narrow(mask),
        }
    }

    fn float(&mut self, op: FloatOp, mode: Value, args: &[Value]) -> Value {
        let bits: SmallVec<[Term; 4]> = args.iter().map(|arg| arg.bits).collect();
        let mut read: Dwords = args.iter().copied().chain([mode]).collect();
        if let FloatKind::FromByte(byte) = op.kind {
            read[0] = self.0.slice(args[0], 8 * byte, 8);
        }
        let bits = self.0.float(op, mode.bits, &bits);
        self.strict(bits, &read)
    }

    fn opaque(&mut self, symbol: Symbol, args: &[Value], width: Width) -> Value {
        let bits: SmallVec<[Term; 4]> = args.iter().map(|arg| arg.bits).collect();
        let bits = self.0.opaque(symbol, &bits, width);
        self.strict(bits, args)
    }

    fn ordered(&mut self, a: Value, b: Value) -> [Value; 2] {
        if self.0.ordered(a.bits, b.bits)[0] == a.bits {
            [a, b]
        } else {
            [b, a]
        }
    }
}
