//! The arithmetic of all lanes at once, which is several times quicker than lane by lane. No bit may be undefined.

use std::array;

use smallvec::SmallVec;

use super::value::{MAX_LANES, each_lane};
use crate::semantics::{BinaryOp, Domain, FloatOp, Symbol, UnaryOp, Width, ones, signed};

/// One value for each lane.
pub(super) type Column = [u64; MAX_LANES];

/// A column's position, and the width of its values.
pub(super) type Value = (usize, Width);

/// The values of one operation. What the lanes outside `lanes` hold means nothing.
#[derive(Default)]
pub(super) struct Columns {
    lanes: u64,
    all: Vec<Column>,
}

impl Columns {
    /// Forgets all values, and keeps their room.
    pub(super) fn begin(&mut self, lanes: u64) {
        self.lanes = lanes;
        self.all.clear();
    }

    pub(super) fn add(&mut self, width: Width, column: Column) -> Value {
        self.all.push(column);
        (self.all.len() - 1, width)
    }

    pub(super) fn get(&self, value: Value) -> &Column {
        &self.all[value.0]
    }

    #[inline(always)]
    fn zip(&mut self, width: Width, a: Value, b: Value, f: impl Fn(u64, u64) -> u64) -> Value {
        let (a, b, mask) = (self.get(a), self.get(b), ones(width));
        self.add(width, array::from_fn(|lane| f(a[lane], b[lane]) & mask))
    }

    /// For a function that is too dear to spend on inactive lanes.
    fn apply(&mut self, width: Width, args: &[Value], f: impl Fn(usize, &[u64]) -> u64) -> Value {
        let (mut column, mut values) = (
            [0; MAX_LANES],
            SmallVec::<[u64; 4]>::from_elem(0, args.len()),
        );
        for lane in each_lane(self.lanes) {
            for (value, &arg) in values.iter_mut().zip(args) {
                *value = self.get(arg)[lane];
            }
            column[lane] = f(lane, &values) & ones(width);
        }
        self.add(width, column)
    }
}

impl Domain for Columns {
    type Value = Value;

    fn width(&self, value: Value) -> Width {
        value.1
    }

    fn constant(&mut self, width: Width, bits: u64) -> Value {
        self.add(width, [bits & ones(width); MAX_LANES])
    }

    fn unary(&mut self, op: UnaryOp, a: Value) -> Value {
        self.zip(a.1, a, a, |bits, _| op.eval(a.1, bits))
    }

    fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let width = op.result_width(a.1);
        // A loop of its own for each, which the compiler can vectorize.
        macro_rules! for_each {
            ($($name:ident)*) => {
                match op {
                    $(BinaryOp::$name => self.zip(width, a, b, |x, y| BinaryOp::$name.eval(a.1, x, y)),)*
                }
            };
        }
        for_each!(Add Sub Mul And Or Xor Shl LShr AShr Eq ULt SLt)
    }

    fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        let [bits, a, b] = [condition, then, otherwise].map(|value| self.get(value));
        let chosen = |lane: usize| b[lane] ^ (a[lane] ^ b[lane]) & bits[lane].wrapping_neg();
        self.add(then.1, array::from_fn(chosen))
    }

    fn extract(&mut self, a: Value, low: Width, width: Width) -> Value {
        self.zip(width, a, a, |bits, _| bits >> low)
    }

    fn concat(&mut self, high: Value, low: Value) -> Value {
        self.zip(high.1 + low.1, high, low, |a, b| a << low.1 | b)
    }

    fn zero_extend(&mut self, a: Value, width: Width) -> Value {
        (a.0, width)
    }

    fn sign_extend(&mut self, a: Value, width: Width) -> Value {
        self.zip(width, a, a, |bits, _| signed(bits, a.1) as u64)
    }

    fn float(&mut self, op: FloatOp, mode: Value, args: &[Value]) -> Value {
        let modes = *self.get(mode);
        self.apply(op.result_width(), args, |lane, args| {
            op.eval(modes[lane] as u32, args)
        })
    }

    fn opaque(&mut self, symbol: Symbol, args: &[Value], width: Width) -> Value {
        self.apply(width, args, |_, args| {
            args.iter().fold(symbol, |symbol, &arg| symbol.with(arg)).0
        })
    }

    fn ordered(&mut self, a: Value, b: Value) -> [Value; 2] {
        [self.zip(a.1, a, b, u64::min), self.zip(b.1, a, b, u64::max)]
    }
}
