//! All that the prover knows about floats.
//!
//! Float operations are uninterpreted, so these facts are axioms rather than shortcuts and hold
//! under `--solver-only` too. The tests check them against the soft-float implementation.

use smallvec::SmallVec;

use super::{Func, MAX_ARGS, Node, Term, Terms};
use crate::semantics::{Domain, FloatKind, FloatOp, Format};

impl Terms {
    pub(super) fn build_float(&mut self, op: FloatOp, mode: Term, args: &[Term]) -> Term {
        if let [a, b] = *args
            && a == b
        {
            if op.kind == FloatKind::Add {
                let two = self.constant(op.format.width(), op.format.power_of_two(1));
                return self.build_float(
                    FloatOp {
                        kind: FloatKind::Mul,
                        ..op
                    },
                    mode,
                    &[a, two],
                );
            }
            if op.kind == FloatKind::Max && self.is_canonical(a, op.format, mode) {
                return a;
            }
        }
        if op.kind == FloatKind::Clamp
            && self.producer(args[0], mode) == Some(op)
            && self.is_canonical(args[0], op.format, mode)
        {
            return args[0];
        }
        let mut args: SmallVec<[Term; MAX_ARGS]> = args.iter().copied().chain([mode]).collect();
        if op.commutes() && self.out_of_order(args[0], args[1]) {
            args.swap(0, 1);
        }
        while args.len() > MAX_ARGS {
            let digest = self.opaque(
                crate::semantics::Symbol::named("float arguments"),
                &args[2..4],
                64,
            );
            args.remove(3);
            args[2] = digest;
        }
        let node = self.apply_node(Func::Float(op), &args);
        self.build(node, op.result_width())
    }

    /// The operation of which the term is the result under `mode`.
    fn producer(&self, term: Term, mode: Term) -> Option<FloatOp> {
        let node @ Node::Apply(id, _) = self.node(term) else {
            return None;
        };
        let Func::Float(op) = self.func(id) else {
            return None;
        };
        (node.args().last() == Some(&mode)).then_some(op)
    }

    /// Whether the term is a result that an operation under `mode` reads back unchanged.
    fn is_canonical(&self, term: Term, format: Format, mode: Term) -> bool {
        let reads_back = |mode| format.flushes_outputs(mode) || !format.flushes_inputs(mode);
        self.producer(term, mode).and_then(FloatOp::result_format) == Some(format)
            && self
                .as_const(mode)
                .is_some_and(|mode| reads_back(mode as u32))
    }

    /// If `product` multiplies a canonical result, and an omod has built the same product with that result's
    /// zero made positive: this other product. The two differ at most in the sign of a zero.
    pub(crate) fn existing_omod(&mut self, product: Term, mode: Term) -> Option<Term> {
        let multiply = self.producer(product, mode)?;
        let (FloatKind::Mul, &[a, b, _]) = (multiply.kind, &self.node(product).args()[..]) else {
            return None;
        };
        let unsign = FloatOp {
            kind: FloatKind::PositiveZero,
            ..multiply
        };
        [[a, b], [b, a]].into_iter().find_map(|[value, factor]| {
            self.is_canonical(value, multiply.format, mode)
                .then_some(())?;
            let value = self.existing(unsign, &[value, mode])?;
            self.existing(multiply, &[value, factor, mode])
                .or_else(|| self.existing(multiply, &[factor, value, mode]))
        })
    }

    fn existing(&mut self, op: FloatOp, args: &[Term]) -> Option<Term> {
        let node = self.apply_node(Func::Float(op), args);
        self.find(node, op.result_width())
    }
}
