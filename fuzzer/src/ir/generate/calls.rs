//! Functions, their conventions and attributes, and calls between them.

use laneproof_mir::Generation;

use super::Setup;
use super::builder::{Builder, Program, Spread, Value, Want};
use super::memory::{PRIVATE, Region, WORK_ITEMS};
use super::mix::Statement;
use super::registers::Limits;
use crate::generate::Dice;
use crate::ir::types::Type;

/// What clang's attributor would say of a function that reads none of the implicit arguments.
const NO_IMPLICIT_ARGUMENTS: [&str; 10] = [
    "dispatch-ptr",
    "dispatch-id",
    "workgroup-id-x",
    "workgroup-id-y",
    "workgroup-id-z",
    "workitem-id-y",
    "workitem-id-z",
    "lds-kernel-id",
    "queue-ptr",
    "implicitarg-ptr",
];

/// The chance in percent, and an attribute that changes how floats behave.
const FLOAT_MODES: [(u32, &str); 5] = [
    (
        45,
        "\"denormal-fp-math-f32\"=\"preserve-sign,preserve-sign\"",
    ),
    (25, "\"denormal-fp-math\"=\"preserve-sign,preserve-sign\""),
    (30, "\"amdgpu-ieee\"=\"false\""),
    (6, "\"amdgpu-dx10-clamp\"=\"false\""),
    (20, "\"no-signed-zeros-fp-math\"=\"true\""),
];

/// The chance in percent, and an attribute that bears on one function's frame or code.
const OPTIONS: [(u32, &str); 7] = [
    (60, "nounwind"),
    (6, "\"frame-pointer\"=\"all\""),
    (5, "\"stackrealign\""),
    (3, "\"no-realign-stack\""),
    (4, "optsize"),
    (3, "minsize"),
    (5, "\"amdgpu-memory-bound\"=\"true\""),
];

/// What is being written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Kernel,
    /// With the end of its convention's name.
    Shader(&'static str),
    Function {
        is_called: bool,
    },
    /// An expression for another program.
    Fragment,
}

/// A function that later ones may call.
#[derive(Clone)]
pub(super) struct Callee {
    /// Functions with one signature. A call of two chooses between them by address.
    names: Vec<String>,
    convention: &'static str,
    result: Option<Type>,
    pointers: Vec<&'static str>,
    /// The attributes of a parameter that points to 16 bytes of the stack.
    private: Option<&'static str>,
    params: Vec<Value>,
}

/// The text of a program.
pub(super) fn program(setup: &Setup, dice: &mut Dice) -> String {
    let mut program = Program::new(setup, dice);
    let function = Role::Function { is_called: false };
    let role = match (setup.is_portable, setup.is_graphics()) {
        (true, _) => Role::Kernel,
        (_, false) => program.dice.weighted(&[(55, Role::Kernel), (45, function)]),
        (_, true) => program.dice.weighted(&[
            (45, Role::Shader("ps")),
            (20, Role::Shader("cs")),
            (5, Role::Shader("gs")),
            (30, function),
        ]),
    };
    let has_calls = program.mix.has(Statement::Call);
    program.limits = Limits::draw(&mut program, has_calls || role != Role::Kernel);
    let mut shared: Vec<_> = program.limits.attributes().collect();
    // Before gfx9, a cast to a flat address reads the apertures from the last two.
    let unread = if setup.is_from(Generation::Gfx9) {
        10
    } else {
        8
    };
    if !setup.is_graphics() && program.dice.chance(85) {
        shared.extend(
            NO_IMPLICIT_ARGUMENTS[..unread]
                .iter()
                .map(|name| format!("\"amdgpu-no-{name}\"")),
        );
    }
    let modes = FLOAT_MODES
        .iter()
        .filter(|(percent, _)| !setup.is_portable && program.dice.chance(*percent));
    shared.extend(modes.map(|(_, attribute)| (*attribute).to_owned()));

    let mut text = String::new();
    for index in 0..if has_calls {
        program.dice.pick(&[1, 1, 2])
    } else {
        0
    } {
        let fuel = program.dice.pick(&[4, 0, 8, 14]);
        text += &Builder::new(&mut program, Role::Function { is_called: true }, fuel)
            .function(&format!("@g{index}"), &shared);
    }
    let fuel = program.dice.pick(&[12, 20, 28, 40]);
    text += &Builder::new(&mut program, role, fuel).function("@f", &shared);
    program
        .globals
        .iter()
        .for_each(|line| text.extend([line, "\n"]));
    text
}

