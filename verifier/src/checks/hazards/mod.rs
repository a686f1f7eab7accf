//! Hazards: the rules of kind `hazard`, for dependencies that the hardware does not check.
//!
//! A rule's first instruction opens a hazard on a register. Each later instruction ages it, closes it, or breaks the
//! rule. The state is the set of hazards that are open on some path, each with its age, so paths are never mixed.
//! Ages and registers are few, which bounds the set.

mod gcn;
mod gfx1250;
mod matrix;
mod rdna;
mod sgprs;

use laneproof_mir::{
    Bank, Features, InstrRef, OpFlags, OpName, Opcode, PhysReg, Subtarget, UnitSet, op,
};

use super::executed::{Code, Executed, Found, State, is_assembly};
pub(super) use sgprs::check as check_sgprs;

/// Who says that the hardware needs a rule.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    /// The table of software-inserted wait states in the CDNA manuals.
    WaitStateTable,
    /// The table of required NOPs for matrix opcodes in the CDNA manuals.
    MatrixTable,
    /// The hazards in the ISA notes of Mesa's ACO compiler.
    Aco,
    /// Only LLVM. To break such a rule is `unknown`, not `refuted`.
    Llvm,
}

struct Rule {
    name: &'static str,
    source: Source,
    applies: fn(&Subtarget) -> bool,
    /// The registers on which an instruction opens the hazard. One that concerns no register has `$noreg`.
    opens: fn(&Executed) -> Vec<PhysReg>,
    ends: Ends,
}

enum Ends {
    /// After at most so many wait states. The function gives those that a pair of instructions needs.
    After(u8, fn(&Pair) -> u8),
    /// The same, or sooner for the part of the register that has a newer hazard under this rule.
    AfterLatest(u8, fn(&Pair) -> u8),
    /// When the function says so.
    When(fn(&Pair) -> Next),
}

/// An open hazard, and the instruction that meets it.
struct Pair<'a> {
    first: &'a Executed<'a>,
    reg: PhysReg,
    /// The wait states between the two, or the rule's own count.
    age: u8,
    /// A second register that the rule remembers.
    other: PhysReg,
    second: &'a Executed<'a>,
    subtarget: &'a Subtarget,
}

impl Pair<'_> {
    /// Whether the second instruction touches only the part of the register that has a newer hazard.
    fn is_superseded(&self) -> bool {
        let regs = self
            .second
            .instr
            .regs()
            .filter_map(|operand| operand.reg.phys());
        let mut touched = regs.filter(|reg| reg.overlaps(self.reg));
        self.other != PhysReg::NONE && touched.all(|reg| self.other.contains(reg))
    }
}

enum Next {
    Open(u8),
    /// It stays open with the first age, and also with the second for each VGPR that the instruction writes.
    Forks(Option<u8>, u8),
    Closed,
    Broken,
}

#[derive(Clone, Copy)]
struct Hazard {
    rule: &'static Rule,
    reg: PhysReg,
    other: PhysReg,
    age: u8,
    first: InstrRef,
}

#[derive(Clone, Default)]
struct Hazards(Vec<Hazard>);

impl Hazards {
    fn add(&mut self, new: Hazard) -> bool {
        // A hazard that no count ends forgets which instruction opened it, or a long run of them would pile up.
        let is_new = !self.0.iter().any(|old| {
            std::ptr::eq(old.rule, new.rule)
                && (old.reg, old.other, old.age) == (new.reg, new.other, new.age)
                && (old.first == new.first || matches!(new.rule.ends, Ends::When(_)))
        });
        if is_new {
            self.0.push(new);
        }
        is_new
    }
}

impl State for Hazards {
    fn join(&mut self, other: &Self) -> bool {
        (other.0.iter()).fold(false, |has_changed, &hazard| self.add(hazard) | has_changed)
    }
}

fn wait_states(executed: &Executed) -> u8 {
    match executed.opcode {
        op::S_NOP => (executed.immediate().unwrap_or(0) & 15) as u8 + 1,
        // The callee has at least its wait and its return.
        _ if executed.is(OpFlags::CALL) => 3,
        // Inline assembly may be empty.
        opcode => u8::from(!is_assembly(opcode)),
    }
}

fn rules() -> impl Iterator<Item = &'static Rule> {
    [gcn::RULES, matrix::RULES, rdna::RULES, gfx1250::RULES]
        .into_iter()
        .flatten()
}

