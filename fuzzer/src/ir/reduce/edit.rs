//! The edits that the reducer tries. Each keeps a module valid, and can be applied after any others.

use std::collections::HashSet;

use super::tidy::{replace_uses, tidy_function};
use crate::ir::flow::{Divergence, Flow};
use crate::ir::module::defined_by;
use crate::ir::mutate::is_free;
use crate::ir::types::{Type, address_space};
use crate::ir::words::{pieces, words};
use crate::ir::{Function, Instr, Module, Param};

/// Words that an instruction can do without.
const OPTIONAL: [&str; 17] = [
    "volatile", "inbounds", "tail", "nsw", "nuw", "exact", "disjoint", "nneg", "fast", "nnan",
    "ninf", "nsz", "contract", "arcp", "afn", "reassoc", "noundef",
];

/// An edit of the function of this name, or of the module.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Edit {
    function: String,
    change: Change,
}

/// Instructions are named by their ids.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Change {
    /// Only this function stays, with what it refers to.
    Isolate,
    /// The body goes, and a declaration stays.
    Declare,
    /// These instructions go, where parameters or zeros can stand for them.
    Cut(Vec<u32>),
    /// A result is replaced by this value.
    Replace(u32, String),
    /// A result is replaced by a new parameter.
    Hoist(u32),
    /// An operand is replaced by this value.
    Operand(u32, usize, String),
    /// A store or a return takes this typed value instead of its own.
    Observe(u32, String, String),
    /// A terminator goes only to this block, or else returns.
    Jump(u32, Option<String>),
    /// A part of an instruction's text is replaced.
    Text(u32, String, String),
    RemoveParam(String),
    /// These attributes go, of the function and of its parameters.
    RemoveAttributes(Vec<String>),
}

fn zero(ty: &str) -> Option<String> {
    let is_aggregate = ty.starts_with(['[', '{']) && !ty.contains("ptr");
    match Type::parse(ty) {
        Some(ty) if ty.len == 1 => Some(ty.constant(|| 0)),
        parsed => (parsed.is_some() || is_aggregate).then(|| "zeroinitializer".to_owned()),
    }
}

fn is_used(function: &Function, name: &str) -> bool {
    function.mentions().any(|own| own == name)
}

/// The edits of a module's functions, those that remove the most first.
pub(super) fn edits(module: &Module) -> Vec<Edit> {
    let mut ranked = Vec::new();
    for function in &module.functions {
        let (is_root, size) = (!module.refers_to(&function.name), function.instrs().count());
        let mut add = |gain: usize, change| {
            ranked.push((
                gain,
                Edit {
                    function: function.name.clone(),
                    change,
                },
            ))
        };
        if module.functions.len() > 1 {
            add(module.instruction_count() - size, Change::Isolate);
        }
        // A declaration cannot be run, so a small body stays.
        if !is_root && size > 20 {
            add(size, Change::Declare);
        }
        let ids: Vec<_> = function.instrs().map(|instr| instr.id).collect();
        for len in
            std::iter::successors(Some(size / 2), |len| Some(len / 2)).take_while(|&len| len >= 12)
        {
            ids.chunks(len)
                .for_each(|chunk| add(len, Change::Cut(chunk.to_vec())));
        }
        // Most faults need only one of the function's results.
        let is_result = |instr: &&Instr| match instr.opcode() {
            "store" => instr
                .operand(1)
                .is_some_and(|to| matches!(address_space(to.ty), Some(0 | 1))),
            "br" | "switch" | "ret" => false,
            _ => instr.has_effect() && instr.result.is_none(),
        };
        let results: Vec<_> = function
            .instrs()
            .filter(is_result)
            .map(|instr| instr.id)
            .collect();
        for kept in results
            .iter()
            .map(Some)
            .chain([None])
            .filter(|_| (3..=16).contains(&results.len()))
        {
            add(
                size,
                Change::Cut(
                    results
                        .iter()
                        .copied()
                        .filter(|id| Some(id) != kept)
                        .collect(),
                ),
            );
        }
        instruction_edits(function, is_root, &mut add);
        let unused = function
            .params
            .iter()
            .filter(|param| !is_used(function, &param.name));
        unused.for_each(|param| add(0, Change::RemoveParam(param.name.clone())));
        let (implicit, others): (Vec<_>, Vec<_>) = function
            .attributes
            .iter()
            .cloned()
            .partition(|word| word.starts_with("\"amdgpu-no-"));
        let singles = others
            .into_iter()
            .chain(["noalias".to_owned()])
            .filter(|word| word.starts_with(['"', '#']) || word.chars().all(char::is_alphabetic));
        for words in singles.map(|word| vec![word]).chain([implicit]) {
            add(0, Change::RemoveAttributes(words));
        }
    }
    ranked.sort_by_key(|(gain, _)| std::cmp::Reverse(*gain));
    ranked.into_iter().map(|(_, edit)| edit).collect()
}