impl Callee {
    /// The parameters or arguments. `pointer` names what stands for each pointer.
    fn list(
        &self,
        role: Role,
        mut pointer: impl FnMut(&str) -> String,
        values: &[Value],
    ) -> String {
        let register = if role == Role::Kernel { "" } else { "inreg " };
        let pointers = self.pointers.iter().map(|&name| {
            let is_shared = matches!(name, "%table" | "%sums");
            format!(
                "ptr addrspace(1) noalias {}{}",
                if is_shared { register } else { "" },
                pointer(name)
            )
        });
        let mut list: Vec<_> = pointers.collect();
        list.extend(
            self.private
                .map(|attributes| format!("{PRIVATE} {attributes} {}", pointer("%private"))),
        );
        let values = self.params.iter().zip(values);
        list.extend(values.map(|(param, value)| {
            format!(
                "{} {}{}",
                param.ty,
                if param.spread == Spread::Uniform {
                    register
                } else {
                    ""
                },
                value.text
            )
        }));
        list.join(", ")
    }

    fn result_text(&self) -> String {
        self.result.map_or("void".to_owned(), |ty| ty.to_string())
    }
}

impl Builder<'_, '_, '_> {
    pub(super) fn is_fragment(&self) -> bool {
        self.role == Role::Fragment
    }

    fn convention(&mut self) -> &'static str {
        match self.role {
            Role::Kernel => "amdgpu_kernel ",
            Role::Shader("ps") => "amdgpu_ps ",
            Role::Shader("cs") => "amdgpu_cs ",
            Role::Shader(_) => "amdgpu_gs ",
            _ if self.setup().is_graphics() => "amdgpu_gfx ",
            _ => self.pick(&["", "fastcc ", ""]),
        }
    }

    /// Writes the function, and makes it known to later ones.
    fn function(mut self, name: &str, shared: &[String]) -> String {
        let (convention, is_called) = (
            self.convention(),
            self.role == Role::Function { is_called: true },
        );
        let role = self.role;
        self.result = match role {
            Role::Function { .. } if self.chance(70) => Some(self.any_type()),
            Role::Shader(_) if self.chance(50) => Some(Type::F32),
            _ => None,
        };
        let private = (is_called && self.chance(25))
            .then(|| self.pick(&["dereferenceable(16) align 16", "byval([4 x i32]) align 16"]));
        self.memory.regions.extend(private.map(|_| Region {
            pointer: "%private".to_owned(),
            ty: PRIVATE,
            bytes: 16,
        }));
        if is_called && self.chance(10) {
            // What follows this parameter is passed on the stack.
            let wide = Value {
                text: "%wide".to_owned(),
                ty: Type::I32.times(32),
                spread: Spread::Divergent,
            };
            self.params.push(wide);
        }
        if self.fuel > 0 {
            self.statements(12, 2);
        }
        if !is_called
            && !self.program.callees.is_empty()
            && self.lines.iter().all(|line| !line.contains("@g"))
        {
            self.call();
        }
        self.leave(convention);

        let mut callee = Callee {
            names: vec![name.to_owned()],
            convention,
            result: self.result,
            pointers: self.memory.params.clone(),
            private,
            params: self.params.clone(),
        };
        let mut attributes = shared.to_vec();
        let options = OPTIONS
            .iter()
            .filter(|(percent, _)| self.program.dice.chance(*percent));
        attributes.extend(options.map(|(_, attribute)| (*attribute).to_owned()));
        if self.role == Role::Kernel {
            let most = if self.program.mix.has(Statement::Synchronize) {
                WORK_ITEMS
            } else {
                self.pick(&[WORK_ITEMS, 64])
            };
            attributes.push(format!("\"amdgpu-flat-work-group-size\"=\"1,{most}\""));
        }
        let linkage = if is_called {
            self.pick(&["internal ", "hidden ", "internal ", ""])
        } else {
            ""
        };
        if is_called {
            attributes.push(self.pick(&["noinline norecurse", "noinline"]).to_owned());
        }
        let list = callee.list(self.role, str::to_owned, &callee.params);
        let header = |name: &str| {
            format!(
                "define {linkage}{convention}{} {name}({list}) {} {{\nentry:\n",
                callee.result_text(),
                attributes.join(" ")
            )
        };
        let body: Vec<_> = self
            .opening
            .iter()
            .chain(&self.lines)
            .map(String::as_str)
            .collect();
        let mut text = format!("{}{}\n}}\n", header(name), body.join("\n"));
        if is_called && self.chance(15) {
            let (other, result) = (
                format!("{name}b"),
                self.result.map(|ty| self.literal(ty).to_string()),
            );
            text += &format!(
                "{}ret {}\n}}\n",
                header(&other),
                result.as_deref().unwrap_or("void")
            );
            callee.names.push(other);
        }
        self.program.callees.push(callee);
        text
    }

    /// Returns from a branch. The values of `mark` stay in scope for the other blocks.
    pub(super) fn return_early(&mut self, mark: &[String]) {
        let result = self
            .result
            .map(|ty| self.small(ty, Spread::Divergent).to_string());
        self.close_scope(mark);
        self.emit(format!("ret {}", result.as_deref().unwrap_or("void")));
    }

    /// Returns at the end, perhaps with a tail call.
    fn leave(&mut self, convention: &str) {
        let fits = |callee: &&Callee| {
            callee.convention == convention
                && callee.result == self.result
                && callee.private.is_none()
        };
        let Some(callee) = self
            .program
            .callees
            .iter()
            .find(fits)
            .cloned()
            .filter(|_| self.chance(50))
        else {
            let result = self
                .result
                .map(|ty| self.value(ty, Spread::Divergent).to_string());
            self.close_scope(&[]);
            return self.emit(format!("ret {}", result.as_deref().unwrap_or("void")));
        };
        let call = format!("tail {}", self.call_of(&callee));
        self.close_scope(&[]);
        let result = match callee.result {
            Some(ty) => self.define(ty, &[], call).to_string(),
            None => {
                self.emit(call);
                "void".to_owned()
            }
        };
        self.emit(format!("ret {result}"));
    }

    fn call_of(&mut self, callee: &Callee) -> String {
        let argument = |param: &Value| match param.ty.len {
            32 => Value {
                text: "zeroinitializer".to_owned(),
                ..param.clone()
            },
            _ => self.operand(
                Want {
                    ty: param.ty,
                    spread: param.spread,
                    depth: 1,
                },
                param.ty,
            ),
        };
        let values: Vec<_> = callee.params.iter().map(argument).collect();
        let target = match &callee.names[..] {
            [first, second] => {
                let spread = self.any_spread();
                let condition = self.small(Type::I1, spread);
                self.named(format!("select {condition}, ptr {first}, ptr {second}"))
            }
            names => names[0].clone(),
        };
        let pointer = |name: &str| match name {
            "%private" => self.private_array().pointer,
            "%out" => self.own("%out").pointer,
            _ => self.own("%in").pointer,
        };
        let list = callee.list(Role::Function { is_called: true }, pointer, &values);
        format!(
            "call {}{} {target}({list})",
            callee.convention,
            callee.result_text()
        )
    }

    pub(super) fn call(&mut self) {
        let count = self.program.callees.len();
        let Some(callee) = self
            .program
            .callees
            .get(self.program.dice.index(count))
            .cloned()
        else {
            return;
        };
        let call = self.call_of(&callee);
        match callee.result {
            Some(ty) => {
                let result = self.define(ty, &[], call).spread(Spread::Divergent);
                self.scope.push((result, false));
            }
            None => self.emit(call),
        }
    }
}
