//! Arithmetic on integers, floats and vectors, with every operand that has a precondition brought into range.

use super::builder::{Builder, Value, Want};
use super::mix::Recipe;
use crate::ir::types::{Scalar, Type};

const INTEGER_TESTS: [&str; 10] = [
    "eq", "ne", "ult", "ugt", "slt", "sgt", "ule", "uge", "sle", "sge",
];
const FLOAT_TESTS: [&str; 12] = [
    "olt", "ogt", "oeq", "one", "ole", "oge", "ult", "ugt", "une", "ueq", "ord", "uno",
];

impl Builder<'_, '_, '_> {
    pub(super) fn arithmetic(&mut self, recipe: Recipe, want: Want) -> Option<Value> {
        let ty = want.ty;
        match recipe {
            Recipe::Select => {
                let per_element = ty.len > 1 && self.chance(40);
                let condition =
                    self.variable(want, Type::I1.times(if per_element { ty.len } else { 1 }));
                let [a, b] = match !ty.is_bool() && self.chance(20) {
                    true => [self.literal(ty), self.literal(ty)],
                    false => self.operands(want, ty),
                };
                Some(self.define(
                    ty,
                    &[&condition, &a, &b],
                    format!("select {condition}, {a}, {b}"),
                ))
            }
            _ if ty.is_bool() => self.truth(recipe, want),
            Recipe::Convert => self.convert(want),
            Recipe::Bitcast => {
                let shapes = [
                    Scalar::Int(ty.bits()),
                    Scalar::Float,
                    Scalar::Int(32),
                    Scalar::Half,
                    Scalar::Int(16),
                    Scalar::Double,
                    Scalar::Int(8),
                ];
                let shapes = shapes.map(Type::of).into_iter().filter(|element| {
                    element.width() <= 64 && ty.bits().is_multiple_of(element.width())
                });
                let shapes = shapes.map(|element| element.times(ty.bits() / element.width()));
                let shapes: Vec<_> = shapes
                    .filter(|&shape| shape != ty && shape.len <= 4)
                    .collect();
                let preferred = self.type_where(|other| shapes.contains(&other));
                let from = preferred.or_else(|| self.dice().try_pick(&shapes))?;
                // A cast costs nothing, and should not end the expression.
                let depth = want.depth + u32::from(self.chance(70));
                let value = self.variable(Want { depth, ..want }, from);
                Some(self.cast("bitcast", &value, ty))
            }
            Recipe::Element if ty.len == 1 => {
                let usual = ty.times(self.pick(&[2, 2, 4, 8]).min(256 / ty.width()));
                let from = self
                    .type_where(|other| other.scalar == ty.scalar && other.len > 1)
                    .unwrap_or(usual);
                let (vector, index) = (self.variable(want, from), self.element_index(want, from));
                Some(self.define(
                    ty,
                    &[&vector, &index],
                    format!("extractelement {vector}, {index}"),
                ))
            }
            Recipe::Vector if ty.len > 1 => Some(self.vector(want)),
            _ if ty.is_float() => self.float(recipe, want),
            _ => self.integer(recipe, want),
        }
    }

    pub(super) fn compare(&mut self, a: &Value, b: &Value) -> Value {
        let (opcode, test) = match a.ty.is_float() {
            true => ("fcmp", self.pick(&FLOAT_TESTS)),
            false => ("icmp", self.pick(&INTEGER_TESTS)),
        };
        self.define(
            Type::I1.times(a.ty.len),
            &[a, b],
            format!("{opcode} {test} {a}, {}", b.text),
        )
    }

    /// The negation or the complement.
    pub(super) fn opposite(&mut self, value: &Value) -> Value {
        match value.ty.is_float() {
            true => self.define(value.ty, &[value], format!("fneg {value}")),
            false if self.chance(50) && !value.ty.is_bool() => {
                self.binary("sub", &Value::constant(value.ty, 0), value)
            }
            false => self.with_constant("xor", value, u64::MAX),
        }
    }

    /// A number below `limit`, which is a power of two.
    pub(super) fn below(&mut self, want: Want, ty: Type, limit: u32) -> Value {
        let value = self.variable(
            Want {
                depth: want.depth.min(2),
                ..want
            },
            ty,
        );
        self.with_constant("and", &value, (limit - 1).into())
    }

    fn element_index(&mut self, want: Want, vector: Type) -> Value {
        match self.chance(25) {
            true => self.below(want, Type::I32, 1 << vector.len.ilog2()),
            false => Value::i32(self.dice().between(0, vector.len - 1)),
        }
    }

    fn vector(&mut self, want: Want) -> Value {
        let ty = want.ty;
        if self.chance(35) {
            let from = if self.chance(30) {
                ty.times(self.pick(&[2, 4]))
            } else {
                ty
            };
            let [a, b] = self.operands(want, from);
            let mask = Type::I32.times(ty.len);
            let lanes = mask.constant(|| self.dice().between(0, 2 * from.len - 1).into());
            return self.define(
                ty,
                &[&a, &b],
                format!("shufflevector {a}, {b}, {mask} {lanes}"),
            );
        }
        let is_whole = ty.len <= 4 && self.chance(60);
        let mut vector = if is_whole {
            Value::constant(ty, 0)
        } else {
            self.operand(want, ty)
        };
        for position in 0..if is_whole { ty.len } else { 1 } {
            let element = self.operand(want, ty.times(1));
            let index = if is_whole {
                Value::i32(position)
            } else {
                self.element_index(want, ty)
            };
            vector = self.define(
                ty,
                &[&vector, &element, &index],
                format!("insertelement {vector}, {element}, {index}"),
            );
        }
        vector
    }

    fn truth(&mut self, recipe: Recipe, want: Want) -> Option<Value> {
        let len = want.ty.len;
        let compared = self
            .type_where(|ty| ty.len == len && !ty.is_bool())
            .unwrap_or(Type::I32.times(len));
        Some(match recipe {
            Recipe::Compare => {
                let [a, b] = match self.chance(35) {
                    true => [self.variable(want, compared), Value::constant(compared, 0)],
                    false => self.operands(want, compared),
                };
                self.compare(&a, &b)
            }
            Recipe::Logic => {
                let ([a, b], opcode) = (
                    self.operands(want, want.ty),
                    self.pick(&["and", "or", "xor"]),
                );
                self.binary(opcode, &a, &b)
            }
            Recipe::Sign => {
                let value = self.variable(want, want.ty);
                self.opposite(&value)
            }
            Recipe::Convert if !compared.is_float() => {
                let value = self.variable(want, compared);
                self.cast("trunc", &value, want.ty)
            }
            Recipe::Field if !compared.is_float() => {
                let (value, bit) = (
                    self.variable(want, compared),
                    1 << self.dice().between(0, compared.width() - 1),
                );
                let (masked, other) =
                    (self.with_constant("and", &value, bit), self.pick(&[0, bit]));
                self.compare(&masked, &Value::constant(compared, other))
            }
            Recipe::Round if compared.is_float() => {
                let (value, classes) = (
                    self.variable(want, compared),
                    Value::i32(self.dice().between(0, 1023) & !3),
                );
                self.intrinsic(
                    want.ty,
                    &format!("is.fpclass.{}", compared.suffix()),
                    &[&value, &classes],
                )
            }
            Recipe::Overflow if len == 1 && !compared.is_float() => {
                self.overflow(want, compared, 1)
            }
            _ => return None,
        })
    }

    /// One member of the result of an operation that reports overflow. The other is left for later use.
    fn overflow(&mut self, want: Want, ty: Type, member: usize) -> Value {
        let ([a, b], name) = (
            self.operands(want, ty),
            self.pick(&["uadd", "usub", "uadd", "usub", "sadd", "ssub", "umul"]),
        );
        let pair = format!("{{{ty}, i1}}");
        let call = self.call_on(
            &pair,
            &format!("{name}.with.overflow.{}", ty.suffix()),
            &[&a, &b],
        );
        let both = self.named(call);
        let extract = |builder: &mut Self, member: usize| {
            builder.define(
                [ty, Type::I1][member],
                &[&a, &b],
                format!("extractvalue {pair} {both}, {member}"),
            )
        };
        if self.chance(70) && !self.is_fragment() {
            let other = extract(self, 1 - member);
            self.scope.push((other, false));
        }
        extract(self, member)
    }

    /// An integer as another, or the same.
    pub(super) fn resize(&mut self, value: &Value, ty: Type) -> Value {
        let extension = self.pick(&["zext", "sext"]);
        self.cast(
            if value.ty.width() > ty.width() {
                "trunc"
            } else {
                extension
            },
            value,
            ty,
        )
    }

    fn convert(&mut self, want: Want) -> Option<Value> {
        let ty = want.ty;
        let usual = self.pick(&[
            Scalar::Int(32),
            Scalar::Int(16),
            Scalar::Int(1),
            Scalar::Int(8),
            Scalar::Float,
            Scalar::Half,
        ]);
        let drawn = self.any_type().scalar;
        let from = ty.with(if self.chance(50) { usual } else { drawn });
        // A float that is out of range has no integer, and a frozen one has any.
        let is_open = from.is_float() && !ty.is_float() && self.setup().is_portable;
        if from.width() == ty.width() && from.is_float() == ty.is_float()
            || is_open && from.width() == 16
        {
            return None;
        }
        let value = self.variable(want, from);
        Some(match (from.is_float(), ty.is_float()) {
            (false, false) => self.resize(&value, ty),
            (true, true) => self.cast(
                if from.width() > ty.width() {
                    "fptrunc"
                } else {
                    "fpext"
                },
                &value,
                ty,
            ),
            (false, true) => {
                let opcode = self.pick(&["sitofp", "uitofp"]);
                self.cast(opcode, &value, ty)
            }
            (true, false) => {
                let opcode = self.pick(&["fptosi", "fptoui"]);
                if is_open {
                    return Some(self.intrinsic(
                        ty,
                        &format!("{opcode}.sat.{}.{}", ty.suffix(), from.suffix()),
                        &[&value],
                    ));
                }
                let raw = self.cast(opcode, &value, ty);
                self.define(ty, &[&raw], format!("freeze {raw}"))
            }
        })
    }

    /// A multiple of 8 below the width, or any number there.
    fn position(&mut self, ty: Type) -> u64 {
        let any = self.dice().between(0, ty.width() - 1);
        let aligned = self.pick(&[any & !7, ty.width() / 2, any, ty.width() - 1]);
        aligned.into()
    }

    fn integer(&mut self, recipe: Recipe, want: Want) -> Option<Value> {
        let (ty, width) = (want.ty, want.ty.width());
        Some(match recipe {
            Recipe::Arithmetic | Recipe::Logic => {
                let opcodes: &[_] = if recipe == Recipe::Logic {
                    &["and", "or", "xor"]
                } else {
                    &["add", "sub", "add", "mul"]
                };
                let ([a, b], opcode) = (self.operands(want, ty), self.pick(opcodes));
                self.binary(opcode, &a, &b)
            }
            Recipe::Sign => {
                let value = self.variable(want, ty);
                if self.chance(30) {
                    self.overloaded("abs", &[&value, &Value::bool(false)])
                } else {
                    self.opposite(&value)
                }
            }
            Recipe::Shift if width.is_power_of_two() => {
                let value = self.variable(want, ty);
                let amount = if self.chance(35) {
                    self.below(want, ty, width)
                } else {
                    Value::constant(ty, self.position(ty))
                };
                match self.pick(&["shl", "lshr", "ashr", "shl", "lshr", "ashr", "fshl", "fshr"]) {
                    name @ ("fshl" | "fshr") => {
                        let other = if self.chance(40) {
                            value.clone()
                        } else {
                            self.operand(want, ty)
                        };
                        self.overloaded(name, &[&value, &other, &amount])
                    }
                    opcode => self.binary(opcode, &value, &amount),
                }
            }
            // Other divisions become hundreds of instructions.
            Recipe::Divide if ty.len == 1 && (8..=32).contains(&width) => {
                let (value, opcode) = (
                    self.variable(want, ty),
                    self.pick(&["udiv", "urem", "sdiv", "srem"]),
                );
                let divisor = if self.setup().is_portable || self.chance(60) {
                    Value::constant(ty, self.dice().between(1, 127).into())
                } else {
                    let positive = self.below(want, ty, 1 << (width - 1));
                    self.with_constant("or", &positive, 1)
                };
                self.binary(opcode, &value, &divisor)
            }
            Recipe::CountBits => {
                let value = self.variable(want, ty);
                match self.pick(&["ctpop", "ctlz", "cttz", "bitreverse", "bswap"]) {
                    name @ ("ctlz" | "cttz") => {
                        self.overloaded(name, &[&value, &Value::bool(false)])
                    }
                    "bswap" if width % 16 != 0 => value,
                    name => self.overloaded(name, &[&value]),
                }
            }
            Recipe::MinMax | Recipe::Saturate => {
                let names = if recipe == Recipe::MinMax {
                    ["umin", "umax", "smin", "smax"]
                } else {
                    ["uadd.sat", "usub.sat", "sadd.sat", "ssub.sat"]
                };
                let ([a, b], name) = (self.operands(want, ty), self.pick(&names));
                self.overloaded(name, &[&a, &b])
            }
            Recipe::Clamp => {
                let (value, [max, min]) = (
                    self.variable(want, ty),
                    self.pick(&[["smax", "smin"], ["umax", "umin"]]),
                );
                let (low, high) = (self.literal(ty), self.literal(ty));
                let raised = self.overloaded(max, &[&value, &low]);
                self.overloaded(min, &[&raised, &high])
            }
            Recipe::MultiplyAdd => {
                let ([a, b], c) = (self.operands(want, ty), self.operand(want, ty));
                let product = self.binary("mul", &a, &b);
                self.binary("add", &product, &c)
            }
            Recipe::Scale => {
                let (value, amount) = (
                    self.variable(want, ty),
                    self.dice().between(1, 4.min(width - 1)),
                );
                let (scaled, base) = (
                    self.with_constant("shl", &value, amount.into()),
                    self.operand(want, ty),
                );
                self.binary("add", &scaled, &base)
            }
            Recipe::Overflow if ty.len == 1 => self.overflow(want, ty, 0),
            Recipe::WideProduct if (16..=64).contains(&width) => {
                let takes_high = width < 64 && self.chance(50);
                let [narrow, wide] = if takes_high {
                    [width, 2 * width]
                } else {
                    [width / 2, width]
                }
                .map(|bits| ty.with(Scalar::Int(bits)));
                let ([a, b], extension) =
                    (self.operands(want, narrow), self.pick(&["zext", "sext"]));
                let [a, b] = [a, b].map(|value| self.cast(extension, &value, wide));
                let product = self.binary("mul", &a, &b);
                if !takes_high {
                    return Some(product);
                }
                let high = self.with_constant("lshr", &product, width.into());
                self.cast("trunc", &high, ty)
            }
            Recipe::Field if width >= 16 => {
                let bits = self
                    .pick(&[8, 16, 8, 16, 24, 1, 5, 32])
                    .min(width / 2 + 8)
                    .min(width - 1);
                let start = self.position(ty).min((width - bits).into());
                let (mut value, rest) = (self.variable(want, ty), u64::from(width - bits));
                if self.chance(50) {
                    if start < rest {
                        value = self.with_constant("shl", &value, rest - start);
                    }
                    return Some(self.with_constant("ashr", &value, rest));
                }
                if start > 0 {
                    value = self.with_constant("lshr", &value, start);
                }
                if start < rest {
                    self.with_constant("and", &value, (1 << bits) - 1)
                } else {
                    value
                }
            }
            Recipe::Pack if width >= 16 => {
                let (high, low, position) = (
                    self.variable(want, ty),
                    self.operand(want, ty),
                    self.position(ty).max(8),
                );
                let high = match self.chance(30) {
                    true => self.with_constant("and", &high, u64::MAX << position),
                    false => self.with_constant("shl", &high, position),
                };
                let low = self.with_constant("and", &low, (1 << position) - 1);
                self.binary("or", &high, &low)
            }
            _ => return None,
        })
    }

    /// Gives the latest instruction the program's fast-math flags.
    fn relaxed(&mut self, value: Value) -> Value {
        let flags = self.program.mix.fast_math;
        if self.chance(85)
            && let Some(line) = self.lines.last_mut()
            && let Some(end) = line.match_indices(' ').nth(2)
        {
            line.insert_str(end.0 + 1, flags);
        }
        value
    }

    fn float(&mut self, recipe: Recipe, want: Want) -> Option<Value> {
        let (ty, is_portable) = (want.ty, self.setup().is_portable);
        let value = match recipe {
            Recipe::Arithmetic => {
                let ([a, b], opcode) = (
                    self.operands(want, ty),
                    self.pick(&["fadd", "fmul", "fsub"]),
                );
                self.binary(opcode, &a, &b)
            }
            Recipe::Divide if ty.len == 1 && !is_portable => {
                let [a, b] = self.operands(want, ty);
                if self.chance(30) {
                    self.overloaded("sqrt", &[&a])
                } else {
                    self.binary("fdiv", &a, &b)
                }
            }
            // The host rounds a fused product of halves twice.
            Recipe::MultiplyAdd if !is_portable || ty.width() > 16 => {
                let ([a, b], c) = (self.operands(want, ty), self.operand(want, ty));
                let name = if is_portable {
                    "fma"
                } else {
                    self.pick(&["fma", "fmuladd"])
                };
                self.overloaded(name, &[&a, &b, &c])
            }
            Recipe::Sign => {
                let value = self.variable(want, ty);
                match self.dice().between(0, 5) {
                    0..=2 => self.opposite(&value),
                    3 | 4 => self.overloaded("fabs", &[&value]),
                    _ => {
                        let sign = self.operand(want, ty);
                        self.overloaded("copysign", &[&value, &sign])
                    }
                }
            }
            Recipe::MinMax => {
                let names = &["maxnum", "minnum", "maxnum", "minnum", "maximum", "minimum"]
                    [..if self.setup().release >= 19 { 6 } else { 2 }];
                let ([a, b], name) = (self.operands(want, ty), self.pick(names));
                self.overloaded(name, &[&a, &b])
            }
            Recipe::Round => {
                let names = &["floor", "ceil", "trunc", "rint", "canonicalize"]
                    [..if is_portable { 4 } else { 5 }];
                let (value, name) = (self.variable(want, ty), self.pick(names));
                self.overloaded(name, &[&value])
            }
            Recipe::Scale => match (
                self.variable(want, ty),
                self.pick(&[2.0, 0.5, 4.0, 0.0, -2.0]),
            ) {
                (value, 0.0) => self.binary("fadd", &value, &value),
                (value, factor) => self.binary("fmul", &value, &Value::float(ty, factor)),
            },
            Recipe::Clamp => {
                let (value, bounds) = (
                    self.variable(want, ty),
                    self.pick(&[[0.0, 1.0], [0.0, 1.0], [-1.0, 1.0], [0.5, 10.0]]),
                );
                let [low, high] = bounds.map(|bound| Value::float(ty, bound));
                let raised = self.overloaded("maxnum", &[&value, &low]);
                self.overloaded("minnum", &[&raised, &high])
            }
            _ => return None,
        };
        Some(self.relaxed(value))
    }
}
