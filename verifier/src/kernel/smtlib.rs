//! Writes a goal as SMT-LIB.
//!
//! A varying variable is a function of the lane, so reading another lane is applying it elsewhere.
//! A ballot or a quantifier is spelled out for every lane. One-bit terms have the sort `Bool`.

use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};

use super::term::{FuncId, Node, Term, Terms, Var};
use crate::semantics::{BinaryOp, Domain, UnaryOp, Width};

/// A query is abandoned at this many definitions: Z3 would not finish it.
const MAX_DEFINITIONS: usize = 10_000;
/// Or at this depth. On the rounds of a hash, Z3 spends minutes before it looks at its limit of work.
const MAX_DEPTH: u32 = 300;

/// Satisfiable exactly if the goal can fail.
pub(super) struct Query {
    pub(super) text: String,
    pub(super) inputs: Vec<Input>,
}

/// A constant of the query that holds a variable's value in one lane.
pub(super) struct Input {
    pub(super) name: String,
    pub(super) width: Width,
    pub(super) term: Term,
}

/// The lane in which a term is evaluated.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Lane {
    Symbolic,
    /// The value of the definition with this name.
    Of(u32),
    Number(u8),
}

struct Writer<'a> {
    terms: &'a Terms,
    /// These are written as variables, which makes the goal more general.
    cut: &'a FxHashSet<Term>,
    declarations: String,
    bindings: String,
    assumptions: String,
    names: FxHashMap<(Term, Lane), u32>,
    variables: FxHashMap<Term, usize>,
    functions: FxHashMap<(FuncId, String), usize>,
    inputs: Vec<Input>,
    depth: u32,
}

/// The query for "`goal` is set wherever `given` is".
pub(super) fn query(
    terms: &Terms,
    given: Term,
    goal: Term,
    cut: &FxHashSet<Term>,
) -> Option<Query> {
    let mut writer = Writer {
        terms,
        cut,
        declarations: "(declare-const lane (_ BitVec 32))\n".into(),
        bindings: String::new(),
        depth: 0,
        assumptions: format!("(bvult lane (_ bv{} 32))", terms.wave()),
        names: FxHashMap::default(),
        variables: FxHashMap::default(),
        functions: FxHashMap::default(),
        inputs: vec![Input {
            name: "lane".into(),
            width: 32,
            term: Term::LANE,
        }],
    };
    let (given, goal) = (
        writer.term(given, Lane::Symbolic)?,
        writer.term(goal, Lane::Symbolic)?,
    );
    let Writer {
        declarations,
        bindings,
        assumptions,
        names,
        inputs,
        ..
    } = writer;
    let text = format!(
        "{declarations}(assert\n{bindings}(and {assumptions} {given} (not {goal})){})\n",
        ")".repeat(names.len())
    );
    Some(Query { text, inputs })
}

fn sort(width: Width) -> String {
    if width == 1 {
        "Bool".into()
    } else {
        format!("(_ BitVec {width})")
    }
}

fn literal(bits: u64, width: Width) -> String {
    format!("(_ bv{bits} {width})")
}

fn to_vector(bit: &str) -> String {
    format!("(ite {bit} #b1 #b0)")
}

fn bit_of(vector: &str, index: Width) -> String {
    format!("((_ extract {index} {index}) {vector})")
}

/// The number that `result` gives for the first of `indices` whose bit is set.
fn first_set(
    vector: &str,
    indices: impl DoubleEndedIterator<Item = Width>,
    result: impl Fn(Width) -> String,
    none: String,
) -> String {
    indices.rev().fold(none, |rest, index| {
        format!(
            "(ite (= {} #b1) {} {rest})",
            bit_of(vector, index),
            result(index)
        )
    })
}

