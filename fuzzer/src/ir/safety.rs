//! Finds what might be undefined behaviour, poison, a race or an endless loop.
//!
//! A failure on a program with undefined behaviour is no bug that LLVM will fix, and most edits of a sound program
//! give it some: an index loses its mask, an array its initial value, a loop its counter. So each instruction that has
//! a precondition must show from the text that it holds, by upper bounds on integers and by following each pointer to
//! its object. A generated program leaves no doubt, and an edit of any program must not add one.
//!
//! The analysis assumes this of a launch: there is one work-group, and the memory behind a pointer parameter is
//! initialized, aligned to 16, and apart from that of the others. It has [`SLOT`] bytes unless `dereferenceable` says
//! otherwise. They are the lane's own if the parameter is divergent; a uniform one has as many for each work-item.

use std::collections::HashMap;

use super::flow::{Divergence, Flow};
use super::module::defined_by;
use super::types::{Type, address_space, integers, sequence, stride};
use super::words::{argument_of, words};
use super::{Function, Instr, Module, Operand, Param};

/// The bytes behind a pointer parameter, for each lane.
pub const SLOT: u64 = 256;
/// The most rounds of a loop that counts as ending soon.
const MOST_ROUNDS: u64 = 64;
/// The most elements of a dynamic allocation.
const MOST_ELEMENTS: u64 = 1024;
/// How far a value is followed back.
const DEPTH: u32 = 8;
/// The flags that make a result poison if their promise is broken.
const PROMISES: [&str; 9] = [
    "nsw", "nuw", "exact", "disjoint", "nneg", "samesign", "nnan", "ninf", "fast",
];

/// An instruction whose precondition does not show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Doubt {
    /// The instruction.
    pub instr: String,
    /// What might happen.
    pub risk: &'static str,
    /// Whether it happens whenever the instruction runs.
    pub is_certain: bool,
}

/// Where a pointer may point.
#[derive(Clone, Copy)]
struct Pointer<'a> {
    object: &'a str,
    size: u64,
    /// The least and the greatest offset.
    offsets: [u64; 2],
    align: u64,
    /// Whether no other lane has these bytes.
    is_own: bool,
    is_initialized: bool,
}

struct Analysis<'a> {
    module: &'a Module,
    function: &'a Function,
    flow: Flow,
    divergence: Divergence<'a>,
    definitions: HashMap<&'a str, &'a Instr>,
}

/// The doubts about a module.
pub fn doubts(module: &Module) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    for function in &module.functions {
        let analysis = Analysis::new(module, function);
        for (block, instrs) in function
            .blocks
            .iter()
            .map(|block| &block.instrs)
            .enumerate()
        {
            for (position, instr) in instrs.iter().enumerate() {
                let risk = analysis.risk(instr, block, position).err();
                doubts.extend(risk.map(|risk| Doubt {
                    instr: instr.to_string(),
                    risk,
                    is_certain: instr.operands().any(|operand| is_fatal(instr, operand)),
                }));
            }
        }
    }
    doubts
}

/// What, besides a target's intrinsics, would keep a module's lanes from being run one after another for one result.
pub(crate) fn lane_dependence(module: &Module) -> Option<&'static str> {
    let text = module.to_string();
    if [
        "preserve-sign",
        "amdgpu-ieee",
        "dx10-clamp",
        "-fp-math\"=\"true",
    ]
    .iter()
    .any(|mode| text.contains(mode))
    {
        return Some("a float mode that the host lacks");
    }
    module.functions.iter().find_map(|function| {
        let analysis = Analysis::new(module, function);
        function.instrs().find_map(|instr| {
            let is_used = function
                .mentions()
                .any(|name| Some(name) == instr.result.as_deref());
            let shared = access(instr)
                .and_then(|(address, _)| analysis.pointer(address.value))
                .filter(|pointer| !pointer.is_own);
            let sees_others = shared.is_some_and(|pointer| {
                is_used && (instr.opcode() != "load" || pointer.object.starts_with('@'))
            });
            let reads_first = instr
                .intrinsic()
                .is_some_and(|name| name.starts_with("amdgcn.readfirstlane"));
            let is_loose = ["nsz", "contract", "arcp", "afn", "reassoc"]
                .iter()
                .any(|flag| instr.has(flag))
                || matches!(
                    instr.opcode(),
                    "fptosi" | "fptoui" | "fdiv" | "frem" | "ptrtoint"
                )
                || instr.intrinsic().is_some_and(|name| {
                    ["fmuladd", "sqrt", "canonicalize"]
                        .iter()
                        .any(|start| name.starts_with(start))
                });
            match () {
                () if sees_others
                    || reads_first && !analysis.divergence.is_uniform(instr.operand(0)?.value) =>
                {
                    Some("reading another lane's value")
                }
                () => is_loose.then_some("a result that the IR leaves open"),
            }
        })
    })
}