/// The gain of an edit is guessed from the size of the expression that it removes.
fn instruction_edits(function: &Function, is_root: bool, add: &mut impl FnMut(usize, Change)) {
    let flow = Flow::new(function);
    let mut sizes = std::collections::HashMap::<&str, (usize, &Instr)>::new();
    for (block, instrs) in function
        .blocks
        .iter()
        .map(|block| &block.instrs)
        .enumerate()
    {
        for (position, instr) in instrs.iter().enumerate() {
            let size_of = |value: &str| sizes.get(value).map_or(0, |(size, _)| *size);
            let (id, size) = (
                instr.id,
                (1 + instr
                    .operands()
                    .map(|operand| size_of(operand.value))
                    .sum::<usize>())
                .min(11),
            );
            let (targets, is_terminator) = (instr.targets(), position + 1 == instrs.len());
            if !targets.is_empty() {
                let ways = targets
                    .iter()
                    .filter(|_| targets.len() > 1)
                    .map(|&label| Some(label.to_owned()));
                ways.chain([None])
                    .for_each(|way| add(11, Change::Jump(id, way)));
            }
            if instr.has_effect() && !is_terminator {
                add(size + 1, Change::Cut(vec![id]));
            }
            if let Some(ty) = instr.ty().filter(|_| {
                instr
                    .result
                    .as_ref()
                    .is_some_and(|name| is_used(function, name))
            }) {
                if is_root {
                    add(size, Change::Hoist(id));
                }
                let own = instr
                    .operands()
                    .filter(|operand| operand.ty == ty)
                    .map(|operand| operand.value.to_owned());
                let earlier = flow
                    .before(function, block, position)
                    .take(64)
                    .filter(|other| other.ty().as_ref() == Some(&ty));
                let earlier: Vec<_> = earlier.filter_map(|other| other.result.clone()).collect();
                // What a PHI reads need not be defined above it.
                let own = own.filter(|value| {
                    instr.opcode() != "phi"
                        || earlier.contains(value)
                        || !function
                            .instrs()
                            .any(|other| other.result.as_ref() == Some(value))
                });
                own.for_each(|value| {
                    add(size - size_of(&value).min(size), Change::Replace(id, value))
                });
                let param = function
                    .params
                    .iter()
                    .find(|param| param.ty == ty)
                    .map(|param| param.name.clone());
                let others = [zero(&ty), earlier.last().cloned(), param]
                    .into_iter()
                    .flatten();
                others
                    .filter(|_| address_space(&ty).is_none())
                    .for_each(|value| add(size - 1, Change::Replace(id, value)));
            }
            if instr.opcode() == "store" || instr.opcode() == "ret" && is_root {
                let source = instr
                    .operand(0)
                    .and_then(|value| sizes.get(value.value))
                    .filter(|(_, source)| source.opcode() != "phi");
                let inner = source.into_iter().flat_map(|(_, source)| source.operands());
                for operand in inner.filter(|operand| {
                    operand.value.starts_with('%')
                        && Type::parse(operand.ty).is_some_and(|ty| !ty.is_bool())
                }) {
                    add(
                        1,
                        Change::Observe(id, operand.ty.to_owned(), operand.value.to_owned()),
                    );
                }
            }
            for (index, operand) in instr
                .operands()
                .enumerate()
                .filter(|&(index, _)| is_free(instr, index))
            {
                let is_complex =
                    sizes.contains_key(operand.value) || operand.value.starts_with('<');
                zero(operand.ty)
                    .filter(|_| is_complex)
                    .into_iter()
                    .for_each(|zero| add(0, Change::Operand(id, index, zero)));
            }
            let clobbers = instr
                .constraints()
                .into_iter()
                .flat_map(|list| list.split(','))
                .filter(|item| item.starts_with('~'));
            for clobber in clobbers {
                add(0, Change::Text(id, format!("{clobber},"), String::new()));
                add(
                    0,
                    Change::Text(id, format!(",{clobber}\""), "\"".to_owned()),
                );
            }
            OPTIONAL
                .iter()
                .filter(|word| instr.has(word))
                .for_each(|word| add(0, Change::Text(id, format!("{word} "), String::new())));
            if let Some(chosen) = sizes
                .get(instr.callee().unwrap_or_default())
                .and_then(|(_, select)| select.operand(1))
            {
                add(
                    1,
                    Change::Text(
                        id,
                        format!("{}(", instr.callee().unwrap_or_default()),
                        format!("{}(", chosen.value),
                    ),
                );
            }
            sizes.extend(instr.result.as_deref().map(|name| (name, (size, instr))));
        }
    }
}

