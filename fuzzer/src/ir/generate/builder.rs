//! Writes one function: keeps the values that are in scope, and answers requests for more.

use std::collections::BTreeSet;
use std::fmt;

use super::Setup;
use super::calls::{Callee, Role};
use super::constants::{constant, float_bits};
use super::memory::Memory;
use super::mix::{Mix, Recipe};
use super::registers::Limits;
use crate::generate::Dice;
use crate::ir::types::Type;

/// The most dwords of uniform parameters outside a kernel. Beyond them, they would go on the stack.
const MOST_UNIFORM_DWORDS: u32 = 8;

/// How far the lanes may disagree on a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Spread {
    /// They agree, and no PHI is needed to see that.
    Uniform,
    /// Those agree that have come the same way, as on the counter of a loop.
    SameWay,
    Divergent,
}

#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub(crate) text: String,
    pub(crate) ty: Type,
    pub(crate) spread: Spread,
}

impl fmt::Display for Value {
    /// With its type.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.text)
    }
}

impl Value {
    pub(super) fn constant(ty: Type, bits: u64) -> Self {
        Self {
            text: ty.constant(|| bits),
            ty,
            spread: Spread::Uniform,
        }
    }

    pub(super) fn float(ty: Type, value: f32) -> Self {
        Self::constant(ty, float_bits(ty.scalar, value))
    }

    pub(super) fn i32(value: u32) -> Self {
        Self::constant(Type::I32, value.into())
    }

    pub(super) fn bool(value: bool) -> Self {
        Self::constant(Type::I1, value.into())
    }

    pub(super) fn spread(self, spread: Spread) -> Self {
        Self { spread, ..self }
    }
}

/// A request for a value.
#[derive(Clone, Copy)]
pub(super) struct Want {
    pub(super) ty: Type,
    /// The most that it may have.
    pub(super) spread: Spread,
    /// The levels of new instructions that it may take.
    pub(super) depth: u32,
}

/// What the functions of a program share.
pub(super) struct Program<'a, 'b> {
    pub(super) setup: &'a Setup,
    pub(super) dice: &'a mut Dice<'b>,
    pub(super) mix: Mix,
    pub(super) limits: Limits,
    pub(super) globals: BTreeSet<String>,
    pub(super) callees: Vec<Callee>,
}

impl<'a, 'b> Program<'a, 'b> {
    pub(super) fn new(setup: &'a Setup, dice: &'a mut Dice<'b>) -> Self {
        Self {
            mix: Mix::draw(setup, dice),
            setup,
            dice,
            limits: Limits::default(),
            globals: BTreeSet::new(),
            callees: Vec::new(),
        }
    }
}

pub(super) struct Builder<'p, 'a, 'b> {
    pub(super) program: &'p mut Program<'a, 'b>,
    pub(super) role: Role,
    /// The parameters that are numbers. They are added as values are asked for.
    pub(super) params: Vec<Value>,
    /// What opens the entry block: allocations, and each lane's addresses.
    pub(super) opening: Vec<String>,
    pub(super) lines: Vec<String>,
    /// The label of the block that is being filled.
    pub(super) block: String,
    /// The values that later statements may use, each with whether one has.
    pub(super) scope: Vec<(Value, bool)>,
    pub(super) memory: Memory,
    /// The spread of the conditions under which the block runs.
    pub(super) control: Spread,
    /// How many loops and branches are around the block.
    pub(super) nesting: u32,
    pub(super) result: Option<Type>,
    /// The instructions that may still be added before only the simplest choices are left.
    pub(super) fuel: u32,
    prefix: String,
    names: u32,
}

