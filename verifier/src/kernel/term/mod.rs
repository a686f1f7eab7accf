//! One graph of terms for both functions, in which equal structure is one node.
//!
//! A term is a bit-vector of up to 64 bits. It may depend on one free variable, the lane, and is
//! then *varying*: a vector register is one such term. [`Node::At`], [`Node::Ballot`] and
//! [`Node::ForAll`] bind the lane.
//!
//! Terms are simplified as they are built, by the rules in `bits` and `lanes`, so that most
//! obligations have the same term on both sides. Every rule has a name, and the tests have Z3 prove
//! what each one does.

mod address;
mod bdd;
mod bits;
mod demanded;
mod floats;
mod lanes;
mod rule;
mod sample;
mod substitute;
mod tables;
#[cfg(test)]
mod tests;

use laneproof_mir::FrameIndex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use bdd::{Bdd, Diagrams};
pub(crate) use lanes::Half;
use rule::Rule;
pub(crate) use sample::Samples;
use tables::{Index, Recent};

use super::{CutId, Value};
use crate::program::Loc;
use crate::semantics::{BinaryOp, Domain, FloatOp, Symbol, UnaryOp, Width, ones, signed};

/// A node of the graph. Its arguments are older, and so smaller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Term(u32);

impl Term {
    pub(crate) const FALSE: Self = Self(0);
    pub(crate) const TRUE: Self = Self(1);
    /// A dword of zeros.
    pub(crate) const ZERO: Self = Self(2);
    /// The number of the symbolic lane, 32 bits.
    pub(crate) const LANE: Self = Self(3);
    /// Stands where there is no term.
    pub(crate) const NONE: Self = Self(u32::MAX);

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a variable stands for. Names do not depend on the order of work, so running a path again
/// from the same state gives the same terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Var {
    Entry(Loc),
    /// EXEC on entry, which is not zero.
    EntryExec,
    Stack,
    Object(FrameIndex),
    Symbol(Symbol),
    /// One space of memory after so many effects on the path from a cut point.
    Memory {
        cut: CutId,
        space: u8,
        effects: u32,
    },
    Result {
        cut: CutId,
        event: u32,
        dword: u32,
    },
    /// What the input has in a location that the cut point omits.
    Omitted {
        cut: CutId,
        loc: Loc,
    },
    /// A variable of the cut point's description, under a name that search chose.
    Fresh {
        cut: CutId,
        name: u64,
        is_definedness: bool,
    },
}

impl Var {
    /// When the variable gets a new value: never (0), on entering a cut point (odd), or on leaving it (even).
    fn scope(self) -> u32 {
        match self {
            Self::Entry(_) | Self::EntryExec | Self::Stack | Self::Object(_) | Self::Symbol(_) => 0,
            Self::Fresh { cut, .. } => 2 * cut.0 + 1,
            Self::Memory { cut, .. } | Self::Result { cut, .. } | Self::Omitted { cut, .. } => {
                2 * cut.0 + 2
            }
        }
    }
}

/// A function that the solver knows nothing about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Func {
    /// The last argument is MODE.
    Float(FloatOp),
    Opaque(Symbol),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FuncId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct VarId(u32);

const MAX_ARGS: usize = 4;
/// The most results that a cache of recent ones holds.
const MOST_RECENT: usize = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Const(u64),
    Var(VarId),
    Lane,
    Unary(UnaryOp, Term),
    Binary(BinaryOp, Term, Term),
    Select(Term, Term, Term),
    /// A select that stands for a masked write: the lanes, the new value, the old one.
    Merge(Term, Term, Term),
    /// The bits from this one up.
    Extract(Term, Width),
    /// High, low.
    Concat(Term, Term),
    SignExtend(Term),
    /// Unused arguments are [`Term::NONE`].
    Apply(FuncId, [Term; MAX_ARGS]),
    /// This lane's bit of a uniform value, counting the lane modulo the value's width.
    Bit(Term),
    /// The mask of the lanes in which a bit is set.
    Ballot(Term),
    /// Whether a bit is set in every lane.
    ForAll(Term),
    /// A term's value in the lane with this number, which is below the wave size. Each lane may name another.
    At(Term, Term),
    /// The number of a mask's lowest set bit, or 0.
    FirstLane(Term),
}

