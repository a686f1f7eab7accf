//! Has Z3 prove what the rules do to random terms, and checks the float axioms by evaluation.

use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Half, Node, Rule, Term, Terms, Var};
use crate::kernel::smtlib;
use crate::kernel::solver::{self, Answer};
use crate::program::Loc;
use crate::semantics::BinaryOp::{
    self, AShr, Add, And, Eq, LShr, Mul, Or, SLt, Shl, Sub, ULt, Xor,
};
use crate::semantics::{Domain, FloatKind, FloatOp, Format, UnaryOp, Width};

const USES_PER_RULE: usize = 12;

/// Enough for nearly every query here, in Z3's resource units.
const WORK: u32 = 5_000_000;

/// Whether Z3 finds the two terms equal in the lanes where `given` is set, if it finishes. No rule touches the goal.
fn z3_compares(terms: &mut Terms, given: Term, a: Term, b: Term, work: u32) -> Option<bool> {
    let goal = terms.intern(Node::Binary(Eq, a, b), 1);
    let query =
        smtlib::query(terms, given, goal, &FxHashSet::default()).expect("the terms are small");
    match solver::solve(&query, work, Duration::from_secs(120)) {
        Answer::GaveUp => None,
        answer => Some(answer == Answer::Unsatisfiable),
    }
}

fn z3_equates(terms: &mut Terms, given: Term, a: Term, b: Term) -> bool {
    z3_compares(terms, given, a, b, 0).expect("there is no limit on the work")
}

/// Grows small terms from few variables and constants, so that the rules' patterns come up.
struct Grower {
    terms: Terms,
    random: ChaCha8Rng,
    grown: Vec<Term>,
}

impl Grower {
    fn new(seed: u64) -> Self {
        let mut terms = Terms::new(if seed.is_multiple_of(2) { 32 } else { 64 }, true, 0);
        terms.audit = Some(Vec::new());
        let exec = terms.var(Var::EntryExec, terms.wave, false);
        let (scalar, vector) = (
            terms.var(Var::Entry(Loc(0)), 32, false),
            terms.var(Var::Entry(Loc(1)), 32, true),
        );
        let aligned = terms.with_const(And, scalar, 0xfff0);
        let bits = [
            terms.lane_bit(exec, Half::Both),
            terms.var(Var::Entry(Loc(2)), 1, true),
            terms.var(Var::Entry(Loc(3)), 1, false),
        ];
        let grown = [exec, scalar, vector, aligned, Term::LANE]
            .into_iter()
            .chain(bits)
            .collect();
        Self {
            terms,
            random: ChaCha8Rng::seed_from_u64(seed),
            grown,
        }
    }

    fn pick(&mut self, width: Width, uniform: bool) -> Term {
        let fits = |&&term: &&Term| {
            self.terms.width(term) == width && !(uniform && self.terms.is_varying(term))
        };
        let fitting: Vec<Term> = self.grown.iter().filter(fits).copied().collect();
        let recent =
            &fitting[fitting
                .len()
                .saturating_sub(if self.random.random() { 2 } else { 99 })..];
        match recent.choose(&mut self.random) {
            Some(&term) if self.random.random_ratio(4, 5) => term,
            _ => self.constant(width),
        }
    }

    fn constant(&mut self, width: Width) -> Term {
        let bits = [
            0,
            1,
            4,
            4,
            4,
            16,
            32,
            48,
            0xff,
            0xffff,
            0xffff_0000,
            u64::MAX - 15,
            u64::MAX,
        ];
        self.terms
            .constant(width, *bits.choose(&mut self.random).unwrap())
    }

    fn lane(&mut self) -> Term {
        let mask = self.pick(self.terms.wave, true);
        match self.random.random_range(0..3) {
            0 => self.terms.first_lane(mask),
            lane => self.terms.constant(32, lane),
        }
    }