/// Instructions that compute a value from those in scope. It gives them, the declarations that they need, and the value.
/// Their names are `prefix` and a number.
pub(crate) fn expression(
    setup: &Setup,
    dice: &mut Dice,
    (ty, spread): (Type, Spread),
    scope: Vec<Value>,
    prefix: String,
) -> (Vec<String>, BTreeSet<String>, Value) {
    let mut program = Program::new(setup, dice);
    let needs_function = [
        Recipe::Load,
        Recipe::Atomic,
        Recipe::Address,
        Recipe::Graphics,
        Recipe::WholeWave,
    ];
    program
        .mix
        .recipes
        .retain(|(_, recipe)| !needs_function.contains(recipe));
    let mut builder = Builder::new(&mut program, Role::Fragment, 8);
    builder.scope = scope.into_iter().map(|value| (value, true)).collect();
    builder.prefix = prefix;
    let value = builder.compute(Want {
        ty,
        spread,
        depth: 2,
    });
    (builder.lines, program.globals, value)
}

impl<'p, 'a, 'b> Builder<'p, 'a, 'b> {
    pub(super) fn new(program: &'p mut Program<'a, 'b>, role: Role, fuel: u32) -> Self {
        Self {
            program,
            role,
            params: Vec::new(),
            opening: Vec::new(),
            lines: Vec::new(),
            block: "%entry".to_owned(),
            scope: Vec::new(),
            memory: Memory::default(),
            control: Spread::Uniform,
            nesting: 0,
            result: None,
            fuel,
            prefix: "%v".to_owned(),
            names: 0,
        }
    }