impl Node {
    pub(crate) fn args(self) -> SmallVec<[Term; MAX_ARGS]> {
        let none = Term::NONE;
        let args = match self {
            Self::Const(_) | Self::Var(_) | Self::Lane => [none; MAX_ARGS],
            Self::Unary(_, a)
            | Self::Extract(a, _)
            | Self::SignExtend(a)
            | Self::Bit(a)
            | Self::Ballot(a)
            | Self::ForAll(a)
            | Self::FirstLane(a) => [a, none, none, none],
            Self::Binary(_, a, b) | Self::Concat(a, b) | Self::At(a, b) => [a, b, none, none],
            Self::Select(c, a, b) | Self::Merge(c, a, b) => [c, a, b, none],
            Self::Apply(_, args) => args,
        };
        SmallVec::from_buf_and_len(args, args.iter().take_while(|&&arg| arg != none).count())
    }
}

#[derive(Clone, Copy)]
struct Entry {
    node: Node,
    /// Bits that are zero whatever the variables are, all bits beyond the width among them.
    zeros: u64,
    /// The latest scope among its variables.
    scope: u32,
    /// Its logic, once that has been asked for.
    diagram: Bdd,
    width: Width,
    varying: bool,
    distance_to_concat: u8,
    /// It is a merge, or a concatenation with one.
    merged: bool,
    /// It is a merge with a write to one fixed lane somewhere among its merges.
    lane_written: bool,
}

impl Entry {
    fn is(&self, node: Node, width: Width) -> bool {
        self.width == width && self.node == node
    }
}

pub(crate) struct Terms {
    entries: Vec<Entry>,
    interned: Index,
    vars: Vec<Var>,
    funcs: Vec<Func>,
    func_ids: FxHashMap<Func, FuncId>,
    /// The number of lanes.
    wave: Width,
    simplifies: bool,
    diagrams: Diagrams,
    /// By the lanes and the value.
    pub(super) views: Recent<(Term, Value), Value>,
    lane_bits: FxHashMap<(Term, Half), Term>,
    lane_values: FxHashMap<(Term, Term), Term>,
    /// By a term and the bits that are demanded of it.
    fewer: FxHashMap<(Term, u64), Term>,
    /// For a canonical lane bit, the first mask that had it.
    masks: FxHashMap<Term, Term>,
    /// Every use of a rule: the term as asked for, and what it became.
    #[cfg(test)]
    audit: Option<Vec<(Rule, Term, Term)>>,
}

impl Terms {
    /// Without `simplifies`, only constants are folded. `expected` is a guess at the number of terms.
    pub(crate) fn new(wave: Width, simplifies: bool, expected: usize) -> Self {
        let cache_size = expected.next_power_of_two().min(MOST_RECENT);
        let mut terms = Self {
            entries: Vec::with_capacity(4 * expected),
            interned: Index::with_capacity(2 * expected),
            vars: Vec::new(),
            funcs: Vec::new(),
            func_ids: FxHashMap::default(),
            wave,
            simplifies,
            diagrams: Diagrams::new(),
            views: Recent::new(cache_size),
            lane_bits: FxHashMap::default(),
            lane_values: FxHashMap::default(),
            fewer: FxHashMap::default(),
            masks: FxHashMap::default(),
            #[cfg(test)]
            audit: None,
        };
        for (node, width) in [
            (Node::Const(0), 1),
            (Node::Const(1), 1),
            (Node::Const(0), 32),
            (Node::Lane, 32),
        ] {
            terms.intern(node, width);
        }
        terms
    }