    fn grow(&mut self) {
        let wave = self.terms.wave;
        let width = *[1, 1, 16, 32, 32, 32, wave]
            .choose(&mut self.random)
            .unwrap();
        let (a, b, bit) = (
            self.pick(width, false),
            self.pick(width, false),
            self.pick(1, false),
        );
        let ops: &[BinaryOp] = if width == 1 {
            &[And, Or, Xor, Eq]
        } else {
            &[Add, Add, Sub, And, Or, Xor, Shl, LShr, AShr, Eq, ULt, SLt]
        };
        let op = *ops.choose(&mut self.random).unwrap();
        let term = match self.random.random_range(0..16) {
            0 | 1 => self.terms.binary(op, a, b),
            2..=4 => {
                let (b, multiplies) = (
                    self.constant(width),
                    width > 1 && self.random.random_ratio(1, 10),
                );
                self.terms.binary(if multiplies { Mul } else { op }, a, b)
            }
            5 if width == 32 && self.random.random_ratio(1, 3) => {
                let (reversed, amount) = (self.terms.unary(UnaryOp::Reverse, a), self.constant(32));
                let shifted = self.terms.binary(Shl, reversed, amount);
                self.terms.unary(UnaryOp::Reverse, shifted)
            }
            6 if width == 32 && self.random.random_ratio(1, 3) => {
                let sum = self.terms.binary(Add, a, b);
                self.grown.push(self.terms.extract(sum, 0, 1));
                self.terms.with_const(And, sum, !1)
            }
            5 => self.terms.unary(UnaryOp::Not, a),
            6 => self.terms.select(bit, a, b),
            7 | 8 => self.terms.merge(bit, a, b),
            9 if width > 1 => {
                let (low, high) = (
                    self.terms.extract(a, 0, width / 2),
                    self.terms.extract(a, width / 2, width / 2),
                );
                let middle = self.terms.extract(b, width / 4, width / 2);
                self.grown.extend([low, high, middle]);
                self.terms.concat(high, low)
            }
            10 if width == 16 || width == 32 => self.terms.concat(a, b),
            11 if width <= 16 => self.terms.sign_extend(a, if width == 1 { 16 } else { 32 }),
            12 if self.random.random() => self.terms.ballot(bit),
            12 => self.terms.for_all(bit),
            13 => {
                let lane = self.lane();
                self.terms.at(a, lane)
            }
            14 => self.terms.canonical(bit),
            _ => {
                let mask = self.pick(wave, true);
                self.terms.lane_bit(mask, Half::Both)
            }
        };
        self.grown.push(term);
    }

    fn grown(seed: u64) -> Self {
        let mut grower = Self::new(seed);
        (0..14).for_each(|_| grower.grow());
        grower
    }
}

#[test]
fn z3_proves_each_rule() {
    let mut uses = FxHashMap::<Rule, usize>::default();
    for seed in 0..20_000 {
        let mut terms = Grower::grown(seed).terms;
        for (rule, asked, result) in terms.audit.take().unwrap() {
            let count = uses.entry(rule).or_default();
            if *count < USES_PER_RULE && terms.as_const(asked).is_none() {
                let equal = z3_compares(&mut terms, Term::TRUE, asked, result, WORK);
                *count += usize::from(equal.is_some());
                assert!(
                    equal != Some(false),
                    "{rule:?} on {:?}, seed {seed}",
                    terms.node(asked)
                );
            }
        }
    }
    let unused: Vec<&Rule> = Rule::ALL
        .iter()
        .filter(|rule| uses.get(rule).is_none_or(|&count| count == 0))
        .collect();
    assert!(unused.is_empty(), "never proved: {unused:?}");
}

/// Z3 sees a dozen uses of each rule. Evaluation is cheap enough to see all the others.
#[test]
fn samples_agree_with_every_use_of_a_rule() {
    let mut checked = 0;
    for seed in 0..20_000 {
        let (mut terms, mut samples) = (Grower::grown(seed).terms, super::Samples::default());
        for (rule, asked, result) in terms.audit.take().unwrap() {
            let goal = terms.intern(Node::Binary(Eq, asked, result), 1);
            assert!(
                !samples.contradict(&terms, Term::TRUE, goal),
                "{rule:?} on {:?}, seed {seed}",
                terms.node(asked)
            );
            checked += 1;
        }
    }
    assert!(checked > 100_000, "only {checked} uses");
}

