//! One instruction: its text, and where in that its typed operands are.

use std::fmt;
use std::ops::Range;

use super::types::{Type, member, sequence};
use super::words::{argument_of, parenthesized, renamed, words};

const BINARY: [&str; 20] = [
    "add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor",
    "fadd", "fsub", "fmul", "fdiv", "frem", "icmp", "fcmp",
];
const EFFECTS: [&str; 8] = [
    "store",
    "fence",
    "atomicrmw",
    "cmpxchg",
    "ret",
    "br",
    "switch",
    "unreachable",
];
const CONSTANTS: [&str; 6] = [
    "true",
    "false",
    "null",
    "undef",
    "poison",
    "zeroinitializer",
];

/// Intrinsics that do more than give a result have one of these in their name, or give none.
const EFFECTFUL_INTRINSICS: [&str; 3] = ["atomic", ".ds.append", ".init."];

/// A value that an instruction reads, or a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand<'a> {
    /// Its type.
    pub ty: &'a str,
    /// A name with its sign, or a constant.
    pub value: &'a str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Place {
    ty: Range<usize>,
    value: Range<usize>,
}

/// An instruction. One of an unknown form has no operands, and is never changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instr {
    /// Tells it from the others of its function, whatever is removed around it.
    pub(super) id: u32,
    /// The name that it defines, with its `%`.
    pub result: Option<String>,
    text: String,
    opcode: Range<usize>,
    /// The first type in the text: what is loaded, allocated, indexed or returned.
    first_type: Option<Range<usize>>,
    callee: Option<Range<usize>>,
    places: Vec<Place>,
}

fn is_type(word: &str) -> bool {
    word.starts_with(['<', '[', '{', '%'])
        || matches!(word, "ptr" | "void" | "label" | "metadata" | "token")
        || Type::parse(word).is_some()
}

/// The first type among the words, and the words after it.
pub(super) fn split_type<'a>(
    text: &str,
    piece: &'a [Range<usize>],
) -> Option<(Range<usize>, &'a [Range<usize>])> {
    let first = piece.iter().position(|word| is_type(&text[word.clone()]))?;
    let has_space = |word: &Range<usize>| text[word.clone()].starts_with("addrspace(");
    let last = first + usize::from(piece.get(first + 1).is_some_and(has_space));
    Some((piece[first].start..piece[last].end, &piece[last + 1..]))
}

/// The first value among the words, which may start with attributes.
fn value(text: &str, piece: &[Range<usize>]) -> Option<Range<usize>> {
    let word = |index: usize| piece.get(index).map_or("", |word| &text[word.clone()]);
    (0..piece.len()).find_map(|index| {
        let is_plain = word(index)
            .starts_with(|c: char| "%@<[{-".contains(c) || c.is_ascii_digit())
            || CONSTANTS.contains(&word(index));
        let is_expression = matches!(
            word(index),
            "splat" | "getelementptr" | "inttoptr" | "ptrtoint" | "addrspacecast" | "bitcast"
        );
        if is_expression {
            let last = (index..piece.len()).find(|&last| word(last).starts_with('('))?;
            return Some(piece[index].start..piece[last].end);
        }
        (is_plain && (index == 0 || word(index - 1) != "align")).then(|| piece[index].clone())
    })
}

fn words_in(text: &str, part: Range<usize>) -> Vec<Range<usize>> {
    let found = words(&text[part.clone()]).into_iter();
    found
        .map(|word| word.start + part.start..word.end + part.start)
        .collect()
}

fn typed(text: &str, words: &[Range<usize>]) -> Vec<Place> {
    let pieces = words.split(|word| &text[word.clone()] == ",");
    let place = |piece| {
        let (ty, rest) = split_type(text, piece)?;
        Some(Place {
            ty,
            value: value(text, rest)?,
        })
    };
    pieces.filter_map(place).collect()
}