fn find(function: &mut Function, id: u32) -> Option<&mut Instr> {
    function.instrs_mut().find(|instr| instr.id == id)
}

/// Whether a value that an edit brings in is still there.
fn exists(function: &Function, value: &str) -> Option<()> {
    (!value.starts_with('%') || function.locals().any(|name| name == value)).then_some(())
}

fn remove(function: &mut Function, id: u32) {
    function
        .blocks
        .iter_mut()
        .for_each(|block| block.instrs.retain(|instr| instr.id != id));
}

fn replace(function: &mut Function, id: u32, value: &str) -> Option<()> {
    let name = find(function, id)?
        .result
        .clone()
        .filter(|name| name != value)?;
    remove(function, id);
    replace_uses(function, &name, value);
    Some(())
}

/// A kernel's parameters are uniform, and those of a shader have few types.
fn hoist(function: &mut Function, id: u32) -> Option<()> {
    let instr = find(function, id)?;
    let (name, ty) = instr.result.clone().zip(instr.ty())?;
    let is_uniform = Divergence::new(function, &Flow::new(function)).is_uniform(&name);
    let fits = match Type::parse(&ty) {
        Some(ty) => {
            ty.width() >= 32
                || function.convention().is_none() && !is_uniform
                || function.is_kernel() && !ty.is_bool()
        }
        None => address_space(&ty) == Some(1),
    };
    (fits && function.params.len() < 24).then_some(())?;
    let attributes = if is_uniform && !function.is_kernel() {
        "inreg"
    } else {
        ""
    };
    remove(function, id);
    function.params.push(Param {
        ty,
        attributes: attributes.to_owned(),
        name,
    });
    Some(())
}

fn cut(function: &mut Function, ids: &[u32], is_root: bool) -> Option<()> {
    let before = function.instrs().count();
    for &id in ids.iter().rev() {
        let Some(instr) = find(function, id).cloned() else {
            continue;
        };
        match &instr.result {
            _ if matches!(instr.opcode(), "br" | "switch" | "ret" | "unreachable") => {}
            Some(name) if is_used(function, name) => {
                let hoisted = is_root.then(|| hoist(function, id)).flatten();
                _ = hoisted.or_else(|| replace(function, id, &zero(&instr.ty()?)?));
            }
            _ => remove(function, id),
        }
    }
    (function.instrs().count() < before).then_some(())
}

fn observe(function: &mut Function, id: u32, ty: &str, value: &str) -> Option<()> {
    exists(function, value)?;
    let returns = function
        .instrs()
        .filter(|instr| instr.opcode() == "ret")
        .count();
    let is_plain = function.convention().is_none();
    let instr = find(function, id)?;
    let old = instr.operand(0)?;
    let text = instr.text().replacen(
        &format!("{} {}", old.ty, old.value),
        &format!("{ty} {value}"),
        1,
    );
    let is_return = instr.opcode() == "ret";
    (!instr.has("atomic") && (!is_return || returns == 1 && is_plain))
        .then(|| instr.rewrite(&text))?;
    if is_return {
        ty.clone_into(&mut function.ty);
    }
    Some(())
}

fn remove_param(module: &mut Module, index: usize, name: &str) -> Option<()> {
    let function = &module.functions[index];
    let position = function
        .params
        .iter()
        .position(|param| param.name == name)
        .filter(|_| !is_used(function, name))?;
    let callee = function.name.clone();
    let mentions = module
        .functions
        .iter()
        .flat_map(Function::mentions)
        .filter(|own| *own == callee)
        .count();
    let calls = module.functions.iter_mut().flat_map(Function::instrs_mut);
    let calls: Vec<_> = calls
        .filter(|instr| instr.callee() == Some(&callee))
        .collect();
    (calls.len() == mentions).then_some(())?;
    for call in calls {
        let (mut text, list) = (call.text().to_owned(), call.arguments()?);
        let arguments = pieces(&call.text()[list.clone()]).into_iter().enumerate();
        let kept: Vec<_> = arguments
            .filter(|(index, _)| *index != position)
            .map(|(_, argument)| argument)
            .collect();
        text.replace_range(list, &kept.join(", "));
        call.rewrite(&text);
    }
    module.functions[index].params.remove(position);
    Some(())
}

