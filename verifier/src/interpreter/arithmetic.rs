//! One lane's arithmetic on values with undefined bits.
//!
//! Which result bits depend on the undefined ones cannot always be told cheaply, and an error in
//! the wrong direction would be a false alarm. So the input's side may call too many bits
//! undefined (it tracks known bits), and the output's too few. It fills the holes of a partly defined
//! argument, alike at every use, as a register would. For a wholly undefined one it tries several
//! fillings, and a bit is undefined only if two of them disagree on it.

use smallvec::SmallVec;

use super::Side;
use super::value::{Word, each_lane};
use crate::program::{Compute, Taint};
use crate::semantics::{BinaryOp, Domain, FloatOp, Symbol, UnaryOp, Width, ones, signed};

/// Up to this many undefined bits, all their fillings are tried.
const FEW_BITS: u32 = 2;
const FILLINGS: u64 = 7;

/// Up to 64 bits. The undefined ones are 0 in `bits`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Bits {
    pub(super) width: Width,
    pub(super) bits: u64,
    pub(super) undefined: u64,
}

impl Bits {
    #[inline]
    pub(super) fn new(width: Width, bits: u64, undefined: u64) -> Self {
        Self {
            width,
            bits: bits & !undefined & ones(width),
            undefined: undefined & ones(width),
        }
    }

    /// The 32 bits from `low` on.
    pub(super) fn word(self, low: u8) -> Word {
        Word::new((self.bits >> low) as u32, (self.undefined >> low) as u32)
    }

    /// Defined if all of `args` are.
    #[inline]
    fn strict(width: Width, bits: u64, args: &[Self]) -> Self {
        Self::new(
            width,
            bits,
            if args.iter().all(|arg| arg.undefined == 0) {
                0
            } else {
                u64::MAX
            },
        )
    }

    /// What is known of a value that may be this or `other`.
    fn either(self, other: Self) -> Self {
        Self::new(
            self.width,
            self.bits,
            self.undefined | other.undefined | (self.bits ^ other.bits),
        )
    }

    /// If some bits are defined, with values for the others. They depend only on those bits and on `key`.
    pub(super) fn plugged(self, key: Symbol) -> Self {
        if self.undefined == 0 || self.is_void() {
            return self;
        }
        self.filled(key)
    }

    fn filled(self, key: Symbol) -> Self {
        let filling = match key.0 % 4 {
            0 => 0,
            1 => u64::MAX,
            _ => key.with(self.bits).0,
        };
        Self::new(self.width, self.bits | filling & self.undefined, 0)
    }

    fn is_void(self) -> bool {
        self.undefined == ones(self.width)
    }

    fn without_value(self) -> Self {
        Self::new(self.width, 0, u64::MAX)
    }
}

type Results = SmallVec<[Bits; 2]>;

/// `holes` picks what the output finds in the holes of its arguments.
pub(super) fn evaluate(step: &Compute, args: &[Bits], side: Side, holes: Symbol) -> Results {
    let mut results = step.op.eval(&mut KnownBits, args);
    if args.iter().any(|arg| arg.undefined != 0) {
        apply_taint(step, args, side, holes, &mut results);
    }
    if let Some(format) = step
        .free_zero
        .filter(|format| side == Side::Input && format.is_zero(results[0].bits))
    {
        results[0] = Bits::new(
            results[0].width,
            0,
            results[0].undefined | format.sign_bit(),
        );
    }
    results
}

fn has_equal_arms(select: &Compute) -> bool {
    select.args[1] == select.args[2] && select.op.modifies_alike(1, 2)
}

fn apply_taint(step: &Compute, args: &[Bits], side: Side, holes: Symbol, results: &mut Results) {
    match step.taint {
        Taint::Select if side == Side::Output => return,
        // Two values that agree in this run need not be one.
        Taint::Select if args[0].undefined != 0 && !has_equal_arms(step) => {
            return results[0] = results[0].without_value();
        }
        // `abs` gives an undefined value a known sign, but the input does not promise it.
        Taint::Select => {
            let (result, chosen) = (results[0], args[2 - args[0].bits as usize]);
            let undefined = result.undefined | chosen.undefined;
            return results[0] = Bits::new(result.width, result.bits, undefined);
        }
        _ if side == Side::Input || results.iter().all(|result| result.undefined == 0) => return,
        Taint::Bitwise | Taint::Absorbing if results.len() == 1 || results[0].undefined != 0 => {
            return results[1..]
                .iter_mut()
                .for_each(|flag| *flag = flag.without_value());
        }
        _ => {}
    }
    let count: u32 = args.iter().map(|arg| arg.undefined.count_ones()).sum();
    if !args.iter().any(|arg| arg.is_void()) {
        let filled: SmallVec<[Bits; 4]> = args.iter().map(|arg| arg.filled(holes)).collect();
        return *results = step.op.eval(&mut KnownBits, &filled);
    }
    // An output may park an undefined SCC in the low bit of a sum, or do on the vector unit an OR that
    // settled some bits on the scalar one.
    let is_all_or_nothing = count > FEW_BITS && results[0].is_void();
    let fillings = if count <= FEW_BITS {
        1 << count
    } else {
        FILLINGS
    };
    for filling in 0..fillings {
        let filled = step
            .op
            .eval(&mut KnownBits, &fill(args, filling, count <= FEW_BITS));
        for (result, new) in results.iter_mut().zip(filled) {
            *result = if filling == 0 {
                new
            } else {
                result.either(new)
            };
        }
    }
    // Such a result counts only in the bytes and the low bits that ignore the operand, as in `x - x` and `x * 8`. Other
    // bits agree by chance.
    if is_all_or_nothing {
        for result in results {
            let bytes = result
                .undefined
                .to_le_bytes()
                .map(|byte| if byte == 0 { 0 } else { u8::MAX });
            let from_lowest = result.undefined | result.undefined.wrapping_neg();
            let undefined = u64::from_le_bytes(bytes) & from_lowest;
            *result = Bits::new(result.width, result.bits, undefined);
        }
    }
}

