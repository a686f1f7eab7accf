//! The objects that `--json` prints. Scripts rely on these names.

use laneproof_driver::check::Outcome;
use laneproof_verifier::{Counterexample, WaveState};
use serde::Serialize;

use super::evidence::Evidence;
use super::files::SavedPair;
use super::overview::Entry;

#[derive(Serialize)]
pub(crate) struct Record<'a> {
    file: &'a str,
    function: &'a str,
    pass: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    instance: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    span: Vec<&'a str>,
    verdict: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    replayed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    change: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) known: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    counterexample: Option<Difference<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    marks: Vec<Mark>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    notes: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline: Option<&'static str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) suppressed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    saved: Option<&'a SavedPair>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cpu: Option<&'static str>,
    args: Vec<String>,
    /// In the stand-in's log, what `laneproof summary` needs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) summary: Option<Entry>,
}

/// Masks and values are hexadecimal text, since many JSON readers round numbers to 53 bits.
#[derive(Serialize)]
struct Difference<'a> {
    register: &'a str,
    lane: u32,
    exec: String,
    wrong_lanes: Option<String>,
    expected: Option<String>,
    actual: Option<String>,
    state: &'a WaveState,
}

impl<'a> Difference<'a> {
    fn new(found: &'a Counterexample) -> Self {
        Self {
            register: &found.register,
            lane: found.lane,
            exec: format!("{:#x}", found.exec),
            wrong_lanes: found.wrong_lanes.map(|lanes| format!("{lanes:#x}")),
            expected: found.values().map(|(expected, _)| expected.to_string()),
            actual: found.values().map(|(_, actual)| actual.to_string()),
            state: &found.state,
        }
    }
}

/// An instruction that the verdict points at.
#[derive(Serialize)]
struct Mark {
    side: &'static str,
    block: u32,
    index: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    instruction: String,
    label: String,
}

impl<'a> Record<'a> {
    pub(crate) fn new(outcome: &'a Outcome, saved: Option<&'a SavedPair>) -> Self {
        let evidence = Evidence::of(outcome);
        let listings = evidence.iter().flat_map(|evidence| &evidence.listings);
        let marks = listings.flat_map(|listing| {
            listing.marks.iter().map(|mark| Mark {
                side: listing.side,
                block: listing.function[mark.at.block].number,
                index: mark.at.index,
                line: listing.line(mark.at),
                source: outcome
                    .sources
                    .of(&listing.function[mark.at])
                    .map(str::to_owned),
                instruction: listing.text(mark.at),
                label: mark.label.clone(),
            })
        });
        let new_pipeline = outcome
            .config
            .new_pipeline()
            .map(|passes| format!("-passes={passes}"));
        Self {
            file: &outcome.file,
            function: &outcome.function,
            pass: &outcome.pass,
            instance: outcome.instance,
            span: outcome.span(),
            verdict: outcome.verdict(),
            kind: outcome.kind(),
            // The verifier calls a difference in values refuted only once the interpreter has shown it.
            replayed: (outcome.kind() == Some("value")).then_some(true),
            reason: outcome.reason(),
            rule: evidence.as_ref().and_then(|evidence| evidence.rule),
            change: evidence.as_ref().and_then(super::change::describe),
            known: None,
            counterexample: evidence
                .as_ref()
                .and_then(|evidence| evidence.counterexample)
                .map(Difference::new),
            marks: marks.collect(),
            notes: outcome.notes(),
            baseline: outcome.baseline,
            suppressed: false,
            summary: None,
            saved,
            cpu: outcome
                .cpu
                .filter(|&cpu| Some(cpu) != outcome.config.cpu.as_deref()),
            args: outcome
                .config
                .target_args()
                .into_iter()
                .chain(new_pipeline)
                .collect(),
        }
    }

    /// The object and its line end.
    pub(crate) fn line(&self) -> String {
        serde_json::to_string(self).expect("a record has only strings as keys") + "\n"
    }
}