/// Whether an edited module is no more doubtful than one with these doubts.
pub(super) fn is_as_safe(edited: &Module, before: &[Doubt]) -> bool {
    let after = doubts(edited);
    let count = |doubts: &[Doubt], like: &Doubt| {
        doubts
            .iter()
            .filter(|doubt| (doubt.risk, doubt.is_certain) == (like.risk, like.is_certain))
            .count()
    };
    after
        .iter()
        .all(|doubt| count(&after, doubt) <= count(before, doubt))
}

/// Whether a doubtful instruction has this operand as a constant, so that nothing is left to the input.
fn is_fatal(instr: &Instr, operand: Operand) -> bool {
    let deciding = match instr.opcode() {
        "load" | "br" | "atomicrmw" | "cmpxchg" => 0,
        "insertelement" => 2,
        "udiv" | "urem" | "sdiv" | "srem" | "shl" | "lshr" | "ashr" | "extractelement"
        | "store" => 1,
        _ => return false,
    };
    let is_flagged = PROMISES.iter().any(|flag| instr.has(flag));
    !is_flagged
        && instr.operand(deciding) == Some(operand)
        && (operand.ty == "label" || !operand.value.contains(['%', '@']))
}

fn require(holds: bool, risk: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(risk) }
}

fn is_barrier(instr: &Instr) -> bool {
    instr.intrinsic() == Some("amdgcn.s.barrier")
}

/// The address that an instruction reads or writes, and the number of bytes.
fn access(instr: &Instr) -> Option<(Operand<'_>, Option<u64>)> {
    let bytes = |ty| {
        Type::parse(ty)
            .map(|ty| ty.bytes().into())
            .or_else(|| stride(ty))
    };
    Some(match instr.opcode() {
        "load" => (instr.operand(0)?, bytes(instr.first_type())),
        "store" => (instr.operand(1)?, bytes(instr.operand(0)?.ty)),
        "atomicrmw" | "cmpxchg" => (instr.operand(0)?, bytes(instr.operand(1)?.ty)),
        _ if instr.intrinsic()?.starts_with("memset") => {
            (instr.operand(0)?, instr.operand(2)?.value.parse().ok())
        }
        _ => return None,
    })
}

fn bytes_behind(param: &Param) -> u64 {
    let copied = param
        .attributes
        .split_once("byval(")
        .and_then(|(_, rest)| stride(rest.split_once(')')?.0));
    copied
        .or(argument_of(&param.attributes, "dereferenceable"))
        .unwrap_or(SLOT)
}

impl<'a> Analysis<'a> {
    fn new(module: &'a Module, function: &'a Function) -> Self {
        let flow = Flow::new(function);
        let definitions = function
            .instrs()
            .filter_map(|instr| Some((instr.result.as_deref()?, instr)));
        Self {
            module,
            function,
            divergence: Divergence::new(function, &flow),
            flow,
            definitions: definitions.collect(),
        }
    }