pub(super) fn check(code: &Code) -> Found {
    let subtarget = &code.function.subtarget;
    let rules: Vec<&Rule> = rules().filter(|rule| (rule.applies)(subtarget)).collect();
    let mut found = Found::default();
    code.forward(Hazards::default(), |state, at, second| {
        if second.is(OpFlags::META) {
            return;
        }
        let mut forks = Vec::new();
        state.0.retain_mut(|hazard| {
            let pair = Pair {
                first: &code[hazard.first],
                reg: hazard.reg,
                age: hazard.age,
                other: hazard.other,
                second,
                subtarget,
            };
            let age = match hazard.rule.ends {
                Ends::After(most, needed) | Ends::AfterLatest(most, needed) => {
                    let needed = needed(&pair);
                    if needed > pair.age && !pair.is_superseded() {
                        let lack = format_args!("with {} of {needed} wait states", pair.age);
                        report(hazard, &pair, at, lack, &mut found);
                    }
                    Some(pair.age + wait_states(second)).filter(|&age| age < most)
                }
                Ends::When(next) => match next(&pair) {
                    Next::Open(age) => Some(age),
                    Next::Forks(own, age) => {
                        let written = vector_writes(second).into_iter();
                        forks.extend(written.map(|other| Hazard {
                            other,
                            age,
                            ..*hazard
                        }));
                        own
                    }
                    Next::Closed => None,
                    Next::Broken => {
                        let lack = format_args!("with nothing between that resolves it");
                        report(hazard, &pair, at, lack, &mut found);
                        None
                    }
                },
            };
            age.map(|age| hazard.age = age).is_some()
        });
        for &rule in &rules {
            forks.extend((rule.opens)(second).into_iter().map(|reg| Hazard {
                rule,
                reg,
                other: PhysReg::NONE,
                age: 0,
                first: at,
            }));
        }
        for hazard in forks {
            if matches!(hazard.rule.ends, Ends::AfterLatest(..)) {
                state.0.retain_mut(|old| {
                    let is_met =
                        std::ptr::eq(old.rule, hazard.rule) && hazard.reg.overlaps(old.reg);
                    if is_met {
                        old.other = hazard.reg;
                    }
                    !(is_met && hazard.reg.contains(old.reg))
                });
            }
            state.add(hazard);
        }
    });
    if let Some((at, what)) = without_rules(code) {
        found.doubt(Some(at), || {
            format!(
                "there is no model of the hazards of {what} on {}",
                subtarget.cpu()
            )
        });
    }
    found
}

fn report(
    hazard: &Hazard,
    pair: &Pair,
    at: InstrRef,
    lack: std::fmt::Arguments,
    found: &mut Found,
) {
    let message = || {
        let on = match pair.reg {
            PhysReg::NONE => String::new(),
            reg => format!(" on {reg}"),
        };
        format!(
            "{} follows {} in {}{on}, {lack}",
            pair.second.opcode, pair.first.opcode, hazard.first.block
        )
    };
    match hazard.rule.source {
        Source::Llvm => found.doubt(Some(at), || {
            format!(
                "{}, a hazard that only LLVM knows ({})",
                message(),
                hazard.rule.name
            )
        }),
        _ => found.fault(hazard.rule.name, at, message),
    }
}

/// An instruction that has hazards which no rule covers.
fn without_rules(code: &Code) -> Option<(InstrRef, &'static str)> {
    let subtarget = &code.function.subtarget;
    let is_gfx90a = subtarget.has(Features::GFX90A_INSTS) && !subtarget.has(Features::GFX940_INSTS);
    let touched = std::cell::LazyCell::new(|| {
        let mut touched = UnitSet::new();
        let operands = code.function.instrs().flat_map(|(_, instr)| instr.regs());
        operands
            .filter_map(|operand| operand.reg.phys())
            .for_each(|reg| touched.insert(reg));
        touched
    });
    // The last VGPR of the wave's allocation, which grows in blocks of eight.
    let may_be_last = |reg: PhysReg| {
        reg.bank() == Bank::Vgpr
            && reg.index() % 8 == 7
            && !touched.overlaps(PhysReg::vgpr(reg.index() + 1))
    };
    code.instrs().find_map(|(at, executed)| {
        let what = match executed.opcode {
            _ if subtarget.has(Features::GFX1250_INSTS) => gfx1250::without_rules(code, at)?,
            _ if executed.is(OpFlags::MIMG) && rdna::is_rdna1(subtarget) => "image instructions",
            _ if executed.is(OpFlags::EXP) && subtarget.has(Features::EXPORT_PRIORITY) => "exports",
            opcode
                if is_gfx90a
                    && shifts_64_bits(opcode)
                    && executed
                        .instr
                        .operand(OpName::Src0)?
                        .as_phys()
                        .is_some_and(may_be_last) =>
            {
                "a 64-bit shift by the last VGPR"
            }
            _ => return None,
        };
        Some((at, what))
    })
}

