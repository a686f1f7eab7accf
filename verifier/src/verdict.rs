//! What the verifier can say about a pair of functions.

use std::fmt;

use laneproof_mir::InstrRef;

use crate::Counterexample;

/// A verdict, and what else was noticed on the way to it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The verdict.
    pub verdict: Verdict,
    /// Faults of flags, legality, waits and hazards that the input already had.
    pub notes: Vec<String>,
}

impl From<Verdict> for Report {
    fn from(verdict: Verdict) -> Self {
        Self {
            verdict,
            notes: Vec::new(),
        }
    }
}

/// Whether the output refines the input.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// It does, for every initial state, every lane and any number of loop iterations. Its flags
    /// are true and its instructions legal.
    Proved,
    /// Only the numbering differs, and the function meets the contract as it is.
    Unchanged,
    /// Flags and legality hold, but the input defines nothing observable besides EXEC and MODE.
    Vacuous,
    /// It does not.
    Refuted(Refutation),
    /// Neither a proof nor a counterexample was found.
    Unknown(Unknown),
    /// The input has no meaning. The fault is located in the input.
    Invalid(Fault),
}

impl Verdict {
    /// The verdict's word in reports and in JSON.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Proved => "proved",
            Self::Unchanged => "unchanged",
            Self::Vacuous => "vacuous",
            Self::Refuted(_) => "refuted",
            Self::Unknown(_) => "unknown",
            Self::Invalid(_) => "invalid",
        }
    }

    /// One line on why the pair is refuted, unknown or invalid.
    pub fn reason(&self) -> Option<String> {
        match self {
            Self::Proved | Self::Unchanged | Self::Vacuous => None,
            Self::Refuted(refutation) => Some(refutation.to_string()),
            Self::Unknown(unknown) => Some(unknown.to_string()),
            Self::Invalid(fault) => Some(fault.to_string()),
        }
    }
}

/// The evidence against an output.
#[derive(Clone, Debug)]
pub enum Refutation {
    /// A state on which the interpreter saw the two functions differ.
    Value(Box<Counterexample>),
    /// A flag, marker or live-in of the output is false.
    Annotation(Fault),
    /// The output has an instruction that cannot be encoded, or a frame that cannot hold its objects.
    Illegal(Fault),
    /// The output uses a result, or passes a fence, before the counter is waited for. Or it lacks a cache operation.
    Wait(Fault),
    /// The output has too few wait states between two instructions.
    Hazard(Fault),
}

impl Refutation {
    /// `value`, `annotation`, `illegal`, `wait` or `hazard`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Value(_) => "value",
            Self::Annotation(_) => "annotation",
            Self::Illegal(_) => "illegal",
            Self::Wait(_) => "wait",
            Self::Hazard(_) => "hazard",
        }
    }
}

impl fmt::Display for Refutation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(counterexample) => counterexample.fmt(f),
            Self::Annotation(fault)
            | Self::Illegal(fault)
            | Self::Wait(fault)
            | Self::Hazard(fault) => fault.fmt(f),
        }
    }
}

/// A broken rule that shows in one function's text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// The rule's short name, such as `read-after-kill`. It is the same wherever the rule is broken.
    pub rule: &'static str,
    /// What is wrong, naming the register or the operand.
    pub message: String,
    /// The instruction at fault, if one is.
    pub at: Option<InstrRef>,
    /// The index of its operand at fault, if one is.
    pub operand: Option<usize>,
    /// For a false flag, the read that contradicts it.
    pub contradicted_by: Option<InstrRef>,
}

impl Fault {
    pub(crate) fn new(rule: &'static str, at: Option<InstrRef>, message: String) -> Self {
        Self {
            rule,
            message,
            at,
            operand: None,
            contradicted_by: None,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// Why there is no verdict.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unknown {
    /// The kind of obstacle.
    pub doubt: Doubt,
    /// The obstacle itself: the construct, or the observation that was not proved.
    pub detail: String,
    /// The output's instruction to look at first.
    pub at: Option<InstrRef>,
}

impl Unknown {
    /// An unknown that points at no instruction.
    pub fn new(doubt: Doubt, detail: impl Into<String>) -> Self {
        Self {
            doubt,
            detail: detail.into(),
            at: None,
        }
    }
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = match self.doubt {
            Doubt::Timeout => "timeout",
            Doubt::Unsupported => "unsupported",
            Doubt::Suspect => "suspect",
        };
        write!(f, "{word}: {}", self.detail)
    }
}

/// The kinds of obstacle to a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Doubt {
    /// The time ran out.
    Timeout,
    /// An opcode or construct has no meaning here.
    Unsupported,
    /// A block differs from some state, but no run from the entry was found that shows it.
    Suspect,
}
