//! The ingredients, and one program's share of each.
//!
//! A program that has a little of everything seldom has two of anything next to each other. So each program leaves
//! most ingredients out.

use laneproof_mir::Generation;

use super::Setup;
use crate::generate::Dice;
use crate::ir::types::{Scalar, Type};

/// A way to compute a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Recipe {
    Arithmetic,
    Logic,
    Shift,
    Divide,
    CountBits,
    MinMax,
    Saturate,
    Overflow,
    WideProduct,
    /// Some adjacent bits of a wider value, extended.
    Field,
    /// Two values side by side.
    Pack,
    Convert,
    Bitcast,
    Select,
    Compare,
    MultiplyAdd,
    Sign,
    Round,
    /// A product with a power of two.
    Scale,
    /// A minimum and a maximum with constants.
    Clamp,
    Element,
    Vector,
    Load,
    Atomic,
    Address,
    /// A copy that inline assembly holds in one bank.
    Pin,
    Intrinsic,
    Matrix,
    LaneMask,
    ReadLane,
    Permute,
    WholeWave,
    Graphics,
}

/// A kind of statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Statement {
    Store,
    /// A value for later use.
    Define,
    Branches,
    Loop,
    Call,
    Clobber,
    /// A write to a private array or to LDS.
    Stash,
    Allocate,
    Atomic,
    Synchronize,
    Hint,
    Graphics,
}

/// The chance that a program has it, its weight if so, and the recipe.
const RECIPES: [(u32, u32, Recipe); 33] = [
    (85, 6, Recipe::Arithmetic),
    (60, 5, Recipe::Logic),
    (45, 4, Recipe::Shift),
    (6, 1, Recipe::Divide),
    (20, 2, Recipe::CountBits),
    (30, 3, Recipe::MinMax),
    (25, 3, Recipe::Saturate),
    (25, 3, Recipe::Overflow),
    (15, 2, Recipe::WideProduct),
    (40, 4, Recipe::Field),
    (30, 3, Recipe::Pack),
    (55, 4, Recipe::Convert),
    (55, 5, Recipe::Bitcast),
    (50, 4, Recipe::Select),
    (100, 8, Recipe::Compare),
    (35, 4, Recipe::MultiplyAdd),
    (50, 4, Recipe::Sign),
    (15, 2, Recipe::Round),
    (40, 4, Recipe::Scale),
    (35, 3, Recipe::Clamp),
    (40, 4, Recipe::Element),
    (60, 4, Recipe::Vector),
    (50, 4, Recipe::Load),
    (10, 2, Recipe::Atomic),
    (15, 3, Recipe::Address),
    (25, 3, Recipe::Pin),
    (25, 4, Recipe::Intrinsic),
    (20, 5, Recipe::Matrix),
    (25, 4, Recipe::LaneMask),
    (25, 3, Recipe::ReadLane),
    (25, 5, Recipe::Permute),
    (12, 2, Recipe::WholeWave),
    (60, 4, Recipe::Graphics),
];

const STATEMENTS: [(u32, u32, Statement); 12] = [
    (100, 5, Statement::Store),
    (70, 4, Statement::Define),
    (45, 4, Statement::Branches),
    (35, 3, Statement::Loop),
    (25, 4, Statement::Call),
    (30, 4, Statement::Clobber),
    (35, 4, Statement::Stash),
    (8, 2, Statement::Allocate),
    (12, 2, Statement::Atomic),
    (20, 4, Statement::Synchronize),
    (10, 2, Statement::Hint),
    (60, 3, Statement::Graphics),
];

const HALF: Type = Type::of(Scalar::Half);
const BFLOAT: Type = Type::of(Scalar::Bfloat);
const DOUBLE: Type = Type::of(Scalar::Double);