impl Instr {
    /// Reads a line that has no comment.
    pub fn parse(line: &str) -> Self {
        let named = line.split_once(" = ").filter(|_| line.starts_with('%'));
        let (result, text) = named.map_or((None, line), |(name, text)| {
            (Some(name.trim().to_owned()), text.trim())
        });
        let all = words(text);
        let word = |range: &Range<usize>| &text[range.clone()];
        let start = usize::from(all.len() > 1 && word(&all[0]).ends_with("tail"));
        let opcode = all.get(start).cloned().unwrap_or(0..0);
        let rest = all.get(start + 1..).unwrap_or_default();
        let (first_type, after_type) = split_type(text, rest).unzip();
        let after_type = after_type.unwrap_or_default();
        let of_first_type = |value| {
            Some(Place {
                ty: first_type.clone()?,
                value,
            })
        };
        let (mut places, mut callee) = (Vec::new(), None);
        match word(&opcode) {
            "call" => {
                let is_call = |range: &&Range<usize>| {
                    word(range).starts_with(['@', '%', '"']) && word(range).ends_with(')')
                };
                if let Some(call) = after_type.iter().find(is_call)
                    && let Some(arguments) = parenthesized(text, call.clone())
                {
                    callee = Some(call.start..arguments.start - 1);
                    places = typed(text, &words_in(text, arguments));
                }
            }
            "phi" => {
                let edges = after_type
                    .iter()
                    .filter(|edge| word(edge).starts_with('[') && word(edge).ends_with(']'));
                let values = edges
                    .filter_map(|edge| value(text, &words_in(text, edge.start + 1..edge.end - 1)));
                places.extend(values.filter_map(of_first_type));
            }
            name if BINARY.contains(&name) => {
                let pieces = after_type.split(|range| word(range) == ",").take(2);
                places.extend(pieces.filter_map(|piece| of_first_type(value(text, piece)?)));
            }
            _ => places = typed(text, rest),
        }
        Self {
            id: 0,
            result,
            text: text.to_owned(),
            opcode,
            first_type,
            callee,
            places,
        }
    }

    /// What follows the `=`.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Gives it another text, under the same name.
    pub(super) fn rewrite(&mut self, text: &str) {
        *self = Self {
            id: self.id,
            result: self.result.take(),
            ..Self::parse(text)
        };
    }

    /// Such as `add` or `call`.
    pub fn opcode(&self) -> &str {
        &self.text[self.opcode.clone()]
    }

    /// Whether one of its outermost words is this one.
    pub(crate) fn has(&self, word: &str) -> bool {
        self.text.contains(word)
            && words(&self.text)
                .into_iter()
                .any(|own| &self.text[own] == word)
    }

    /// What a call calls: a name with its sign, or the quoted constraints of inline assembly.
    pub fn callee(&self) -> Option<&str> {
        self.callee.clone().map(|callee| &self.text[callee])
    }

    /// The name of the intrinsic that it calls, without `@llvm.`.
    pub fn intrinsic(&self) -> Option<&str> {
        self.callee()?.strip_prefix("@llvm.")
    }

    /// The constraints of the inline assembly that it calls.
    pub(crate) fn constraints(&self) -> Option<&str> {
        self.callee()?.strip_prefix('"')?.strip_suffix('"')
    }

    /// The type that it loads, allocates, indexes or returns.
    pub(crate) fn first_type(&self) -> &str {
        self.first_type.clone().map_or("", |ty| &self.text[ty])
    }