pub(super) fn shifts_64_bits(opcode: Opcode) -> bool {
    matches!(
        opcode,
        op::V_LSHLREV_B64_e64 | op::V_LSHRREV_B64_e64 | op::V_ASHRREV_I64_e64
    )
}

/// An SGPR, or a special register that an operand can name in its place.
fn is_scalar(reg: PhysReg) -> bool {
    !reg.is_vector() && !matches!(reg, PhysReg::SCC | PhysReg::MODE)
}

fn writes_where(executed: &Executed, test: impl Fn(PhysReg) -> bool) -> Vec<PhysReg> {
    executed
        .writes
        .iter()
        .copied()
        .filter(|&reg| test(reg))
        .collect()
}

fn reads_where(executed: &Executed, test: impl Fn(PhysReg) -> bool) -> Vec<PhysReg> {
    executed
        .reads
        .iter()
        .map(|read| read.reg)
        .filter(|&reg| test(reg))
        .collect()
}

/// The VGPRs and AGPRs that a VALU instruction writes.
fn vector_writes(executed: &Executed) -> Vec<PhysReg> {
    writes_where(executed, |reg| {
        executed.is(OpFlags::VALU) && reg.is_vector()
    })
}

/// The scalar registers that a VALU instruction writes.
fn scalar_writes(executed: &Executed) -> Vec<PhysReg> {
    writes_where(executed, |reg| executed.is(OpFlags::VALU) && is_scalar(reg))
}

/// EXEC, if a VALU instruction writes it.
fn exec_writes(executed: &Executed) -> Vec<PhysReg> {
    writes_where(executed, |reg| {
        executed.is(OpFlags::VALU) && reg.overlaps(PhysReg::EXEC)
    })
}

fn opens_if(condition: bool) -> Vec<PhysReg> {
    Vec::from_iter(condition.then_some(PhysReg::NONE))
}

fn needs(count: u8, condition: bool) -> u8 {
    if condition { count } else { 0 }
}

fn permutes_lanes(executed: &Executed) -> bool {
    matches!(
        executed.opcode.stem(),
        "V_PERMLANE16_B32"
            | "V_PERMLANEX16_B32"
            | "V_PERMLANE64_B32"
            | "V_PERMLANE16_VAR_B32"
            | "V_PERMLANEX16_VAR_B32"
            | "V_PERMLANE16_SWAP_B32"
            | "V_PERMLANE32_SWAP_B32"
    )
}

/// A field of `S_WAITCNT_DEPCTR`, as its mask.
#[derive(Clone, Copy)]
enum Dependency {
    SaSdst = 1,
    VaVcc = 1 << 1,
    VmVsrc = 7 << 2,
    VaSdst = 7 << 9,
    VaVdst = 15 << 12,
}

fn drains(executed: &Executed, field: Dependency) -> bool {
    executed.opcode == op::S_WAITCNT_DEPCTR
        && executed
            .immediate()
            .is_some_and(|bits| bits & field as i64 == 0)
}

#[cfg(test)]
mod tests {
    use super::{Source, rules};

    #[test]
    fn the_docs_list_each_rule_with_its_source() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/waits-and-hazards.md");
        let page = std::fs::read_to_string(path).unwrap();
        for rule in rules() {
            let source = match rule.source {
                Source::WaitStateTable => "| CDNA |",
                Source::MatrixTable => "| Matrix |",
                Source::Aco => "| ACO |",
                Source::Llvm => "| LLVM |",
            };
            let start = format!("| `{}` |", rule.name);
            let is_row = |line: &str| line.starts_with(&start) && line.ends_with(source);
            assert!(page.lines().any(is_row), "{}", rule.name);
        }
    }
}