    pub(super) fn dice(&mut self) -> &mut Dice<'b> {
        self.program.dice
    }

    pub(super) fn chance(&mut self, percent: u32) -> bool {
        self.program.dice.chance(percent)
    }

    pub(super) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        self.program.dice.pick(choices)
    }

    pub(super) fn setup(&self) -> &'a Setup {
        self.program.setup
    }

    pub(super) fn name(&mut self) -> String {
        self.names += 1;
        format!("{}{}", self.prefix, self.names)
    }

    pub(super) fn emit(&mut self, line: String) {
        self.fuel = self.fuel.saturating_sub(1);
        self.lines.push(line);
    }

    /// Emits an instruction with a result of any type, and gives its name.
    pub(super) fn named(&mut self, text: String) -> String {
        let name = self.name();
        self.emit(format!("{name} = {text}"));
        name
    }

    /// Emits an instruction whose result depends on these operands.
    pub(super) fn define(&mut self, ty: Type, operands: &[&Value], text: String) -> Value {
        let spread = operands.iter().map(|operand| operand.spread).max();
        Value {
            text: self.named(text),
            ty,
            spread: spread.unwrap_or(Spread::Uniform),
        }
    }

    pub(super) fn binary(&mut self, opcode: &str, a: &Value, b: &Value) -> Value {
        self.define(a.ty, &[a, b], format!("{opcode} {a}, {}", b.text))
    }

    pub(super) fn with_constant(&mut self, opcode: &str, a: &Value, bits: u64) -> Value {
        self.binary(opcode, a, &Value::constant(a.ty, bits))
    }

    pub(super) fn cast(&mut self, opcode: &str, value: &Value, ty: Type) -> Value {
        if value.ty == ty {
            return value.clone();
        }
        self.define(ty, &[value], format!("{opcode} {value} to {ty}"))
    }

    /// Declares an intrinsic, and gives the text of a call of it. Each argument is a type and a value.
    pub(super) fn call_text(
        &mut self,
        result: &str,
        name: &str,
        arguments: &[(String, String)],
    ) -> String {
        let types: Vec<_> = arguments.iter().map(|(ty, _)| ty.as_str()).collect();
        self.program.globals.insert(format!(
            "declare {result} @llvm.{name}({})",
            types.join(", ")
        ));
        let arguments: Vec<_> = arguments
            .iter()
            .map(|(ty, value)| format!("{ty} {value}"))
            .collect();
        format!("call {result} @llvm.{name}({})", arguments.join(", "))
    }

    pub(super) fn call_on(&mut self, result: &str, name: &str, arguments: &[&Value]) -> String {
        let arguments: Vec<_> = arguments
            .iter()
            .map(|value| (value.ty.to_string(), value.text.clone()))
            .collect();
        self.call_text(result, name, &arguments)
    }

    pub(super) fn intrinsic(&mut self, ty: Type, name: &str, arguments: &[&Value]) -> Value {
        let text = self.call_on(&ty.to_string(), name, arguments);
        self.define(ty, arguments, text)
    }

    /// An intrinsic that is named after the type of its first argument, and gives that type.
    pub(super) fn overloaded(&mut self, name: &str, arguments: &[&Value]) -> Value {
        let ty = arguments[0].ty;
        self.intrinsic(ty, &format!("{name}.{}", ty.suffix()), arguments)
    }

    pub(super) fn effect(&mut self, name: &str, arguments: &[&Value]) {
        let text = self.call_on("void", name, arguments);
        self.emit(text);
    }

    /// A type of the program's mix.
    pub(super) fn any_type(&mut self) -> Type {
        self.program.dice.weighted(&self.program.mix.types)
    }

    /// A type of the mix that fits, if there is one.
    pub(super) fn type_where(&mut self, fits: impl Fn(Type) -> bool) -> Option<Type> {
        let types: Vec<_> = self
            .program
            .mix
            .types
            .iter()
            .copied()
            .filter(|&(_, ty)| fits(ty))
            .collect();
        (!types.is_empty()).then(|| self.program.dice.weighted(&types))
    }

    /// The spread of a new statement's values.
    pub(super) fn any_spread(&mut self) -> Spread {
        if self.chance(self.program.mix.uniform) {
            Spread::SameWay
        } else {
            Spread::Divergent
        }
    }

    /// A value for a statement.
    pub(super) fn value(&mut self, ty: Type, spread: Spread) -> Value {
        let depth = self.program.dice.between(1, self.program.mix.depth);
        match self.chance(self.program.mix.reuse) {
            true => self.operand(Want { ty, spread, depth }, ty),
            false => self.compute(Want { ty, spread, depth }),
        }
    }

    /// A value for a statement that has no use for a large expression.
    pub(super) fn small(&mut self, ty: Type, spread: Spread) -> Value {
        let depth = self.dice().between(1, 2);
        self.operand(Want { ty, spread, depth }, ty)
    }

    /// An operand of the instruction that answers `user`. It is no constant, unless the instruction has no better.
    pub(super) fn variable(&mut self, user: Want, ty: Type) -> Value {
        let mut want = Want {
            ty,
            depth: user.depth.saturating_sub(1),
            ..user
        };
        if self.chance(self.program.mix.uniform / 2) {
            want.spread = want.spread.min(Spread::SameWay);
        }
        let is_pending = self
            .scope
            .iter()
            .any(|(value, is_used)| !is_used && value.ty == ty);
        if self.chance(self.program.mix.reuse + if is_pending { 30 } else { 0 })
            && let Some(earlier) = self.earlier(want)
        {
            return earlier;
        }
        let value = self.compute(want);
        if self.chance(self.program.mix.reuse) && value.text.starts_with('%') {
            self.scope.push((value.clone(), true));
        }
        value
    }

    /// As [`Self::variable`], or a constant.
    pub(super) fn operand(&mut self, user: Want, ty: Type) -> Value {
        if !ty.is_bool() && self.chance(self.program.mix.constant) {
            self.literal(ty)
        } else {
            self.variable(user, ty)
        }
    }

    /// Two operands, of which at most one is a constant. Now and then one is the other, or is made from it.
    pub(super) fn operands(&mut self, user: Want, ty: Type) -> [Value; 2] {
        let first = self.variable(user, ty);
        let second = match self.dice().between(0, 15) {
            14 => first.clone(),
            15 => self.opposite(&first),
            _ if !ty.is_bool() && self.chance(self.program.mix.constant) => self.literal(ty),
            _ => self.operand(user, ty),
        };
        if self.chance(20) {
            [second, first]
        } else {
            [first, second]
        }
    }

    pub(super) fn literal(&mut self, ty: Type) -> Value {
        Value {
            text: constant(self.dice(), ty),
            ty,
            spread: Spread::Uniform,
        }
    }

    /// A value in scope, by preference one that nothing has used, or else a recent one.
    fn earlier(&mut self, want: Want) -> Option<Value> {
        let fits = |value: &Value| value.ty == want.ty && value.spread <= want.spread;
        let mut choices: Vec<_> = (0..self.scope.len())
            .rev()
            .filter(|&index| fits(&self.scope[index].0))
            .collect();
        choices.sort_by_key(|&index| self.scope[index].1);
        let position = self
            .dice()
            .index(choices.len())
            .min(self.dice().index(choices.len()));
        let (value, is_used) = &mut self.scope[*choices.get(position)?];
        *is_used = true;
        Some(value.clone())
    }

    /// A value that takes no arithmetic: an earlier one, a parameter, or one from memory.
    fn leaf(&mut self, want: Want) -> Value {
        let Want { ty, spread, .. } = want;
        let is_new = self.role != Role::Fragment && self.fuel > 0 && self.chance(50);
        if let Some(earlier) = (!is_new).then(|| self.earlier(want)).flatten() {
            return earlier;
        }
        if ty.is_bool() {
            let [a, b] = self.operands(Want { depth: 0, ..want }, Type::I32.times(ty.len));
            return self.compare(&a, &b);
        }
        let is_uniform = spread < Spread::Divergent;
        let dwords = |values: &[Value]| {
            let alike = values
                .iter()
                .filter(|param| (param.spread == Spread::Uniform) == is_uniform);
            alike.map(|param| param.ty.bits().div_ceil(32)).sum::<u32>() + ty.bits().div_ceil(32)
        };
        let is_param = match self.role {
            Role::Fragment => return self.literal(ty),
            Role::Kernel => is_uniform && self.params.len() < 8,
            Role::Function { is_called: true }
                if is_uniform && !self.program.mix.passes_in_sgprs =>
            {
                false
            }
            _ if is_uniform => ty.width() >= 32 && dwords(&self.params) <= MOST_UNIFORM_DWORDS,
            Role::Function { .. } => dwords(&self.params) <= 40,
            _ => ty.width() >= 32 && dwords(&self.params) <= 12,
        };
        if !is_param {
            let value = self.load_input(ty, is_uniform);
            self.scope.push((value.clone(), true));
            return value;
        }
        let param = Value {
            text: format!("%a{}", self.params.len()),
            ty,
            spread: if is_uniform { Spread::Uniform } else { spread },
        };
        self.params.push(param.clone());
        // A parameter stays in scope when the block's values leave it.
        self.scope.insert(0, (param.clone(), true));
        param
    }

    /// A new value, unless the depth or the fuel is used up.
    pub(super) fn compute(&mut self, want: Want) -> Value {
        for _ in 0..if want.depth == 0 || self.fuel == 0 {
            0
        } else {
            8
        } {
            let recipe = self.program.dice.weighted(&self.program.mix.recipes);
            if let Some(value) = self.follow(recipe, want) {
                return value;
            }
        }
        self.leaf(want)
    }

    /// A recipe that does not suit the request emits nothing.
    fn follow(&mut self, recipe: Recipe, want: Want) -> Option<Value> {
        match recipe {
            Recipe::Load => self.load(want),
            Recipe::Atomic => self.atomic_value(want),
            Recipe::Address => self.address_bits(want),
            Recipe::Pin => self.pin(want),
            Recipe::Intrinsic | Recipe::Matrix => {
                self.target_intrinsic(want, recipe == Recipe::Matrix)
            }
            Recipe::LaneMask => self.lane_mask(want),
            Recipe::ReadLane => self.read_lane(want),
            Recipe::Permute => self.permute(want),
            Recipe::WholeWave => self.whole_wave(want),
            Recipe::Graphics => self.graphics_value(want),
            _ => self.arithmetic(recipe, want),
        }
    }
}