#[test]
fn z3_proves_known_zeros_and_what_lanes_decide() {
    let (mut zeros, mut decided, mut simpler) = (0, 0, 0);
    for seed in 0..4000 {
        let mut grower = Grower::grown(seed);
        let (term, lanes, bit) = (
            *grower.grown.last().unwrap(),
            grower.pick(1, false),
            grower.pick(1, false),
        );
        let terms = &mut grower.terms;
        let width = terms.width(term);
        let (mask, zero) = (
            terms.constant(width, terms.known_zeros(term)),
            terms.constant(width, 0),
        );
        if mask != zero && terms.as_const(term).is_none() && zeros < 60 {
            let masked = terms.intern(Node::Binary(And, term, mask), width);
            assert!(
                z3_equates(terms, Term::TRUE, masked, zero),
                "known zeros, seed {seed}"
            );
            zeros += 1;
        }
        if let Some(set) = terms
            .decides(lanes, bit)
            .filter(|_| lanes != bit && bit > Term::LANE && lanes > Term::LANE && decided < 30)
        {
            let set = terms.constant(1, set.into());
            assert!(z3_equates(terms, lanes, bit, set), "decides, seed {seed}");
            decided += 1;
        }
        let seen = terms.within(lanes, term);
        if seen != term && simpler < 30 {
            assert!(z3_equates(terms, lanes, term, seen), "within, seed {seed}");
            simpler += 1;
        }
    }
    assert_eq!((zeros, decided, simpler), (60, 30, 30));
}

#[test]
fn z3_tells_different_terms_apart() {
    let mut terms = Terms::new(64, true, 0);
    let (vector, lane) = (
        terms.var(Var::Entry(Loc(0)), 32, true),
        terms.constant(32, 3),
    );
    let in_one_lane = terms.at(vector, lane);
    assert!(!z3_equates(&mut terms, Term::TRUE, vector, in_one_lane));
    let only_that_lane = terms.in_lane(lane);
    assert!(z3_equates(&mut terms, only_that_lane, vector, in_one_lane));
}

#[test]
fn z3_and_evaluation_agree_on_each_operator() {
    let mut terms = Terms::new(32, false, 0);
    let (x, y) = (
        terms.var(Var::Entry(Loc(0)), 32, false),
        terms.var(Var::Entry(Loc(1)), 32, false),
    );
    for (a, b) in [
        (0, 0),
        (0x8000_0001, 31),
        (0x0001_2300, 32),
        (7, 0xffff_fffe),
    ] {
        let (first, second) = (terms.with_const(Eq, x, a), terms.with_const(Eq, y, b));
        let given = terms.and(first, second);
        let mut expected = vec![(terms.first_lane(x), u64::from(a.trailing_zeros() % 64))];
        for op in [
            UnaryOp::Not,
            UnaryOp::Reverse,
            UnaryOp::CountOnes,
            UnaryOp::LeadingZeros,
        ] {
            expected.push((terms.unary(op, x), op.eval(32, a)));
        }
        for op in [Add, Sub, Mul, And, Or, Xor, Shl, LShr, AShr, Eq, ULt, SLt] {
            expected.push((terms.binary(op, x, y), op.eval(32, a, b)));
        }
        for (term, bits) in expected {
            let constant = terms.constant(terms.width(term), bits);
            assert!(
                z3_equates(&mut terms, given, term, constant),
                "{:?} of {a:#x} and {b:#x}",
                terms.node(term)
            );
        }
    }
}

#[test]
fn float_axioms_hold_for_every_half() {
    let op = |kind| FloatOp {
        kind,
        format: Format::F16,
    };
    let two = Format::F16.power_of_two(1);
    // Each denormal mode, with and without IEEE mode.
    for mode in (0..4).flat_map(|denormals| [denormals << 6, denormals << 6 | 1 << 9]) {
        for y in 0..=u64::from(u16::MAX) {
            let doubled = op(FloatKind::Mul).eval(mode, &[y, two]);
            assert_eq!(
                op(FloatKind::Add).eval(mode, &[y, y]),
                doubled,
                "{y:#x} in mode {mode:#x}"
            );
            if Format::F16.flushes_outputs(mode) || !Format::F16.flushes_inputs(mode) {
                for mode in [mode, mode | 1 << 8] {
                    let clamped = op(FloatKind::Clamp).eval(mode, &[y]);
                    assert_eq!(
                        op(FloatKind::Clamp).eval(mode, &[clamped]),
                        clamped,
                        "{y:#x} in mode {mode:#x}"
                    );
                }
                let result = op(FloatKind::Mul).eval(mode, &[y, Format::F16.power_of_two(-1)]);
                assert_eq!(
                    op(FloatKind::PositiveZero).eval(mode, &[result]),
                    if result == 0x8000 { 0 } else { result },
                    "{y:#x} in mode {mode:#x}"
                );
                assert_eq!(
                    op(FloatKind::Max).eval(mode, &[result, result]),
                    result,
                    "{y:#x} in mode {mode:#x}"
                );
            }
        }
    }
}
