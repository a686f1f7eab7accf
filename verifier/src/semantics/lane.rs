//! One lane's arithmetic: source modifiers, the operation, output modifiers and the flag result.

use smallvec::{SmallVec, smallvec};

use super::domain::{BinaryOp, Domain, Symbol, UnaryOp, Width, ones};
use super::float::{self, FloatKind, FloatOp, FloatTest, Format, Omod};
use super::integer::IntOp;

/// The source modifier that flips the sign.
pub(super) const NEG: u8 = 1;
/// The source modifier that clears the sign, before [`NEG`].
pub(super) const ABS: u8 = 2;

/// A function from the arguments of a `Compute` step to its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LaneOp {
    pub(super) kind: Kind,
    /// One bit for each argument whose sign bit is cleared.
    pub(super) abs: u8,
    /// One bit for each argument whose sign bit is then flipped.
    pub(super) neg: u8,
    /// Multiplies a float result by 2, 4 or 0.5.
    pub(super) omod: Option<Omod>,
    /// Limits a float result to [0, 1], and saturates an integer one.
    pub(super) clamp: bool,
    pub(super) flag: Flag,
    /// The operation itself flushes no denormal, whatever MODE says.
    pub(super) keeps_denormals: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Int(IntOp),
    /// The last argument is MODE.
    Float(FloatOp),
    /// The last argument is MODE.
    FloatTest(FloatTest, Format),
    Opaque {
        symbol: Symbol,
        width: Width,
        commutes: bool,
    },
}

/// The second result, one bit wide: SCC or a lane's bit of a carry mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flag {
    None,
    NonZero,
    /// What the operation itself reports: a carry, an overflow, which argument it chose.
    Own,
}

impl From<Kind> for LaneOp {
    fn from(kind: Kind) -> Self {
        Self {
            kind,
            abs: 0,
            neg: 0,
            omod: None,
            clamp: false,
            flag: Flag::None,
            keeps_denormals: false,
        }
    }
}

impl From<IntOp> for LaneOp {
    fn from(op: IntOp) -> Self {
        Kind::Int(op).into()
    }
}

impl LaneOp {
    /// The first argument plus the second, or another operation on two values of one width.
    pub(crate) fn binary(op: BinaryOp) -> Self {
        IntOp::Primitive(op).into()
    }

    /// The sum of two values and an optional carry bit, then the carry out.
    pub(crate) fn add_with_carry() -> Self {
        Self::from(IntOp::Add(super::integer::Sign::Unsigned)).with_flag(Flag::Own)
    }

    /// The number of the lowest set bit.
    pub(crate) fn find_lowest() -> Self {
        IntOp::FindLowest.into()
    }

    pub(super) fn with_flag(self, flag: Flag) -> Self {
        Self { flag, ..self }
    }

    pub(super) fn modify_argument(&mut self, position: usize, modifiers: u8) {
        self.neg ^= u8::from(modifiers & NEG != 0) << position;
        self.abs |= u8::from(modifiers & ABS != 0) << position;
    }

    /// Whether two arguments get the same source modifiers.
    pub(crate) fn modifies_alike(&self, a: usize, b: usize) -> bool {
        [self.abs, self.neg]
            .iter()
            .all(|bits| bits >> a & 1 == bits >> b & 1)
    }

    /// Whether an opaque operation's first two arguments may be exchanged, to be changed.
    pub(super) fn commutes(&mut self) -> Option<&mut bool> {
        match &mut self.kind {
            Kind::Opaque { commutes, .. }
            | Kind::Float(FloatOp {
                kind: FloatKind::Opaque { commutes, .. },
                ..
            }) => Some(commutes),
            _ => None,
        }
    }

    /// Makes this the opaque operation `symbol`, with a result of `width` bits.
    pub(super) fn obscure(&mut self, symbol: Symbol, width: Width) {
        let commutes = self.commutes().is_some_and(|commutes| *commutes);
        let symbol = self.symbol().map_or(symbol, |own| symbol.with(own.0));
        self.kind = match self.result_format() {
            Some(format) => Kind::Float(FloatOp {
                kind: FloatKind::Opaque { symbol, commutes },
                format,
            }),
            None => Kind::Opaque {
                symbol: symbol.with(self.clamp.into()),
                width,
                commutes,
            },
        };
    }

