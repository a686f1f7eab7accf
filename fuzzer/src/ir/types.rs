//! Types: the numbers and vectors that the generator computes with, and the layout of any other.

use std::fmt;

use super::words::{argument_of, pieces};

/// A number's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Int(u32),
    Half,
    Bfloat,
    Float,
    Double,
}

/// A number or a vector of numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Type {
    pub(crate) scalar: Scalar,
    /// 1 for no vector.
    pub(crate) len: u32,
}

impl Type {
    pub(crate) const I1: Self = Self::int(1);
    pub(crate) const I32: Self = Self::int(32);
    pub(crate) const I64: Self = Self::int(64);
    pub(crate) const F32: Self = Self::of(Scalar::Float);

    pub(crate) const fn of(scalar: Scalar) -> Self {
        Self { scalar, len: 1 }
    }

    pub(crate) const fn int(bits: u32) -> Self {
        Self::of(Scalar::Int(bits))
    }

    pub(crate) const fn times(self, len: u32) -> Self {
        Self { len, ..self }
    }

    /// As many elements of another type.
    pub(crate) const fn with(self, scalar: Scalar) -> Self {
        Self { scalar, ..self }
    }

    /// Integers of the same shape.
    pub(crate) fn with_integers(self) -> Self {
        self.with(Scalar::Int(self.width()))
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        if let Some((len, element)) = sequence(text).filter(|_| text.starts_with('<')) {
            let len = u32::try_from(len)
                .ok()
                .filter(|len| (2..=64).contains(len))?;
            return Some(Self::parse(element)?.times(len));
        }
        Some(Self::of(match text {
            "half" => Scalar::Half,
            "bfloat" => Scalar::Bfloat,
            "float" => Scalar::Float,
            "double" => Scalar::Double,
            _ => Scalar::Int(
                text.strip_prefix('i')?
                    .parse()
                    .ok()
                    .filter(|bits| (1..=128).contains(bits))?,
            ),
        }))
    }

    /// The bits of one element.
    pub(crate) fn width(self) -> u32 {
        match self.scalar {
            Scalar::Int(bits) => bits,
            Scalar::Half | Scalar::Bfloat => 16,
            Scalar::Float => 32,
            Scalar::Double => 64,
        }
    }

    pub(crate) fn bits(self) -> u32 {
        self.width() * self.len
    }

    /// The bytes that a store writes.
    pub(crate) fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub(crate) fn is_float(self) -> bool {
        !matches!(self.scalar, Scalar::Int(_))
    }

    pub(crate) fn is_bool(self) -> bool {
        self.width() == 1
    }

    /// As the name of an overloaded intrinsic spells it.
    pub(crate) fn suffix(self) -> String {
        let element = match self.scalar {
            Scalar::Int(bits) => format!("i{bits}"),
            Scalar::Bfloat => "bf16".to_owned(),
            _ => format!("f{}", self.width()),
        };
        match self.len {
            1 => element,
            len => format!("v{len}{element}"),
        }
    }

    /// The constant whose elements have these bits. They are asked for in order.
    pub(crate) fn constant(self, mut bits: impl FnMut() -> u64) -> String {
        let unused = 64u32.saturating_sub(self.width());
        let mut element = || {
            let bits = bits() << unused >> unused;
            match self.scalar {
                Scalar::Int(1) => (bits == 1).to_string(),
                Scalar::Int(_) => ((bits << unused) as i64 >> unused).to_string(),
                Scalar::Half => format!("0xH{bits:04X}"),
                Scalar::Bfloat => format!("0xR{bits:04X}"),
                Scalar::Float => decimal(f32::from_bits(bits as u32).into()),
                Scalar::Double => decimal(f64::from_bits(bits)),
            }
        };
        if self.len == 1 {
            return element();
        }
        let elements: Vec<_> = (0..self.len)
            .map(|_| format!("{} {}", self.times(1), element()))
            .collect();
        format!("<{}>", elements.join(", "))
    }
}

/// LLVM takes a decimal only if it is exact.
fn decimal(value: f64) -> String {
    if (value * 8.0).fract() == 0.0 && value.abs() < 1e9 {
        format!("{value:?}")
    } else {
        format!("0x{:016X}", value.to_bits())
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scalar {
            _ if self.len > 1 => write!(f, "<{} x {}>", self.len, self.times(1)),
            Scalar::Int(bits) => write!(f, "i{bits}"),
            Scalar::Half => f.write_str("half"),
            Scalar::Bfloat => f.write_str("bfloat"),
            Scalar::Float => f.write_str("float"),
            Scalar::Double => f.write_str("double"),
        }
    }
}

/// The length and the element of a vector or an array.
pub(crate) fn sequence(ty: &str) -> Option<(u64, &str)> {
    let inside = ty.strip_prefix(['<', '['])?.strip_suffix(['>', ']'])?;
    let (len, element) = inside.split_once(" x ")?;
    Some((len.trim().parse().ok()?, element.trim()))
}

/// The type of a member of an array or a literal structure.
pub(crate) fn member(ty: &str, index: usize) -> Option<&str> {
    match ty.strip_prefix('{').and_then(|ty| ty.strip_suffix('}')) {
        Some(members) => pieces(members).get(index).copied(),
        None => Some(sequence(ty)?.1),
    }
}

/// The address space of a pointer type.
pub(crate) fn address_space(ty: &str) -> Option<u64> {
    (ty == "ptr" || ty.starts_with("ptr ")).then(|| argument_of(ty, "addrspace").unwrap_or(0))
}

/// The distance between two of its kind in an array, for any type but a structure.
pub(crate) fn stride(ty: &str) -> Option<u64> {
    match (Type::parse(ty), address_space(ty)) {
        (Some(ty), _) => Some(ty.bytes().next_power_of_two().into()),
        (_, Some(3 | 5 | 6)) => Some(4),
        (_, Some(_)) => Some(8),
        _ => sequence(ty).and_then(|(len, element)| len.checked_mul(stride(element)?)),
    }
}

/// The elements of an integer constant, zero-extended.
pub(crate) fn integers(ty: &str, value: &str) -> Option<Vec<u64>> {
    let ty = Type::parse(ty).filter(|ty| !ty.is_float() && ty.width() <= 64)?;
    let element = |text: &str| {
        let bits = match text.rsplit(' ').next()? {
            "true" => 1,
            "false" | "zeroinitializer" => 0,
            number => number.parse::<i128>().ok()? as u64,
        };
        Some(bits & u64::MAX >> (64 - ty.width()))
    };
    match value.strip_prefix('<') {
        Some(list) => pieces(list.strip_suffix('>')?)
            .into_iter()
            .map(element)
            .collect(),
        None => Some(vec![element(value.trim_end_matches(')'))?]),
    }
}