    pub(crate) fn wave(&self) -> Width {
        self.wave
    }

    pub(crate) fn simplifies(&self) -> bool {
        self.simplifies
    }

    fn entry(&self, term: Term) -> &Entry {
        &self.entries[term.index()]
    }

    pub(crate) fn node(&self, term: Term) -> Node {
        self.entry(term).node
    }

    pub(crate) fn known_zeros(&self, term: Term) -> u64 {
        self.entry(term).zeros
    }

    pub(crate) fn is_varying(&self, term: Term) -> bool {
        self.entry(term).varying
    }

    /// Whether the term keeps its meaning on entering `cut`: no variable of it is bound there or later.
    pub(crate) fn predates(&self, term: Term, cut: CutId) -> bool {
        self.entry(term).scope <= 2 * cut.0
    }

    /// Whether the description of `cut` may mention the term.
    pub(crate) fn is_in_scope(&self, term: Term, cut: CutId) -> bool {
        self.entry(term).scope <= 2 * cut.0 + 1
    }

    pub(crate) fn as_const(&self, term: Term) -> Option<u64> {
        match self.node(term) {
            Node::Const(bits) => Some(bits),
            _ => None,
        }
    }

    pub(crate) fn as_var(&self, term: Term) -> Option<Var> {
        match self.node(term) {
            Node::Var(id) => Some(self.vars[id.0 as usize]),
            _ => None,
        }
    }

    pub(crate) fn func(&self, id: FuncId) -> Func {
        self.funcs[id.0 as usize]
    }

    pub(crate) fn var(&mut self, var: Var, width: Width, varying: bool) -> Term {
        let next = Term(self.entries.len() as u32);
        let is_it = |number: u32| {
            let entry = &self.entries[number as usize];
            matches!(entry.node, Node::Var(id) if self.vars[id.0 as usize] == var)
                && (entry.width, entry.varying) == (width, varying)
        };
        let term = Term(self.interned.number((var, width, varying), next.0, is_it));
        if term == next {
            let node = Node::Var(VarId(self.vars.len() as u32));
            let scope = var.scope();
            self.vars.push(var);
            self.entries.push(Entry {
                node,
                zeros: !ones(width),
                scope,
                diagram: Bdd::UNKNOWN,
                width,
                varying,
                distance_to_concat: u8::MAX,
                merged: false,
                lane_written: false,
            });
        }
        term
    }

    pub(crate) fn not(&mut self, a: Term) -> Term {
        self.unary(UnaryOp::Not, a)
    }

    pub(crate) fn and(&mut self, a: Term, b: Term) -> Term {
        self.binary(BinaryOp::And, a, b)
    }

    pub(crate) fn or(&mut self, a: Term, b: Term) -> Term {
        self.binary(BinaryOp::Or, a, b)
    }

    pub(crate) fn xor(&mut self, a: Term, b: Term) -> Term {
        self.binary(BinaryOp::Xor, a, b)
    }

    pub(crate) fn eq(&mut self, a: Term, b: Term) -> Term {
        self.binary(BinaryOp::Eq, a, b)
    }

    /// `op` of a term and a constant of its width.
    pub(crate) fn with_const(&mut self, op: BinaryOp, a: Term, bits: u64) -> Term {
        let b = self.constant(self.width(a), bits);
        self.binary(op, a, b)
    }

    fn func_id(&mut self, func: Func) -> FuncId {
        *self.func_ids.entry(func).or_insert_with(|| {
            self.funcs.push(func);
            FuncId(self.funcs.len() as u32 - 1)
        })
    }

    fn apply_node(&mut self, func: Func, args: &[Term]) -> Node {
        let mut padded = [Term::NONE; MAX_ARGS];
        padded[..args.len()].copy_from_slice(args);
        Node::Apply(self.func_id(func), padded)
    }

