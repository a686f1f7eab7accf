//! One lane's arithmetic on plain bits.

use crate::semantics::{
    BinaryOp, Domain, FloatKind, FloatOp, Symbol, UnaryOp, Width, ones, signed,
};

/// Bits with their number.
pub(super) type Bits = (u64, Width);

/// Computes for the instruction of this stem.
pub(super) struct Plain<'a> {
    pub(super) stem: &'a str,
    /// Whether a result has been made up, since the operation has no model.
    pub(super) is_made_up: bool,
}

impl Plain<'_> {
    /// The float operations that the prover leaves opaque, and that are made of those that it has.
    fn composed(&self, op: FloatOp, mode: u32, args: &[u64]) -> Option<u64> {
        let two = |kind, a, b| FloatOp { kind, ..op }.eval(mode, &[a, b]);
        let (min, max) = match self.stem.contains("IMUM") {
            true => (FloatKind::Minimum, FloatKind::Maximum),
            false => (FloatKind::Min, FloatKind::Max),
        };
        Some(
            match (
                self.stem
                    .strip_prefix("V_")?
                    .trim_start_matches("PK_")
                    .split('_')
                    .next()?,
                args,
            ) {
                ("MIN3" | "MINIMUM3", &[a, b, c]) => two(min, two(min, a, b), c),
                ("MAX3" | "MAXIMUM3", &[a, b, c]) => two(max, two(max, a, b), c),
                ("MINMAX" | "MINIMUMMAXIMUM", &[a, b, c]) => two(max, two(min, a, b), c),
                ("MAXMIN" | "MAXIMUMMINIMUM", &[a, b, c]) => two(min, two(max, a, b), c),
                ("MED3", &[a, b, c]) => two(max, two(min, a, b), two(min, two(max, a, b), c)),
                ("PACK", &[half]) => two(max, half, half),
                _ => return None,
            },
        )
    }
}

impl Domain for Plain<'_> {
    type Value = Bits;

    fn width(&self, value: Bits) -> Width {
        value.1
    }

    fn constant(&mut self, width: Width, bits: u64) -> Bits {
        (bits & ones(width), width)
    }

    fn unary(&mut self, op: UnaryOp, (a, width): Bits) -> Bits {
        (op.eval(width, a), width)
    }

    fn binary(&mut self, op: BinaryOp, (a, width): Bits, (b, _): Bits) -> Bits {
        (op.eval(width, a, b), op.result_width(width))
    }

    fn select(&mut self, condition: Bits, then: Bits, otherwise: Bits) -> Bits {
        if condition.0 == 1 { then } else { otherwise }
    }

    fn extract(&mut self, a: Bits, low: Width, width: Width) -> Bits {
        self.constant(width, a.0 >> low)
    }

    fn concat(&mut self, high: Bits, low: Bits) -> Bits {
        (high.0 << low.1 | low.0, high.1 + low.1)
    }

    fn sign_extend(&mut self, a: Bits, width: Width) -> Bits {
        self.constant(width, signed(a.0, a.1) as u64)
    }

    fn float(&mut self, op: FloatOp, mode: Bits, args: &[Bits]) -> Bits {
        let (mode, args) = (
            mode.0 as u32,
            args.iter().map(|arg| arg.0).collect::<Vec<_>>(),
        );
        let result = match op.kind {
            FloatKind::Opaque { .. } => self.composed(op, mode, &args),
            _ => Some(op.eval(mode, &args)),
        };
        self.is_made_up |= result.is_none();
        self.constant(op.result_width(), result.unwrap_or(0))
    }

    fn opaque(&mut self, _: Symbol, args: &[Bits], width: Width) -> Bits {
        let result = match (self.stem, args) {
            ("S_MUL_U64_U32" | "S_MUL_I64_I32", [a, b]) => Some(a.0.wrapping_mul(b.0)),
            ("V_SAD_U32", [a, b, c]) => Some(a.0.abs_diff(b.0) + c.0),
            _ => None,
        };
        self.is_made_up |= result.is_none();
        self.constant(width, result.unwrap_or(0))
    }

    fn ordered(&mut self, a: Bits, b: Bits) -> [Bits; 2] {
        [a, b]
    }
}
