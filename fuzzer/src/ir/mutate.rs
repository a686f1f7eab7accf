//! Small changes to a program that keep it valid, and add no doubt about its behaviour.

use super::flow::{Divergence, Flow};
use super::generate::{Setup, Spread, Value, constant, expression};
use super::module::defined_by;
use super::safety::{doubts, is_as_safe};
use super::types::Type;
use super::{Function, Instr, Module};
use crate::generate::Dice;

/// The words of one group may stand for each other.
const RELATED: [&[&str]; 9] = [
    &["add", "sub", "mul", "and", "or", "xor"],
    &["shl", "lshr", "ashr"],
    &["udiv", "urem"],
    &["fadd", "fsub", "fmul"],
    &["zext", "sext"],
    &["sitofp", "uitofp"],
    &[
        "icmp eq", "icmp ne", "icmp ult", "icmp ugt", "icmp slt", "icmp sge",
    ],
    &["fcmp olt", "fcmp oge", "fcmp oeq", "fcmp une", "fcmp ugt"],
    &["load", "load volatile"],
];

/// What makes the values in low registers move or be spilled. No subtarget reserves any of these.
const CLOBBERS: [&str; 3] = [
    "~{v[0:7]}",
    "~{s[4:11]},~{s[12:15]}",
    "~{v[0:7]},~{s[4:11]},~{s[12:15]},~{vcc}",
];

/// Whether an operand may be any value of its type. An intrinsic may need a constant where it has one.
pub(super) fn is_free(instr: &Instr, index: usize) -> bool {
    let is_constant = instr
        .operand(index)
        .is_some_and(|operand| !operand.value.starts_with('%'));
    match instr.opcode() {
        "shufflevector" => index < 2,
        "switch" => index == 0,
        "getelementptr" | "call" => !is_constant,
        _ => instr
            .operand(index)
            .is_some_and(|operand| operand.ty != "label"),
    }
}

/// The numbers that the instruction at this position may use, the nearest first.
fn scope(function: &Function, block: usize, position: usize) -> Vec<Value> {
    let flow = Flow::new(function);
    let divergence = Divergence::new(function, &flow);
    let results = flow
        .before(function, block, position)
        .filter_map(|instr| Some((instr.result.clone()?, instr.ty()?)));
    let params = function
        .params
        .iter()
        .map(|param| (param.name.clone(), param.ty.clone()));
    let value = |(text, ty): (String, String)| {
        let spread = if divergence.is_uniform(&text) {
            Spread::Uniform
        } else {
            Spread::Divergent
        };
        Some(Value {
            ty: Type::parse(&ty)?,
            text,
            spread,
        })
    };
    results.take(24).chain(params).filter_map(value).collect()
}

fn change(module: &mut Module, setup: &Setup, dice: &mut Dice) -> Option<()> {
    let index = module
        .functions
        .len()
        .checked_sub(1 + dice.index(module.functions.len()))?;
    let function = &mut module.functions[index];
    let places = function
        .blocks
        .iter()
        .enumerate()
        .flat_map(|(index, block)| {
            let positions = (0..block.instrs.len())
                .filter(|&position| block.instrs[position].opcode() != "phi");
            positions.map(move |position| (index, position))
        });
    let (block, position) = dice.try_pick(&places.collect::<Vec<_>>())?;
    let (scope, prefix) = (
        scope(function, block, position),
        function.unused_prefix("m"),
    );
    let instrs = &mut function.blocks[block].instrs;
    let follows_tail_call = instrs[..position]
        .last()
        .is_some_and(|call| call.has("musttail"));
    let instr = &mut instrs[position];
    if follows_tail_call {
        return None;
    }
    match dice.between(0, 9) {
        0 | 1 => {
            let starts = |word: &&str| {
                instr.text().strip_prefix(*word).is_some_and(|rest| {
                    rest.starts_with(' ') && !rest.contains("atomic") && !rest.contains("volatile")
                })
            };
            let (group, word) = RELATED
                .iter()
                .find_map(|group| Some((group, group.iter().copied().find(starts)?)))?;
            let text = instr.text().replacen(word, dice.pick(group), 1);
            instr.rewrite(&text);
        }
        2 => instrs.insert(
            position,
            Instr::parse(&format!(
                "call void asm sideeffect \"\", \"{}\"()",
                dice.pick(&CLOBBERS)
            )),
        ),
        choice => {
            let index = dice.index(instr.operands().len());
            let operand = instr.operand(index).filter(|_| is_free(instr, index))?;
            let ty =
                Type::parse(operand.ty).filter(|ty| matches!(ty.width(), 1 | 8 | 16 | 32 | 64))?;
            let alike: Vec<_> = scope.iter().filter(|value| value.ty == ty).collect();
            let old = alike
                .iter()
                .find(|value| value.text == operand.value)
                .map(|&value| value.clone());
            let (lines, globals, text) = match choice {
                3 | 4 => (Vec::new(), Default::default(), constant(dice, ty)),
                5 | 6 => (
                    Vec::new(),
                    Default::default(),
                    dice.try_pick(&alike)?.text.clone(),
                ),
                _ => {
                    // The generator prefers what is last in its scope.
                    let scope = scope.iter().rev().cloned().chain(old).collect();
                    let spread =
                        dice.pick(&[Spread::Divergent, Spread::Divergent, Spread::Uniform]);
                    let (lines, globals, value) =
                        expression(setup, dice, (ty, spread), scope, prefix);
                    (lines, globals, value.text)
                }
            };
            instr.set_operand(index, &text);
            instrs.splice(
                position..position,
                lines.iter().map(|line| Instr::parse(line)),
            );
            for line in globals {
                if module
                    .globals
                    .iter()
                    .all(|own| defined_by(own) != defined_by(&line))
                {
                    module.globals.push(line);
                }
            }
        }
    }
    Some(())
}

/// A program that differs in a few operands, operations or clobbers, if the bytes give one that is as safe.
pub fn mutate(seed: &Module, setup: &Setup, bytes: &[u8]) -> Option<Module> {
    let (dice, mut mutant, before) = (&mut Dice::new(bytes), seed.clone(), doubts(seed));
    for _ in 0..dice.between(2, 8) {
        let mut next = mutant.clone();
        if change(&mut next, setup, dice).is_some() && is_as_safe(&next, &before) {
            mutant = next;
        }
    }
    mutant
        .functions
        .iter_mut()
        .for_each(Function::number_instrs);
    (mutant != *seed).then_some(mutant)
}