    fn build(&mut self, node: Node, width: Width) -> Term {
        if let Some(bits) = self.fold(node, width, |terms, arg| terms.as_const(arg)) {
            return self.constant(width, bits);
        }
        let rewritten = if self.simplifies {
            self.rewrite(node, width)
        } else {
            None
        };
        match rewritten {
            Some((rule, term)) => self.rewrote(rule, node, term),
            None => self.intern(node, width),
        }
    }

    fn rewrite(&mut self, node: Node, width: Width) -> Option<(Rule, Term)> {
        match node {
            Node::Unary(op, a) => self.rewrite_unary(op, a),
            Node::Binary(op, a, b) => self.rewrite_binary(op, a, b),
            Node::Select(c, a, b) => self.rewrite_select(c, a, b),
            Node::Extract(a, low) => self.rewrite_extract(a, low, width),
            Node::Concat(high, low) => self.rewrite_concat(high, low),
            Node::SignExtend(a) => self.rewrite_sign_extend(a, width),
            Node::Merge(lanes, new, old) => self.rewrite_merge(lanes, new, old),
            Node::Ballot(bit) => self.rewrite_ballot(bit),
            Node::ForAll(bit) => self.rewrite_for_all(bit),
            Node::At(value, lane) => self.rewrite_at(value, lane),
            Node::Const(_)
            | Node::Var(_)
            | Node::Lane
            | Node::Apply(..)
            | Node::Bit(_)
            | Node::FirstLane(_) => None,
        }
    }

    #[cfg(not(test))]
    fn rewrote(&mut self, _: Rule, _: Node, term: Term) -> Term {
        term
    }

    #[cfg(test)]
    fn rewrote(&mut self, rule: Rule, node: Node, term: Term) -> Term {
        if self.audit.is_some() {
            let asked = self.intern(node, self.width(term));
            self.audit
                .iter_mut()
                .for_each(|audit| audit.push((rule, asked, term)));
        }
        term
    }

    /// The value of a node that treats all lanes alike, if `value_of` knows its arguments'.
    fn fold(
        &self,
        node: Node,
        width: Width,
        mut value_of: impl FnMut(&Self, Term) -> Option<u64>,
    ) -> Option<u64> {
        let mut value = |term| value_of(self, term);
        let bits = match node {
            Node::Const(bits) => bits,
            Node::Unary(op, a) => op.eval(width, value(a)?),
            Node::Binary(op, a, b) => op.eval(self.width(a), value(a)?, value(b)?),
            Node::Select(c, a, b) | Node::Merge(c, a, b) => {
                let chosen = if value(c)? == 1 { a } else { b };
                value(chosen)?
            }
            Node::Extract(a, low) => value(a)? >> low,
            Node::Concat(high, low) => value(high)? << self.width(low) | value(low)?,
            Node::SignExtend(a) => signed(value(a)?, self.width(a)) as u64,
            Node::FirstLane(mask) => u64::from(value(mask)?.trailing_zeros() % 64),
            Node::Apply(id, _) => match self.func(id) {
                Func::Float(op) if !op.is_opaque() => {
                    let args = node
                        .args()
                        .into_iter()
                        .map(value)
                        .collect::<Option<SmallVec<[u64; MAX_ARGS]>>>()?;
                    let (mode, args) = args.split_last()?;
                    op.eval(*mode as u32, args)
                }
                _ => return None,
            },
            Node::Var(_)
            | Node::Lane
            | Node::Bit(_)
            | Node::Ballot(_)
            | Node::ForAll(_)
            | Node::At(..) => return None,
        };
        Some(bits & ones(width))
    }

    /// The term, if it has been built.
    fn find(&self, node: Node, width: Width) -> Option<Term> {
        let is_it = |number: u32| self.entries[number as usize].is(node, width);
        self.interned.find((node, width), is_it).map(Term)
    }

