//! Which accesses of a function its LLVM IR says never overlap, so that a scheduler may reorder them.
//!
//! A memory operand names an IR pointer, and may repeat the tags of the IR access. There are three sources of facts: the
//! object that the pointer is based on ([`objects`]), and the tags for types and scopes ([`metadata`]). Each object and
//! tag that excludes another gets one bit.
//!
//! A listing numbers metadata by the module as it then is. So a tag counts only if the IR has the same number on an
//! access through the same pointer.

mod metadata;
mod objects;
#[cfg(test)]
mod tests;

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use metadata::Nodes;
use objects::Object;
use rustc_hash::FxHashSet;

use crate::MemoryOperand;
use crate::parse::first_line;
use crate::parse::ir::split_name;

/// The classes that an access is in, and those that it never overlaps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Provenance {
    classes: u128,
    excluded: u128,
}

impl Provenance {
    /// Whether the two accesses never overlap.
    pub fn excludes(self, other: Self) -> bool {
        self.excluded & other.classes != 0 || other.excluded & self.classes != 0
    }

    /// What both say.
    pub fn common(self, other: Self) -> Self {
        Self {
            classes: self.classes & other.classes,
            excluded: self.excluded & other.excluded,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Tag {
    Type(u32),
    Scopes(u32),
    NoAlias(u32),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class<'a> {
    Object(Object<'a>),
    Tag(Tag),
}

/// What a module says outside its functions.
#[derive(Debug, Default)]
pub struct ModuleFacts {
    /// The global variables that have storage of their own.
    variables: FxHashSet<String>,
    nodes: Nodes,
}

impl ModuleFacts {
    /// Takes a line of the IR, as LLVM prints it.
    pub fn read(&mut self, line: &str) {
        let line = line.trim_ascii();
        let Some((name, definition)) = line
            .starts_with(['@', '!'])
            .then(|| definition(line))
            .flatten()
        else {
            return;
        };
        // An initializer can be long, and only its type counts.
        let head = definition
            .split_inclusive(['"', '{', ']'])
            .next()
            .unwrap_or_default();
        // All variables of dynamic LDS, which have no size, share one address.
        let is_variable = head
            .split(' ')
            .any(|word| matches!(word, "global" | "constant"))
            && !head.contains("[0 x");
        if name.starts_with('@') && is_variable {
            self.variables.insert(name.to_owned());
        } else if let Some(number) = metadata::number(name) {
            self.nodes.insert(number, definition);
        }
    }

    /// The facts of the function that `definition` spells, from `define` on.
    pub fn of(&self, definition: &str) -> Aliasing {
        let objects = LazyCell::new(|| objects::trace(definition, &self.variables));
        let mut facts = BTreeMap::<(&str, Option<Tag>), Class>::new();
        for (pointer, tags) in definition.lines().filter_map(access) {
            facts.extend(tags.map(|tag| ((pointer, Some(tag)), Class::Tag(tag))));
            facts.extend(
                objects
                    .of(pointer)
                    .map(|object| ((pointer, None), Class::Object(object))),
            );
        }
        let excludes = |a: Class, b: Class| match (a, b) {
            (Class::Object(a), Class::Object(b)) => a.excludes(b),
            (Class::Tag(Tag::Type(a)), Class::Tag(Tag::Type(b))) => {
                self.nodes.are_types_apart(a, b)
            }
            (Class::Tag(Tag::NoAlias(a)), Class::Tag(Tag::Scopes(b))) => self.nodes.covers(a, b),
            _ => false,
        };
        let all: BTreeSet<Class> = facts.values().copied().collect();
        let all = Vec::from_iter(all.into_iter().take(MOST_CLASSES));
        let is_excluded = |&class: &Class| all.iter().any(|&other| excludes(other, class));
        let numbered = Vec::from_iter(
            all.iter()
                .copied()
                .filter(is_excluded)
                .take(u128::BITS as usize),
        );
        let bits = |has: &dyn Fn(Class) -> bool| {
            (numbered.iter().enumerate()).fold(0, |bits, (bit, &class)| {
                bits | u128::from(has(class)) << bit
            })
        };
        let provenances = BTreeMap::from_iter(all.iter().map(|&class| {
            let (classes, excluded) = (
                bits(&|other| other == class),
                bits(&|other| excludes(class, other)),
            );
            (class, Provenance { classes, excluded })
        }));
        let mut pointers = BTreeMap::<String, Vec<_>>::new();
        for ((pointer, tag), class) in facts {
            let found = provenances
                .get(&class)
                .filter(|&&found| found != Provenance::default());
            if let Some(&found) = found {
                pointers
                    .entry(pointer.to_owned())
                    .or_default()
                    .push((tag, found));
            }
        }
        Aliasing {
            shares_slots: !pointers.is_empty() && objects.has_unused_alloca,
            pointers,
        }
    }
}

/// The most objects and tags of one function that are compared with each other.
const MOST_CLASSES: usize = 512;

/// What one function's IR says of its accesses.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Aliasing {
    /// For each pointer, what follows from its object, and from each tag that it is accessed with.
    pointers: BTreeMap<String, Vec<(Option<Tag>, Provenance)>>,
    /// `stack-coloring` may have given two objects one slot. It leaves one's `alloca` unused.
    shares_slots: bool,
}

impl Aliasing {
    /// The facts of each function that `text` defines, by name. It may be a MIR file.
    pub fn of_functions(text: &str) -> HashMap<String, Arc<Self>> {
        // In a MIR file, the IR ends where the first function begins.
        let end = memchr::memmem::find(text.as_bytes(), b"\n---\nname:");
        let (text, mut module) = (&text[..end.unwrap_or(text.len())], ModuleFacts::default());
        let (mut definitions, mut open, mut offset) = (Vec::new(), None, 0);
        while let Some(line) = first_line(&text[offset..]) {
            let statement = line.trim_ascii();
            match open {
                Some(_) if statement == "}" => {
                    definitions.extend(open.take().map(|start| &text[start..offset]))
                }
                Some(_) => {}
                None if statement.starts_with("define ") && statement.ends_with('{') => {
                    open = Some(offset)
                }
                None => module.read(statement),
            }
            offset += line.len();
        }
        let facts = definitions.into_iter().filter_map(|definition| {
            let name = value(definition.lines().next()?)?[1..].trim_matches('"');
            Some((name.to_owned(), Arc::new(module.of(definition))))
        });
        facts.collect()
    }

    /// Whether nothing is known.
    pub fn is_empty(&self) -> bool {
        self.pointers.is_empty()
    }

    /// What is known of the bytes that `access` reaches.
    pub fn provenance(&self, access: &MemoryOperand) -> Provenance {
        let may_be_private = matches!(access.address_space, None | Some(0 | 5));
        let facts = match access.pointer.strip_prefix("%ir.") {
            _ if self.is_empty() || self.shares_slots && may_be_private => None,
            Some(local) => self.pointers.get(&format!("%{local}")),
            None => value(access.pointer).and_then(|global| self.pointers.get(global)),
        };
        let tags = [
            None,
            access.tbaa.map(Tag::Type),
            access.alias_scope.map(Tag::Scopes),
            access.noalias.map(Tag::NoAlias),
        ];
        let known = facts
            .into_iter()
            .flatten()
            .filter(|(tag, _)| tags.contains(tag));
        known.fold(Provenance::default(), |all, (_, one)| Provenance {
            classes: all.classes | one.classes,
            excluded: all.excluded | one.excluded,
        })
    }
}

/// The name that a line defines, with its sigil, and what follows the `=`.
fn definition(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = split_name(line.strip_prefix(['%', '@', '!'])?);
    Some((&line[..=name.len()], rest.strip_prefix(" = ")?))
}

/// The pointer and the tags of a load or store.
fn access(line: &str) -> Option<(&str, impl Iterator<Item = Tag>)> {
    let line = line.trim_start();
    let operands =
        (line.strip_prefix("store ")).or_else(|| definition(line)?.1.strip_prefix("load "))?;
    let mut operands = pieces(operands).skip(1);
    let pointer = value(operands.next()?)?;
    let tags = operands.filter_map(|field| {
        let (key, node) = field.split_once(' ')?;
        let tag = match key {
            "!tbaa" => Tag::Type,
            "!alias.scope" => Tag::Scopes,
            "!noalias" => Tag::NoAlias,
            _ => return None,
        };
        metadata::number(node).map(tag)
    });
    Some((pointer, tags))
}

/// The name that ends a typed operand, or the first global in it.
fn value(operand: &str) -> Option<&str> {
    match operand
        .find(['@', '"'])
        .filter(|&at| operand[at..].starts_with('@'))
    {
        Some(at) => Some(&operand[at..=at + split_name(&operand[at + 1..]).0.len()]),
        None => operand
            .rsplit(' ')
            .next()
            .filter(|word| word.starts_with('%')),
    }
}

/// The pieces between the commas outside brackets and quotes, up to a bracket that closes none.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let (text, mut depth, mut is_quoted) = (rest.take()?, 0, false);
        let end = text.bytes().position(|byte| {
            is_quoted ^= byte == b'"';
            depth += i32::from(!is_quoted && b"([{<".contains(&byte));
            depth -= i32::from(!is_quoted && b")]}>".contains(&byte));
            depth < 0 || depth == 0 && !is_quoted && byte == b','
        });
        let (piece, after) = text.split_at(end.unwrap_or(text.len()));
        rest = after.strip_prefix(',');
        Some(piece.trim())
    })
}