pub(super) fn strip_metadata(module: &mut Module) {
    module.globals.retain(|line| !line.starts_with('!'));
    let without = |text: &str| {
        let all = words(text);
        let first = all
            .windows(2)
            .find(|pair| text[pair[1].clone()].starts_with('!'));
        first.map(|pair| {
            text[..if &text[pair[0].clone()] == "," {
                pair[0].start
            } else {
                pair[0].end
            }]
                .to_owned()
        })
    };
    for line in module
        .globals
        .iter_mut()
        .filter(|line| line.starts_with('@'))
    {
        *line = without(line).unwrap_or_else(|| std::mem::take(line));
    }
    module
        .globals
        .iter_mut()
        .filter(|line| line.starts_with("declare !"))
        .for_each(|line| {
            let rest = line
                .split(' ')
                .skip(1)
                .skip_while(|word| word.starts_with('!'));
            *line = ["declare"]
                .into_iter()
                .chain(rest)
                .collect::<Vec<_>>()
                .join(" ");
        });
    for function in &mut module.functions {
        function.attributes.retain(|word| !word.starts_with('!'));
        for block in &mut function.blocks {
            block.instrs.retain(|instr| {
                !instr.text().starts_with("#dbg")
                    && (instr.result.is_some() || !instr.text().contains("(metadata "))
            });
        }
        for instr in function.instrs_mut() {
            if let Some(text) = without(instr.text()) {
                instr.rewrite(&text);
            }
        }
    }
}

pub(super) fn isolate(module: &mut Module, name: &str) -> Option<()> {
    let (mut kept, mut open) = (HashSet::new(), vec![name]);
    open.extend(
        module
            .globals
            .iter()
            .filter(|line| line.starts_with('@'))
            .flat_map(|line| crate::ir::words::names(line).map(|name| &line[name])),
    );
    while let Some(name) = open.pop() {
        if let Some(function) = module
            .function(name)
            .filter(|_| kept.insert(name.to_owned()))
        {
            open.extend(function.mentions());
        }
    }
    (kept.len() < module.functions.len()).then_some(())?;
    module
        .functions
        .retain(|function| kept.contains(&function.name));
    // An internal function that nothing calls is not compiled.
    let root = module
        .functions
        .iter_mut()
        .find(|function| function.name == name)?;
    root.prefix
        .retain(|word| !matches!(word.as_str(), "internal" | "private" | "hidden"));
    Some(())
}

impl Edit {
    /// Fails if the edit no longer applies, and may then leave the module half changed.
    pub(super) fn apply(&self, module: &mut Module) -> Option<()> {
        let index = module
            .functions
            .iter()
            .position(|function| function.name == self.function)?;
        let is_root = !module.refers_to(&self.function);
        let function = &mut module.functions[index];
        match &self.change {
            Change::Isolate => return isolate(module, &self.function),
            Change::RemoveParam(name) => return remove_param(module, index, name),
            Change::Declare => {
                let convention = function
                    .prefix
                    .iter()
                    .filter(|word| word.starts_with("amdgpu_") || word.ends_with("cc"));
                let params: Vec<_> = function.params.iter().map(Param::to_string).collect();
                let words: Vec<_> = convention
                    .chain([&function.ty, &function.name])
                    .map(String::as_str)
                    .collect();
                let line = format!("declare {}({})", words.join(" "), params.join(", "));
                module.functions.remove(index);
                module
                    .globals
                    .retain(|own| defined_by(own) != defined_by(&line));
                module.globals.push(line);
                return Some(());
            }
            Change::Cut(ids) => cut(function, ids, is_root)?,
            Change::Replace(id, value) => {
                exists(function, value).and_then(|()| replace(function, *id, value))?
            }
            Change::Hoist(id) => hoist(function, *id)?,
            Change::Operand(id, index, value) => {
                let instr = find(function, *id).filter(|instr| {
                    instr.opcode() != "phi"
                        || instr
                            .incoming()
                            .iter()
                            .filter(|edge| {
                                Some(edge.1) == instr.incoming().get(*index).map(|own| own.1)
                            })
                            .count()
                            == 1
                })?;
                instr.set_operand(*index, value);
            }
            Change::Observe(id, ty, value) => observe(function, *id, ty, value)?,
            Change::Jump(id, Some(label)) => {
                let instr = find(function, *id)
                    .filter(|instr| instr.targets().contains(&label.as_str()))?;
                instr.rewrite(&format!("br label {label}"));
            }
            Change::Jump(id, None) => {
                let result = if function.ty == "void" {
                    String::new()
                } else {
                    format!(" {}", zero(&function.ty)?)
                };
                let text = format!("ret {}{result}", function.ty);
                find(function, *id)?.rewrite(&text);
            }
            Change::Text(id, old, new) => {
                let instr = find(function, *id).filter(|instr| instr.text().contains(old))?;
                instr.rewrite(&instr.text().replacen(old, new, 1));
            }
            Change::RemoveAttributes(words) => {
                let before = function.clone();
                function.attributes.retain(|word| !words.contains(word));
                for param in &mut function.params {
                    param.attributes = param
                        .attributes
                        .split(' ')
                        .filter(|word| words.iter().all(|gone| gone != word))
                        .collect::<Vec<_>>()
                        .join(" ");
                }
                (*function != before).then_some(())?;
            }
        }
        tidy_function(function);
        Some(())
    }
}