    fn intern(&mut self, node: Node, width: Width) -> Term {
        let next = Term(self.entries.len() as u32);
        let is_it = |number: u32| self.entries[number as usize].is(node, width);
        let term = Term(self.interned.number((node, width), next.0, is_it));
        if term == next {
            let entry = self.describe(node, width);
            self.entries.push(entry);
        }
        term
    }

    fn describe(&self, node: Node, width: Width) -> Entry {
        let (mut scope, mut varying) = (0, false);
        for arg in node.args() {
            scope = scope.max(self.entry(arg).scope);
            varying |= self.entry(arg).varying;
        }
        let varying = match node {
            Node::Lane | Node::Bit(_) => true,
            Node::Ballot(_) | Node::ForAll(_) => false,
            Node::At(_, lane) => self.entry(lane).varying,
            _ => varying,
        };
        let (merged, lane_written) = match node {
            Node::Merge(lanes, new, old) => (
                true,
                self.only_lane(lanes).is_some()
                    || self.entry(new).lane_written
                    || self.entry(old).lane_written,
            ),
            Node::Concat(high, low) => (self.entry(high).merged || self.entry(low).merged, false),
            _ => (false, false),
        };
        let zeros = self.zeros_of(node, width) | !ones(width);
        Entry {
            node,
            zeros,
            scope,
            diagram: Bdd::UNKNOWN,
            width,
            varying,
            distance_to_concat: self.distance_to_concat(node),
            merged,
            lane_written,
        }
    }
}

impl Domain for Terms {
    type Value = Term;

    fn width(&self, value: Term) -> Width {
        self.entry(value).width
    }

    fn constant(&mut self, width: Width, bits: u64) -> Term {
        match width {
            1 => Term(bits as u32 & 1),
            32 if bits == 0 => Term::ZERO,
            _ => self.intern(Node::Const(bits & ones(width)), width),
        }
    }

    fn unary(&mut self, op: UnaryOp, a: Term) -> Term {
        self.build(Node::Unary(op, a), self.width(a))
    }

    fn binary(&mut self, op: BinaryOp, a: Term, b: Term) -> Term {
        debug_assert_eq!(self.width(a), self.width(b), "{op:?}");
        self.build(Node::Binary(op, a, b), op.result_width(self.width(a)))
    }

    fn select(&mut self, condition: Term, then: Term, otherwise: Term) -> Term {
        debug_assert_eq!(self.width(then), self.width(otherwise));
        self.build(Node::Select(condition, then, otherwise), self.width(then))
    }

    fn extract(&mut self, a: Term, low: Width, width: Width) -> Term {
        debug_assert!(low + width <= self.width(a));
        if width == self.width(a) {
            a
        } else {
            self.build(Node::Extract(a, low), width)
        }
    }

    fn concat(&mut self, high: Term, low: Term) -> Term {
        self.build(Node::Concat(high, low), self.width(high) + self.width(low))
    }

    fn sign_extend(&mut self, a: Term, width: Width) -> Term {
        if width == self.width(a) {
            a
        } else {
            self.build(Node::SignExtend(a), width)
        }
    }

    fn float(&mut self, op: FloatOp, mode: Term, args: &[Term]) -> Term {
        self.build_float(op, mode, args)
    }

    fn ordered(&mut self, a: Term, b: Term) -> [Term; 2] {
        if self.out_of_order(a, b) {
            [b, a]
        } else {
            [a, b]
        }
    }

    /// A long list of arguments is digested a few at a time. Among the functions that the digest
    /// may be are those that lose nothing of the arguments at hand, so this assumes nothing.
    fn opaque(&mut self, symbol: Symbol, args: &[Term], width: Width) -> Term {
        if args.len() > MAX_ARGS {
            let digests: Vec<Term> = args
                .chunks(MAX_ARGS)
                .map(|chunk| self.opaque(symbol.with(0), chunk, 64))
                .collect();
            return self.opaque(symbol.with(1), &digests, width);
        }
        let node = self.apply_node(Func::Opaque(symbol), args);
        self.intern(node, width)
    }
}