const TYPES: [(u32, u32, Type); 21] = [
    (90, 8, Type::I32),
    (50, 8, Type::F32),
    (35, 6, Type::I64),
    (30, 6, Type::int(16)),
    (20, 3, Type::int(8)),
    (30, 6, HALF),
    (18, 5, DOUBLE),
    (25, 3, Type::I1),
    (15, 6, Type::int(16).times(2)),
    (15, 6, HALF.times(2)),
    (12, 4, Type::I32.times(2)),
    (12, 5, Type::F32.times(2)),
    (8, 3, Type::I32.times(4)),
    (5, 3, Type::F32.times(4)),
    (4, 2, Type::I32.times(3)),
    (4, 2, Type::int(8).times(4)),
    (4, 2, HALF.times(4)),
    (3, 2, Type::I64.times(2)),
    (3, 2, BFLOAT),
    (2, 2, BFLOAT.times(2)),
    (3, 2, Type::I32.times(8)),
];

/// One program's weights and chances.
pub(super) struct Mix {
    pub(super) recipes: Vec<(u32, Recipe)>,
    pub(super) statements: Vec<(u32, Statement)>,
    pub(super) types: Vec<(u32, Type)>,
    /// How deep expressions go.
    pub(super) depth: u32,
    /// In percent: a value that may be divergent is uniform.
    pub(super) uniform: u32,
    /// In percent: an operand is a constant.
    pub(super) constant: u32,
    /// In percent: an operand is an earlier value.
    pub(super) reuse: u32,
    /// In percent: an access goes through a flat address.
    pub(super) flat: u32,
    /// In percent: an access is volatile.
    pub(super) volatile: u32,
    /// Whether a function that is called may take values in SGPRs.
    pub(super) passes_in_sgprs: bool,
    /// The fast-math flags that float operations may have, each with a blank after it.
    pub(super) fast_math: &'static str,
}

fn share<T: Copy>(dice: &mut Dice, table: &[(u32, u32, T)]) -> Vec<(u32, T)> {
    let mut drawn = Vec::new();
    for &(percent, weight, choice) in table {
        if percent == 100 || dice.chance(percent) {
            drawn.push((weight * dice.pick(&[1, 1, 2, 4]), choice));
        }
    }
    drawn
}

impl Mix {
    pub(super) fn draw(setup: &Setup, dice: &mut Dice) -> Self {
        let (mut recipes, mut statements, mut types) = (
            share(dice, &RECIPES),
            share(dice, &STATEMENTS),
            share(dice, &TYPES),
        );
        if setup.is_portable {
            let not_portable = [
                Recipe::Address,
                Recipe::Matrix,
                Recipe::LaneMask,
                Recipe::Permute,
                Recipe::Graphics,
            ];
            recipes.retain(|(_, recipe)| !not_portable.contains(recipe));
            statements.retain(|(_, statement)| *statement != Statement::Graphics);
        }
        types.retain(|(_, ty)| {
            ty.scalar != Scalar::Bfloat || setup.release >= 19 && !setup.is_portable
        });
        // Before gfx8 a half is kept as a float, so even a copy does arithmetic on a NaN.
        types.retain(|(_, ty)| {
            ty.scalar != Scalar::Half || !setup.is_portable || setup.is_from(Generation::Gfx8)
        });
        if types.iter().all(|(_, ty)| ty.is_bool()) {
            types.push((8, Type::I32));
        }
        Self {
            recipes,
            statements,
            types,
            depth: dice.between(2, 4),
            uniform: dice.pick(&[15, 5, 30, 60]),
            constant: dice.pick(&[15, 8, 30]),
            reuse: dice.pick(&[20, 10, 40]),
            flat: dice.weighted(&[(26, 0), (1, 15), (1, 60), (4, 100)]),
            volatile: dice.pick(&[0, 0, 15, 70]),
            passes_in_sgprs: setup.is_graphics() || dice.chance(15),
            fast_math: if setup.is_portable {
                ""
            } else {
                dice.pick(&["", "nsz ", "contract ", "nsz contract arcp afn "])
            },
        }
    }

    pub(super) fn has(&self, statement: Statement) -> bool {
        self.statements.iter().any(|&(_, own)| own == statement)
    }
}