    /// The instruction that defines a value, if it has this opcode.
    fn made_by(&self, value: &str, opcode: &str) -> Option<&'a Instr> {
        self.definitions
            .get(value)
            .copied()
            .filter(|instr| instr.opcode() == opcode)
    }

    /// The least and the greatest that an element of an integer can be, unsigned.
    fn range(&self, value: Operand, depth: u32) -> [u64; 2] {
        if let Some(elements) = integers(value.ty, value.value) {
            let elements = elements.into_iter();
            return [
                elements.clone().min().unwrap_or(0),
                elements.max().unwrap_or(0),
            ];
        }
        let all = Type::parse(value.ty)
            .map_or(u64::MAX, |ty| u64::MAX >> 64u32.saturating_sub(ty.width()));
        let Some(instr) = self.definitions.get(value.value).filter(|_| depth > 0) else {
            return [0, all];
        };
        let of = |index| {
            instr
                .operand(index)
                .map_or([0, all], |operand| self.range(operand, depth - 1))
        };
        let filled = |most: u64| u64::MAX.checked_shr(most.leading_zeros()).unwrap_or(0);
        match instr.opcode() {
            "and" => [0, of(0)[1].min(of(1)[1])],
            "or" => {
                let (a, b) = (of(0), of(1));
                [a[0].max(b[0]), filled(a[1] | b[1])]
            }
            "zext" => of(0),
            "lshr" => [0, of(0)[1] >> of(1)[0].min(63)],
            _ => [0, all],
        }
    }

    fn is_below(&self, value: Option<Operand>, limit: u64) -> bool {
        value.is_some_and(|value| self.range(value, DEPTH)[1] < limit)
    }

    fn object(&self, name: &'a str) -> Option<Pointer<'a>> {
        let whole = |size, align, is_own, is_initialized| {
            Some(Pointer {
                object: name,
                size,
                offsets: [0, 0],
                align,
                is_own,
                is_initialized,
            })
        };
        if let Some(param) = self.function.params.iter().find(|param| param.name == name) {
            let is_own = !self.divergence.is_uniform(name) || address_space(&param.ty) == Some(5);
            return whole(bytes_behind(param), 16, is_own, true);
        }
        if let Some(alloca) = self.made_by(name, "alloca") {
            let count = alloca
                .operand(0)
                .map_or(1, |count| self.range(count, DEPTH)[0]);
            return whole(
                stride(alloca.first_type())?.checked_mul(count)?,
                alloca.alignment()?,
                true,
                false,
            );
        }
        let line = self
            .module
            .globals
            .iter()
            .find(|line| line.starts_with('@') && defined_by(line) == Some(name))?;
        let size = words(line)
            .into_iter()
            .find_map(|word| stride(&line[word]))?;
        whole(
            size,
            line.rsplit_once("align ")?.1.parse().ok()?,
            false,
            !line.contains("addrspace(3)"),
        )
    }

    fn pointer(&self, value: &'a str) -> Option<Pointer<'a>> {
        self.follow(value, DEPTH)
    }

    fn follow(&self, value: &'a str, depth: u32) -> Option<Pointer<'a>> {
        let Some(instr) = self
            .definitions
            .get(value)
            .filter(|instr| instr.opcode() != "alloca")
        else {
            return self.object(value);
        };
        let mut pointer = self.follow(instr.operand(0)?.value, depth.checked_sub(1)?)?;
        if instr.opcode() == "addrspacecast" {
            return Some(pointer);
        }
        let index = instr
            .operand(1)
            .filter(|_| instr.opcode() == "getelementptr" && instr.operands().len() == 2)?;
        let step = stride(instr.first_type()).filter(|&step| step > 0)?;
        let is_work_item = |instr: &&Instr| instr.intrinsic() == Some("amdgcn.workitem.id.x");
        if !pointer.is_own
            && pointer.offsets == [0, 0]
            && self
                .made_by(index.value, "call")
                .filter(is_work_item)
                .is_some()
        {
            let has_room = if pointer.object.starts_with('@') {
                step * 256 <= pointer.size
            } else {
                step == SLOT
            };
            let align = pointer.align.min(1 << step.trailing_zeros());
            return has_room.then_some(Pointer {
                size: step,
                align,
                is_own: true,
                ..pointer
            });
        }
        let [least, most] = self
            .range(index, DEPTH)
            .map(|index| index.saturating_mul(step));
        pointer.offsets = [
            pointer.offsets[0].checked_add(least)?,
            pointer.offsets[1].checked_add(most)?,
        ];
        let moved = if least == most { most } else { step };
        pointer.align = pointer.align.min(1 << moved.trailing_zeros().min(32));
        (pointer.offsets[1] <= pointer.size).then_some(pointer)
    }

    /// Whether one write that has always run before covers all that `bytes` from the pointer may reach.
    fn is_written(&self, pointer: Pointer, bytes: u64, block: usize, position: usize) -> bool {
        let writes = self
            .flow
            .before(self.function, block, position)
            .filter(|instr| instr.result.is_none());
        let mut writes = writes
            .filter_map(access)
            .filter_map(|(address, bytes)| self.pointer(address.value).zip(bytes));
        pointer.is_initialized
            || writes.any(|(to, written)| {
                let covers = to.offsets[1] <= pointer.offsets[0]
                    && pointer.offsets[1] + bytes <= to.offsets[0] + written;
                // What each work-item has written to its own part is all that any may read of the whole.
                to.object == pointer.object
                    && if to.is_own == pointer.is_own {
                        covers
                    } else {
                        written == to.size
                    }
            })
    }

    fn check_access(
        &self,
        instr: &'a Instr,
        block: usize,
        position: usize,
    ) -> Result<(), &'static str> {
        const OUTSIDE: &str = "an access outside its object";
        let Some((address, bytes)) = access(instr) else {
            return Ok(());
        };
        let (pointer, bytes) = self.pointer(address.value).zip(bytes).ok_or(OUTSIDE)?;
        require(
            pointer.offsets[1].saturating_add(bytes) <= pointer.size,
            OUTSIDE,
        )?;
        require(
            instr.alignment().unwrap_or(1) <= pointer.align,
            "a misaligned access",
        )?;
        let reads = instr.result.is_some();
        require(
            !reads || self.is_written(pointer, bytes, block, position),
            "a read of uninitialized memory",
        )?;
        if pointer.is_own || instr.opcode() != "load" && reads {
            return Ok(());
        }
        let writes = |other: &'a Instr| {
            let mut pointers = other
                .operands()
                .filter_map(|operand| self.pointer(operand.value));
            other.has_effect()
                && other.opcode() != "load"
                && pointers.any(|other| other.object == pointer.object)
        };
        let is_fenced = |side: Vec<&'a Instr>| {
            let mut order = side
                .into_iter()
                .filter(|other| is_barrier(other) || other.opcode() == "fence" || writes(other));
            let mut next = || {
                order
                    .next()
                    .map(|other| (other.opcode(), is_barrier(other)))
            };
            [next(), next(), next()]
                == [("fence", false), ("call", true), ("fence", false)].map(Some)
        };
        let (earlier, later) = self.function.blocks[block].instrs.split_at(position);
        let is_between_barriers =
            || is_fenced(earlier.iter().rev().collect()) && is_fenced(later.iter().collect());
        require(
            reads && (!self.function.instrs().any(writes) || is_between_barriers()),
            "a race",
        )
    }

    /// Whether the edge is taken only while a counter, which starts anew before the loop, is below a small limit.
    fn is_counted(&self, from: usize, to: usize) -> Option<()> {
        let [latch, header] = [from, to].map(|block| &self.function.blocks[block]);
        let branch = latch
            .instrs
            .last()
            .filter(|branch| branch.opcode() == "br")?;
        let stays = matches!(branch.targets()[..], [first, second] if first == header.label && second != first);
        let condition = branch.operand(0)?.value;
        let condition = self
            .made_by(condition, "and")
            .and_then(|both| both.operand(0))
            .map_or(condition, |first| first.value);
        let test = self
            .made_by(condition, "icmp")
            .filter(|test| test.has("ult"))?;
        let next = test.operand(0)?.value;
        let step = self
            .made_by(next, "add")
            .filter(|step| step.operand(1).is_some_and(|by| by.value == "1"))?;
        let counter = header
            .instrs
            .iter()
            .find(|phi| phi.result.as_deref() == step.operand(0).map(|own| own.value))?;
        let is_fed = counter.incoming().contains(&(next, &latch.label));
        (stays && is_fed && self.is_below(test.operand(1), MOST_ROUNDS)).then_some(())
    }

    fn check_call(
        &self,
        instr: &'a Instr,
        block: usize,
        position: usize,
    ) -> Result<(), &'static str> {
        const DIVERGENT: &str = "a divergent value where a uniform one is required";
        let is_uniform = |index| {
            instr
                .operand(index)
                .is_some_and(|operand| self.divergence.is_uniform(operand.value))
        };
        if let Some(constraints) = instr.constraints() {
            return require(
                !constraints.starts_with("=s,0") && constraints != "s" || is_uniform(0),
                DIVERGENT,
            );
        }
        if let Some(name) = instr.intrinsic() {
            require(
                !is_barrier(instr) || self.divergence.has_all_lanes(block),
                "a barrier that only some lanes reach",
            )?;
            let uniform: &[usize] = match name.split('.').nth(1).unwrap_or_default() {
                "readlane" => &[1],
                "writelane" => &[0, 1],
                "inverse" => &[0],
                "permlane16" | "permlanex16" => &[2, 3],
                _ => &[],
            };
            let is_partial = ["ctlz", "cttz", "abs"]
                .iter()
                .any(|start| name.starts_with(start));
            require(
                !is_partial || instr.operand(1).is_some_and(|flag| flag.value == "false"),
                "poison",
            )?;
            return require(uniform.iter().all(|&index| is_uniform(index)), DIVERGENT);
        }
        let name = instr.callee().unwrap_or_default();
        let chosen = self
            .made_by(name, "select")
            .and_then(|select| select.operand(1));
        let Some(callee) = self
            .module
            .function(chosen.map_or(name, |first| first.value))
        else {
            return require(name.starts_with('@'), "a call of an unknown address");
        };
        for (index, (param, argument)) in callee.params.iter().zip(instr.operands()).enumerate() {
            require(
                !param.attributes.contains("inreg") || is_uniform(index),
                DIVERGENT,
            )?;
            if address_space(&param.ty).is_some() {
                let bytes = bytes_behind(param);
                let is_sound = self.pointer(argument.value).is_some_and(|pointer| {
                    let is_private = self.made_by(pointer.object, "alloca").is_some();
                    pointer.is_own
                        && pointer.align >= 16
                        && pointer.offsets[1] + bytes <= pointer.size
                        && self.is_written(pointer, bytes, block, position)
                        && !(is_private && instr.has("tail") && !param.attributes.contains("byval"))
                });
                require(is_sound, "a pointer that the callee may not use")?;
            }
        }
        Ok(())
    }

    fn risk(&self, instr: &'a Instr, block: usize, position: usize) -> Result<(), &'static str> {
        let first = instr.operand(0).map_or("", |operand| operand.ty);
        let width = Type::parse(first).map_or(0, Type::width);
        let index_fits = |index| {
            self.is_below(
                instr.operand(index),
                sequence(first).map_or(0, |(len, _)| len),
            )
        };
        require(
            instr.opcode() == "getelementptr" || !PROMISES.iter().any(|flag| instr.has(flag)),
            "poison",
        )?;
        require(
            !instr.text().contains("poison") && !instr.text().contains("undef"),
            "an undefined value",
        )?;
        self.check_access(instr, block, position)?;
        match instr.opcode() {
            "shl" | "lshr" | "ashr" => require(
                self.is_below(instr.operand(1), width.into()),
                "a shift by the width or more",
            ),
            "udiv" | "urem" | "sdiv" | "srem" => {
                let [least, most] = instr
                    .operand(1)
                    .map_or([0, 0], |divisor| self.range(divisor, DEPTH));
                let may_overflow = instr.opcode().starts_with('s')
                    && most >= u64::MAX >> 64u32.saturating_sub(width.max(1));
                require(
                    least > 0 && !may_overflow,
                    "a division by zero, or one that overflows",
                )
            }
            "extractelement" => require(index_fits(1), "an index outside its vector"),
            "insertelement" => require(index_fits(2), "an index outside its vector"),
            "fptosi" | "fptoui" => {
                let mut users = self.function.instrs().filter(|user| {
                    user.operands()
                        .any(|operand| Some(operand.value) == instr.result.as_deref())
                });
                require(users.all(|user| user.opcode() == "freeze"), "poison")
            }
            "alloca" => require(
                instr.operands().len() == 0 || self.is_below(instr.operand(0), MOST_ELEMENTS),
                "a stack overflow",
            ),
            "call" => self.check_call(instr, block, position),
            "br" | "switch" => {
                // Every cycle has an edge that does not lead further down the text.
                let mut upwards = self.flow.successors[block]
                    .iter()
                    .filter(|&&to| to <= block);
                let is_cycle =
                    |to| self.flow.reach(to, |_, next| next > to).contains(&block) || to == block;
                require(
                    upwards.all(|&to| self.is_counted(block, to).is_some() || !is_cycle(to)),
                    "an endless loop",
                )
            }
            "unreachable" => Err("reaching `unreachable`"),
            _ => Ok(()),
        }
    }
}