    /// Its operands in the order of the text. A call's are its arguments, and a PHI's its values.
    pub fn operands(&self) -> impl ExactSizeIterator<Item = Operand<'_>> + Clone {
        self.places.iter().map(|place| Operand {
            ty: &self.text[place.ty.clone()],
            value: &self.text[place.value.clone()],
        })
    }

    /// One of its operands.
    pub fn operand(&self, index: usize) -> Option<Operand<'_>> {
        self.operands().nth(index)
    }

    pub(super) fn set_operand(&mut self, index: usize, value: &str) {
        if let Some(place) = self.places.get(index) {
            let mut text = self.text.clone();
            text.replace_range(place.value.clone(), value);
            self.rewrite(&text);
        }
    }

    /// The text between the parentheses of a call.
    pub(super) fn arguments(&self) -> Option<Range<usize>> {
        let start = self.callee.as_ref()?.start;
        let word = words(&self.text[start..]).into_iter().next()?;
        parenthesized(&self.text, start..start + word.end)
    }

    /// Replaces each name that `rename` has another text for.
    pub(super) fn rename(&mut self, rename: &dyn Fn(&str) -> Option<String>) {
        if let Some(text) = renamed(&self.text, rename) {
            self.rewrite(&text);
        }
    }

    /// The alignment that it states.
    pub(crate) fn alignment(&self) -> Option<u64> {
        let (_, rest) = self.text.rsplit_once(", align ")?;
        rest.split(',').next()?.trim().parse().ok()
    }

    /// The type of its result, where the text tells.
    pub fn ty(&self) -> Option<String> {
        self.result.as_ref()?;
        let operand = |index| self.operand(index).map(|operand| operand.ty);
        Some(match self.opcode() {
            "icmp" | "fcmp" => match sequence(operand(0)?) {
                Some((len, _)) => format!("<{len} x i1>"),
                None => "i1".to_owned(),
            },
            "alloca" => match argument_of(self.text.rsplit(',').next()?, "addrspace") {
                Some(space) => format!("ptr addrspace({space})"),
                None => "ptr".to_owned(),
            },
            "select" | "atomicrmw" => operand(1)?.to_owned(),
            "cmpxchg" => format!("{{{}, i1}}", operand(1)?),
            "getelementptr" => operand(0)?.to_owned(),
            "extractelement" => sequence(operand(0)?)?.1.to_owned(),
            "shufflevector" => format!(
                "<{} x {}>",
                sequence(operand(2)?)?.0,
                sequence(operand(0)?)?.1
            ),
            "extractvalue" => {
                let indices = self.text[self.places.first()?.value.end..].split(',');
                let mut indices = indices.filter_map(|index| index.trim().parse().ok());
                indices.try_fold(operand(0)?, member)?.to_owned()
            }
            _ if self.callee.is_none() && self.has("to") => {
                let all = words(&self.text);
                let to = all
                    .iter()
                    .position(|word| &self.text[word.clone()] == "to")?;
                self.text[split_type(&self.text, &all[to..])?.0].to_owned()
            }
            _ => self.text[self.first_type.clone()?].to_owned(),
        })
    }

    /// Whether it must stay although nothing reads its result.
    pub(crate) fn has_effect(&self) -> bool {
        match (self.opcode(), self.intrinsic()) {
            _ if self.result.is_none() => true,
            (_, Some(name)) => EFFECTFUL_INTRINSICS.iter().any(|part| name.contains(part)),
            ("call", _) => self.constraints().is_none() || self.has("sideeffect"),
            ("load", _) => self.has("volatile") || self.has("atomic"),
            (opcode, _) => EFFECTS.contains(&opcode),
        }
    }

    /// The blocks that a terminator may go to, each with its `%`, once for each edge.
    pub(crate) fn targets(&self) -> Vec<&str> {
        let after = self
            .text
            .match_indices("label %")
            .map(|(at, _)| &self.text[at + "label ".len()..]);
        after
            .filter_map(|rest| Some(&rest[super::words::names(rest).next()?]))
            .collect()
    }

    /// A PHI's values, each with the block that it comes from.
    pub(crate) fn incoming(&self) -> Vec<(&str, &str)> {
        let places = self.places.iter().filter(|_| self.opcode() == "phi");
        let edge = |place: &Place| {
            let rest = &self.text[place.value.end..];
            Some((
                &self.text[place.value.clone()],
                &rest[super::words::names(rest).next()?],
            ))
        };
        places.filter_map(edge).collect()
    }
}

impl fmt::Display for Instr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.result {
            Some(name) => write!(f, "{name} = {}", self.text),
            None => f.write_str(&self.text),
        }
    }
}
