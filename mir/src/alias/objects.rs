//! The object that each pointer of a function is based on.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{pieces, value};
use crate::parse::ir::split_name;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Object<'a> {
    /// Whatever the caller passes without `noalias`, or has put into constant memory, as it does a kernel's arguments.
    Passed,
    /// An `alloca` or a `noalias` argument.
    Local(&'a str),
    Variable(&'a str),
}

impl Object<'_> {
    pub(super) fn excludes(self, other: Self) -> bool {
        use Object::{Passed, Variable};
        self != other && !matches!((self, other), (Passed, Variable(_)) | (Variable(_), Passed))
    }
}

pub(super) struct Objects<'a> {
    variables: &'a FxHashSet<String>,
    /// `None` for a value that may be based on several, or on one that is not known.
    locals: FxHashMap<&'a str, Option<Object<'a>>>,
    pub(super) has_unused_alloca: bool,
}

impl<'a> Objects<'a> {
    pub(super) fn of(&self, pointer: &'a str) -> Option<Object<'a>> {
        match self.variables.contains(pointer) {
            true => Some(Object::Variable(pointer)),
            false => *self.locals.get(pointer)?,
        }
    }
}

/// The operands that an instruction's result is based on, if it only passes a pointer on.
fn sources<'a>(opcode: &str, operands: &'a str) -> Option<Vec<Option<&'a str>>> {
    let incoming = |piece: &'a str| value(pieces(piece.split_once("[ ")?.1).next()?);
    Some(match opcode {
        "getelementptr" => vec![pieces(operands).nth(1).and_then(value)],
        "bitcast" | "addrspacecast" | "inttoptr" => vec![value(operands.rsplit_once(" to ")?.0)],
        "extractelement" | "freeze" => vec![pieces(operands).next().and_then(value)],
        "select" => pieces(operands).skip(1).take(2).map(value).collect(),
        "phi" => pieces(operands)
            .take_while(|piece| !piece.starts_with('!'))
            .map(incoming)
            .collect(),
        _ => return None,
    })
}

pub(super) fn trace<'a>(definition: &'a str, variables: &'a FxHashSet<String>) -> Objects<'a> {
    let (head, body) = definition.split_once('\n').unwrap_or_default();
    let arguments = head
        .split_once('@')
        .and_then(|(_, rest)| split_name(rest).1.strip_prefix('('));
    let mut pending = Vec::new();
    for argument in arguments.into_iter().flat_map(pieces) {
        let object = |name| {
            if argument.contains(" noalias ") {
                Object::Local(name)
            } else {
                Object::Passed
            }
        };
        pending.extend(value(argument).map(|name| (name, Some(object(name)))));
    }
    let (mut users, mut allocas) = (
        FxHashMap::<&str, Vec<&str>>::default(),
        FxHashSet::default(),
    );
    let mut unknown = Vec::new();
    for line in body.lines().map(str::trim_start) {
        let (name, instruction) = super::definition(line).unwrap_or(("", line));
        if !allocas.is_empty() {
            for (at, _) in instruction.match_indices('%') {
                allocas.remove(&instruction[at..=at + split_name(&instruction[at + 1..]).0.len()]);
            }
        }
        let (opcode, operands) = instruction.split_once(' ').unwrap_or_default();
        let is_constant = |pointer: &str| pointer.starts_with("ptr addrspace(4) ");
        match (opcode, sources(opcode, operands)) {
            _ if name.is_empty() => {}
            ("alloca", _) => {
                allocas.insert(name);
                pending.push((name, Some(Object::Local(name))));
            }
            ("load", _) if pieces(operands).nth(1).is_some_and(is_constant) => {
                pending.push((name, Some(Object::Passed)))
            }
            (_, None) => unknown.push(name),
            (_, Some(sources)) => {
                for source in sources {
                    match source {
                        Some(local) if local.starts_with('%') => {
                            users.entry(local).or_default().push(name)
                        }
                        other => pending.push((
                            name,
                            other
                                .filter(|&global| variables.contains(global))
                                .map(Object::Variable),
                        )),
                    }
                }
            }
        }
    }
    unknown.retain(|name| users.contains_key(name));
    pending.extend(unknown.into_iter().map(|name| (name, None)));
    // Each value changes at most twice: to one object, and to none.
    let mut locals = FxHashMap::default();
    while let Some((name, object)) = pending.pop() {
        let old = locals.get(name).copied();
        let new = object.filter(|_| old.is_none_or(|old| old == object));
        if locals.insert(name, new) != Some(new) {
            pending.extend(
                users
                    .get(name)
                    .into_iter()
                    .flatten()
                    .map(|&user| (user, new)),
            );
        }
    }
    Objects {
        variables,
        locals,
        has_unused_alloca: !allocas.is_empty(),
    }
}