impl Writer<'_> {
    fn term(&mut self, term: Term, lane: Lane) -> Option<String> {
        let width = self.terms.width(term);
        match self.terms.as_const(term) {
            Some(bit) if width == 1 => return Some((bit == 1).to_string()),
            Some(bits) => return Some(literal(bits, width)),
            None => {}
        }
        let lane = if self.terms.is_varying(term) {
            lane
        } else {
            Lane::Symbolic
        };
        if let Some(name) = self.names.get(&(term, lane)) {
            return Some(format!("t{name}"));
        }
        let is_variable = self.cut.contains(&term) || self.terms.as_var(term).is_some();
        self.depth = Some(self.depth + 1).filter(|&depth| depth <= MAX_DEPTH)?;
        let definition = if is_variable {
            self.variable(term, lane)?
        } else {
            self.definition(term, lane)?
        };
        self.depth -= 1;
        let name = self.names.len();
        self.names.insert((term, lane), name as u32);
        let _ = writeln!(self.bindings, "(let ((t{name} {definition}))");
        (name < MAX_DEFINITIONS).then(|| format!("t{name}"))
    }

    fn vector(&mut self, term: Term, lane: Lane) -> Option<String> {
        let text = self.term(term, lane)?;
        Some(if self.terms.width(term) == 1 {
            to_vector(&text)
        } else {
            text
        })
    }

    fn lane(&mut self, lane: Lane) -> Option<String> {
        match lane {
            Lane::Symbolic => Some("lane".into()),
            Lane::Of(name) => Some(format!("t{name}")),
            Lane::Number(number) => Some(literal(number.into(), 32)),
        }
    }

    fn variable(&mut self, term: Term, lane: Lane) -> Option<String> {
        let (width, varying) = (self.terms.width(term), self.terms.is_varying(term));
        let next = self.variables.len();
        let index = *self.variables.entry(term).or_insert(next);
        let value = if varying {
            format!("(v{index} {})", self.lane(lane)?)
        } else {
            format!("v{index}")
        };
        if index == next {
            let domain = if varying { "(_ BitVec 32)" } else { "" };
            let _ = writeln!(
                self.declarations,
                "(declare-fun v{index} ({domain}) {})",
                sort(width)
            );
            let var = self.terms.as_var(term);
            if var == Some(Var::EntryExec) {
                let _ = write!(
                    self.assumptions,
                    " (distinct {value} {})",
                    literal(0, width)
                );
            }
            if var.is_some() && width > 1 {
                let _ = writeln!(
                    self.declarations,
                    "(declare-const m{index} {})",
                    sort(width)
                );
                let _ = write!(self.assumptions, " (= m{index} {value})");
                self.inputs.push(Input {
                    name: format!("m{index}"),
                    width,
                    term,
                });
            }
        }
        let possible = !self.terms.known_zeros(term);
        Some(match width {
            _ if possible.count_ones() == u32::from(width) || width == 1 => value,
            _ => format!("(bvand {value} {})", literal(possible, width)),
        })
    }

    fn each_lane(&mut self, bit: Term) -> Option<Vec<String>> {
        (0..self.terms.wave())
            .map(|number| self.term(bit, Lane::Number(number)))
            .collect()
    }

    fn definition(&mut self, term: Term, lane: Lane) -> Option<String> {
        let (node, width) = (self.terms.node(term), self.terms.width(term));
        Some(match node {
            Node::Unary(UnaryOp::Not, a) if width == 1 => format!("(not {})", self.term(a, lane)?),
            Node::Binary(op, a, b) if self.terms.width(a) != width || width == 1 => {
                self.predicate(op, a, b, lane)?
            }
            Node::Select(c, a, b) | Node::Merge(c, a, b) => {
                format!(
                    "(ite {} {} {})",
                    self.term(c, lane)?,
                    self.term(a, lane)?,
                    self.term(b, lane)?
                )
            }
            Node::Apply(id, _) => {
                let args = node.args();
                let sorts: Vec<String> = args
                    .iter()
                    .map(|&arg| sort(self.terms.width(arg)))
                    .collect();
                let signature = format!("({}) {}", sorts.join(" "), sort(width));
                let next = self.functions.len();
                let index = *self
                    .functions
                    .entry((id, signature.clone()))
                    .or_insert(next);
                if index == next {
                    let _ = writeln!(self.declarations, "(declare-fun f{index} {signature})");
                }
                let args: Vec<String> = args
                    .iter()
                    .map(|&arg| self.term(arg, lane))
                    .collect::<Option<_>>()?;
                if args.is_empty() {
                    format!("f{index}")
                } else {
                    format!("(f{index} {})", args.join(" "))
                }
            }
            Node::ForAll(bit) => format!("(and {})", self.each_lane(bit)?.join(" ")),
            Node::At(value, number) => {
                let number = match self.terms.as_const(number) {
                    Some(number) => Lane::Number(number as u8),
                    None => Lane::Of(self.term(number, lane)?[1..].parse().ok()?),
                };
                self.term(value, number)?
            }
            _ if width == 1 => format!("(= {} #b1)", self.vector_definition(node, width, lane)?),
            _ => self.vector_definition(node, width, lane)?,
        })
    }

    /// A binary operation with a one-bit result.
    fn predicate(&mut self, op: BinaryOp, a: Term, b: Term, lane: Lane) -> Option<String> {
        let logic = match op {
            BinaryOp::And => "and",
            BinaryOp::Or => "or",
            BinaryOp::Xor => "xor",
            BinaryOp::Eq => "=",
            BinaryOp::ULt | BinaryOp::SLt => {
                return self.vector_definition(Node::Binary(op, a, b), 1, lane);
            }
            _ => {
                return Some(format!(
                    "(= {} #b1)",
                    self.vector_definition(Node::Binary(op, a, b), 1, lane)?
                ));
            }
        };
        Some(format!(
            "({logic} {} {})",
            self.term(a, lane)?,
            self.term(b, lane)?
        ))
    }

    fn vector_definition(&mut self, node: Node, width: Width, lane: Lane) -> Option<String> {
        Some(match node {
            Node::Lane => self.lane(lane)?,
            Node::Unary(op, a) => {
                let a = self.vector(a, lane)?;
                let bits = (0..width).map(|index| bit_of(&a, index));
                match op {
                    UnaryOp::Not => format!("(bvnot {a})"),
                    UnaryOp::Reverse => {
                        bits.reduce(|high, low| format!("(concat {high} {low})"))?
                    }
                    UnaryOp::CountOnes => bits
                        .map(|bit| format!("((_ zero_extend {}) {bit})", width - 1))
                        .reduce(|sum, bit| format!("(bvadd {sum} {bit})"))?,
                    UnaryOp::LeadingZeros => {
                        let zeros = |index: Width| literal((width - 1 - index).into(), width);
                        first_set(&a, (0..width).rev(), zeros, literal(width.into(), width))
                    }
                }
            }
            Node::Binary(op, a, b) => {
                let name = match op {
                    BinaryOp::Add => "bvadd",
                    BinaryOp::Sub => "bvsub",
                    BinaryOp::Mul => "bvmul",
                    BinaryOp::And => "bvand",
                    BinaryOp::Or => "bvor",
                    BinaryOp::Xor => "bvxor",
                    BinaryOp::Shl => "bvshl",
                    BinaryOp::LShr => "bvlshr",
                    BinaryOp::AShr => "bvashr",
                    BinaryOp::Eq => "=",
                    BinaryOp::ULt => "bvult",
                    BinaryOp::SLt => "bvslt",
                };
                format!(
                    "({name} {} {})",
                    self.vector(a, lane)?,
                    self.vector(b, lane)?
                )
            }
            Node::Extract(a, low) => format!(
                "((_ extract {} {low}) {})",
                low + width - 1,
                self.vector(a, lane)?
            ),
            Node::Concat(high, low) => format!(
                "(concat {} {})",
                self.vector(high, lane)?,
                self.vector(low, lane)?
            ),
            Node::SignExtend(a) => format!(
                "((_ sign_extend {}) {})",
                width - self.terms.width(a),
                self.vector(a, lane)?
            ),
            Node::Bit(mask) => {
                let (size, mask) = (self.terms.width(mask), self.vector(mask, lane)?);
                if let Lane::Number(number) = lane {
                    return Some(bit_of(&mask, number % size));
                }
                let bits = size.ilog2() as Width;
                let index = format!(
                    "((_ zero_extend {}) ((_ extract {} 0) {}))",
                    size - bits,
                    bits - 1,
                    self.lane(lane)?
                );
                bit_of(&format!("(bvlshr {mask} {index})"), 0)
            }
            Node::Ballot(bit) => self
                .each_lane(bit)?
                .iter()
                .map(|bit| to_vector(bit))
                .reduce(|low, high| format!("(concat {high} {low})"))?,
            Node::FirstLane(mask) => first_set(
                &self.vector(mask, lane)?,
                0..self.terms.width(mask),
                |index| literal(index.into(), 32),
                literal(0, 32),
            ),
            Node::Const(_)
            | Node::Var(_)
            | Node::Select(..)
            | Node::Merge(..)
            | Node::Apply(..)
            | Node::ForAll(_)
            | Node::At(..) => {
                unreachable!("{node:?} is written by the caller")
            }
        })
    }
}
