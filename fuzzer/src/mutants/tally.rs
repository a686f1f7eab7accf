//! What became of the mutants.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;

use super::{Damage, Source};

/// What became of some mutants.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    /// All of them.
    pub planted: u64,
    /// Those on which the interpreter showed a difference.
    pub differing: u64,
    /// Of the others, those that a rule calls harmful.
    pub by_rule: u64,
    /// Of the rest, those on which the interpreter showed a difference after the engine's later passes.
    pub by_later_pass: u64,
    /// Of the differing ones, those whose report names the damaged instruction.
    pub located: u64,
    /// Of the harmful ones, those on which the prover may have been cut short by its time limit.
    pub late: u64,
    /// The damaged certificates that the kernel was given for differing mutants, well within its time limit.
    pub certificates: u64,
}

impl Counts {
    /// The mutants that some oracle calls harmful.
    pub fn harmful(&self) -> u64 {
        self.differing + self.by_rule + self.by_later_pass
    }

    /// Of those, the ones that were judged in full.
    pub fn judged(&self) -> u64 {
        self.harmful() - self.late
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.planted += more.planted;
        self.differing += more.differing;
        self.by_rule += more.by_rule;
        self.by_later_pass += more.by_later_pass;
        self.located += more.located;
        self.late += more.late;
        self.certificates += more.certificates;
    }
}

/// A harmful mutant that was accepted.
#[derive(Clone, Debug)]
pub struct Escape {
    /// Who accepted it, where the fault is, and why it is harmful.
    pub reason: String,
    /// The input, as MIR under a RUN line.
    pub before: String,
    /// The output without the fault.
    pub intact: String,
    /// The output with it.
    pub after: String,
}

impl fmt::Display for Escape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "# {}\n{}{}", self.reason, self.before, self.after)
    }
}

/// The results of a mutation test.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// By source and kind of fault.
    pub counts: BTreeMap<(Source, Damage), Counts>,
    /// For each source, how many intact pairs were proved and so were damaged, and how many were not.
    pub bases: BTreeMap<Source, [u64; 2]>,
    /// The harmful mutants that were accepted.
    pub escapes: Vec<(Damage, Escape)>,
}

impl Tally {
    /// The sum over the sources and the kinds of fault that `keep` accepts.
    pub fn sum(&self, keep: impl Fn(Source, Damage) -> bool) -> Counts {
        let mut sum = Counts::default();
        for (&(source, damage), &counts) in &self.counts {
            if keep(source, damage) {
                sum += counts;
            }
        }
        sum
    }

    /// Adds the results of another test.
    pub fn merge(&mut self, other: Self) {
        for (key, more) in other.counts {
            *self.counts.entry(key).or_default() += more;
        }
        for (source, [proved, unproved]) in other.bases {
            let bases = self.bases.entry(source).or_default();
            *bases = [bases[0] + proved, bases[1] + unproved];
        }
        self.escapes.extend(other.escapes);
    }
}

fn row(f: &mut fmt::Formatter<'_>, name: impl fmt::Display, counts: Counts) -> fmt::Result {
    write!(f, "{name:11}")?;
    for number in [
        counts.planted,
        counts.differing,
        counts.by_rule,
        counts.by_later_pass,
        counts.located,
        counts.late,
        counts.judged(),
        counts.certificates,
    ] {
        write!(f, "{number:10}")?;
    }
    writeln!(f)
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "              planted differing   by rule  by later   located      late    judged  tampered"
        )?;
        for damage in Damage::ALL {
            row(f, damage, self.sum(|_, other| other == damage))?;
        }
        writeln!(f)?;
        for &source in self.bases.keys() {
            row(f, source, self.sum(|other, _| other == source))?;
        }
        writeln!(f)?;
        for (source, [proved, unproved]) in &self.bases {
            writeln!(
                f,
                "{source}: {proved} pairs damaged, {unproved} left out as not proved intact"
            )?;
        }
        let all = self.sum(|_, _| true);
        write!(
            f,
            "{} harmful mutants, {} judged in full, {} tampered certificates, {} accepted",
            all.harmful(),
            all.judged(),
            all.certificates,
            self.escapes.len()
        )
    }
}