/// The `number`th way of giving the undefined bits values: counting, or else zeros, ones, another argument's
/// bits (for an equality) and noise.
///
/// Arguments that look alike may be one value, and are filled alike.
fn fill(args: &[Bits], mut number: u64, counting: bool) -> SmallVec<[Bits; 4]> {
    let mut filled: SmallVec<[Bits; 4]> = SmallVec::new();
    for (index, arg) in args.iter().enumerate() {
        let same = args[..index].iter().position(|other| other == arg);
        if let Some(same) = same {
            filled.push(filled[same]);
            continue;
        }
        let filling = match number {
            _ if counting => each_lane(arg.undefined).fold(0, |filling, at| {
                let bit = number & 1;
                number >>= 1;
                filling | bit << at
            }),
            0 => 0,
            1 => u64::MAX,
            2 => args[usize::from(index == 0) % args.len()].bits,
            _ => Symbol(number).with(index as u64).0,
        };
        filled.push(Bits::new(arg.width, arg.bits | filling & arg.undefined, 0));
    }
    filled
}

/// Exact on defined values. Otherwise a bit that it calls defined is the same for every filling.
struct KnownBits;

impl Domain for KnownBits {
    type Value = Bits;

    #[inline]
    fn width(&self, value: Bits) -> Width {
        value.width
    }

    #[inline]
    fn constant(&mut self, width: Width, bits: u64) -> Bits {
        Bits::new(width, bits, 0)
    }

    fn unary(&mut self, op: UnaryOp, a: Bits) -> Bits {
        let bits = op.eval(a.width, a.bits);
        match op {
            UnaryOp::Not => Bits::new(a.width, bits, a.undefined),
            UnaryOp::Reverse => Bits::new(a.width, bits, op.eval(a.width, a.undefined)),
            UnaryOp::CountOnes | UnaryOp::LeadingZeros => Bits::strict(a.width, bits, &[a]),
        }
    }

    #[inline]
    fn binary(&mut self, op: BinaryOp, a: Bits, b: Bits) -> Bits {
        let any = a.undefined | b.undefined;
        let undefined = match op {
            _ if any == 0 => 0,
            BinaryOp::And => any & (a.bits | a.undefined) & (b.bits | b.undefined),
            BinaryOp::Or => any & !(a.bits | b.bits),
            BinaryOp::Xor => any,
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul => u64::MAX << any.trailing_zeros(),
            BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr if b.undefined == 0 => {
                op.eval(a.width, a.undefined, b.bits)
            }
            _ => u64::MAX,
        };
        Bits::new(
            op.result_width(a.width),
            op.eval(a.width, a.bits, b.bits),
            undefined,
        )
    }

    #[inline]
    fn select(&mut self, condition: Bits, then: Bits, otherwise: Bits) -> Bits {
        match (condition.undefined, condition.bits) {
            (0, 0) => otherwise,
            (0, _) => then,
            _ => then.either(otherwise),
        }
    }

    #[inline]
    fn extract(&mut self, a: Bits, low: Width, width: Width) -> Bits {
        Bits::new(width, a.bits >> low, a.undefined >> low)
    }

    #[inline]
    fn concat(&mut self, high: Bits, low: Bits) -> Bits {
        let undefined = high.undefined << low.width | low.undefined;
        Bits::new(
            high.width + low.width,
            high.bits << low.width | low.bits,
            undefined,
        )
    }

    fn sign_extend(&mut self, a: Bits, width: Width) -> Bits {
        Bits::new(
            width,
            signed(a.bits, a.width) as u64,
            signed(a.undefined, a.width) as u64,
        )
    }

    fn float(&mut self, op: FloatOp, mode: Bits, args: &[Bits]) -> Bits {
        let values: SmallVec<[u64; 4]> = args.iter().map(|arg| arg.bits).collect();
        let result = Bits::strict(op.result_width(), op.eval(mode.bits as u32, &values), args);
        if mode.undefined == 0 {
            result
        } else {
            result.without_value()
        }
    }

    fn opaque(&mut self, symbol: Symbol, args: &[Bits], width: Width) -> Bits {
        Bits::strict(
            width,
            args.iter()
                .fold(symbol, |symbol, arg| symbol.with(arg.bits))
                .0,
            args,
        )
    }

    #[inline]
    fn ordered(&mut self, a: Bits, b: Bits) -> [Bits; 2] {
        if b.bits < a.bits { [b, a] } else { [a, b] }
    }
}