    /// The name of an operation of which nothing else is known.
    pub(crate) fn symbol(&self) -> Option<Symbol> {
        match self.kind {
            Kind::Opaque { symbol, .. }
            | Kind::Float(FloatOp {
                kind: FloatKind::Opaque { symbol, .. },
                ..
            }) => Some(symbol),
            _ => None,
        }
    }

    pub(crate) fn is_opaque(&self) -> bool {
        self.symbol().is_some()
    }

    /// The format of the first result, if it is a float.
    pub(crate) fn result_format(&self) -> Option<Format> {
        match self.kind {
            Kind::Float(op) => op.result_format(),
            _ => None,
        }
    }

    pub(crate) fn eval<D: Domain>(&self, d: &mut D, args: &[D::Value]) -> SmallVec<[D::Value; 2]> {
        if self.abs | self.neg == 0 {
            return self.eval_modified(d, args);
        }
        let args: SmallVec<[D::Value; 4]> = args
            .iter()
            .enumerate()
            .map(|(index, &arg)| self.modify(d, index, arg))
            .collect();
        self.eval_modified(d, &args)
    }

    fn modify<D: Domain>(&self, d: &mut D, index: usize, mut arg: D::Value) -> D::Value {
        let has = |bits: u8| index < 8 && bits >> index & 1 == 1;
        let width = d.width(arg);
        let magnitude = ones(width) >> 1;
        if has(self.abs) {
            let mask = d.constant(width, magnitude);
            arg = d.binary(BinaryOp::And, arg, mask);
        }
        if has(self.neg) {
            let sign = d.constant(width, !magnitude);
            arg = d.binary(BinaryOp::Xor, arg, sign);
        }
        arg
    }

    fn eval_modified<D: Domain>(&self, d: &mut D, args: &[D::Value]) -> SmallVec<[D::Value; 2]> {
        let wants_flag = self.flag == Flag::Own;
        let (value, own) = match self.kind {
            Kind::Int(op) => op.eval(d, args, self.clamp, wants_flag),
            Kind::Float(op) => {
                let (&mode, args) = args.split_last().expect("MODE is the last argument");
                let value = match *args {
                    _ if !self.keeps_denormals => d.float(op, mode, args),
                    // Only a NaN would change, and the clamp treats all NaNs alike.
                    [a, b] if a == b && self.clamp && self.omod.is_none() => a,
                    _ => {
                        let denormals = d.constant(32, float::MODE_DENORMALS);
                        let mode = d.binary(BinaryOp::Or, mode, denormals);
                        d.float(op, mode, args)
                    }
                };
                let flag = self
                    .symbol()
                    .filter(|_| wants_flag)
                    .map(|symbol| d.opaque(symbol.with(1), args, 1));
                (
                    float::modify_output(d, op, mode, value, self.omod, self.clamp),
                    flag,
                )
            }
            Kind::FloatTest(test, format) => {
                (test.eval(d, format, args[2], args[0], args[1]), None)
            }
            Kind::Opaque {
                symbol,
                width,
                commutes,
            } => {
                let mut args: SmallVec<[D::Value; 4]> = args.into();
                if commutes {
                    [args[0], args[1]] = d.ordered(args[0], args[1]);
                }
                (
                    d.opaque(symbol, &args, width),
                    wants_flag.then(|| d.opaque(symbol.with(1), &args, 1)),
                )
            }
        };
        match self.flag {
            Flag::None => smallvec![value],
            Flag::Own => smallvec![
                value,
                own.expect("the table asks only for a flag that the operation has")
            ],
            Flag::NonZero => {
                let zero = d.constant(d.width(value), 0);
                let is_zero = d.binary(BinaryOp::Eq, value, zero);
                smallvec![value, d.unary(UnaryOp::Not, is_zero)]
            }
        }
    }
}
