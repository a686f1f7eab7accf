//! A campaign's progress and summary.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use laneproof_driver::check::Compiler;
use laneproof_fuzzer::campaign::{Campaign, Discovery, Summary, VERDICTS};
use serde_json::{Map, Value, json};

use super::style::inert;
use super::write_file;
use crate::status::Error;

/// How often progress is logged where standard error is no terminal.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

pub(crate) struct CampaignReporter {
    json: bool,
    has_engine: bool,
    bar: ProgressBar,
    logged: Instant,
    /// How many of the findings have been announced.
    announced: usize,
}

fn print(text: &str) -> Result<(), Error> {
    write_file(Path::new("-"), text)
}

fn counts(summary: &Summary) -> String {
    let launches = &summary.launches;
    if launches.compared() > 0 {
        let differed = launches
            .differed
            .iter()
            .map(|(blame, count)| format!(", {count} differ ({})", blame.name()));
        return format!(
            "{} kernels with {} functions: {} agree with lli{}",
            launches.compared(),
            launches.functions,
            launches.agreed,
            differed.collect::<String>()
        );
    }
    let seen = VERDICTS
        .iter()
        .zip(summary.verdicts)
        .filter(|&(_, count)| count > 0);
    let seen: Vec<_> = seen
        .map(|(verdict, count)| format!("{count} {verdict}"))
        .collect();
    format!("{} cases: {}", summary.cases(), seen.join(", "))
}

/// The names of the known bugs that have been seen again.
fn known_bugs(summary: &Summary) -> BTreeSet<&str> {
    let refuted = summary
        .findings
        .iter()
        .filter_map(|discovery| discovery.known.as_ref());
    let selected = summary
        .launches
        .causes
        .values()
        .filter_map(|filed| filed.as_ref().err());
    refuted.chain(selected).map(String::as_str).collect()
}

impl CampaignReporter {
    pub(crate) fn new(campaign: &Campaign, json: bool) -> Self {
        let has_engine = campaign
            .oracles
            .iter()
            .any(|oracle| matches!(oracle.compiler, Compiler::Engine));
        Self {
            json,
            has_engine,
            bar: ProgressBar::new_spinner(),
            logged: Instant::now(),
            announced: 0,
        }
    }

    pub(crate) fn update(&mut self, summary: &Summary) {
        for discovery in &summary.findings[self.announced..] {
            if let Some(file) = &discovery.file {
                // A closed pipe must not end the campaign: the finding is on disk.
                _ = self
                    .bar
                    .suspend(|| print(&self.announcement(discovery, file)));
            }
        }
        self.announced = summary.findings.len();
        let line = format!(
            "{} s, {}; {} findings",
            self.bar.elapsed().as_secs(),
            counts(summary),
            summary.findings.len()
        );
        if !self.bar.is_hidden() {
            self.bar.set_message(line);
        } else if self.logged.elapsed() >= LOG_INTERVAL {
            self.logged = Instant::now();
            super::style::print_aside(&line);
        }
    }

    fn announcement(&self, discovery: &Discovery, file: &Path) -> String {
        let finding = &discovery.finding;
        let reason = finding.trial.reason().unwrap_or_default();
        let seconds = discovery.after.as_secs();
        if self.json {
            let finding = json!({
                "file": file.display().to_string(), "compiler": finding.compiler, "cause": finding.cause,
                "pass": finding.trial.config.pass_names(), "verdict": finding.trial.verdict(), "reason": reason,
                "seconds": seconds, "known": discovery.known,
            });
            return format!("{}\n", json!({ "finding": finding }));
        }
        let [file, compiler, reason] =
            [&file.display().to_string(), &finding.compiler, &reason].map(|text| inert(text));
        let reaches = discovery.known.as_ref().map(|bug| {
            format!(
                "  It matches {}, which was known only in MIR.\n",
                inert(bug)
            )
        });
        let reaches = reaches.unwrap_or_default();
        format!(
            "{file}\n  {compiler} {} after {seconds} s: {reason}\n{reaches}",
            finding.trial.verdict()
        )
    }

    /// The campaign as an HTML page.
    pub(crate) fn page(&self, summary: &Summary) -> String {
        super::html::campaign::html(summary, &counts(summary), self.has_engine)
    }

    pub(crate) fn finish(self, summary: &Summary) -> Result<(), Error> {
        self.bar.finish_and_clear();
        print(&if self.json {
            self.as_json(summary)
        } else {
            self.as_text(summary)
        })
    }

    fn as_json(&self, summary: &Summary) -> String {
        let mut totals: Map<_, _> = VERDICTS
            .iter()
            .zip(summary.verdicts)
            .map(|(&verdict, count)| (verdict.to_owned(), count.into()))
            .collect();
        totals.insert("cases".to_owned(), summary.cases().into());
        totals.insert("findings".to_owned(), summary.findings.len().into());
        let mut details =
            json!({ "instructions": summary.instructions, "undecided": summary.undecided });
        let known = summary
            .findings
            .iter()
            .filter(|discovery| discovery.file.is_none());
        details["known"] = known
            .map(|discovery| discovery.finding.cause.as_str())
            .collect();
        details["bugs"] = known_bugs(summary).into_iter().collect();
        let launches = &summary.launches;
        if launches.compared() > 0 || !launches.not_run.is_empty() {
            let differed: Map<_, _> = launches
                .differed
                .iter()
                .map(|(blame, &count)| (blame.name().to_owned(), count.into()))
                .collect();
            let files: Vec<_> = launches
                .causes
                .values()
                .flatten()
                .map(|file| file.display().to_string())
                .collect();
            details["bare"] = json!({
                "agreed": launches.agreed, "differed": differed, "functions": launches.functions, "not_run": launches.not_run,
                "files": files,
            });
        }
        if summary.features > 0 {
            details["features"] = summary.features.into();
            details["unreduced"] = summary
                .unreduced
                .values()
                .map(|file| file.display().to_string())
                .collect();
        }
        if self.has_engine {
            let cases = |path| summary.paths.get(path).copied().unwrap_or(0);
            let paths = laneproof_engine::Path::ALL
                .iter()
                .map(|path| (path.name().to_owned(), cases(path).into()));
            details["paths"] = Value::Object(paths.collect());
        }
        format!(
            "{}\n{}\n",
            json!({ "details": details }),
            json!({ "summary": totals })
        )
    }

    fn as_text(&self, summary: &Summary) -> String {
        let mut text = String::new();
        if self.has_engine {
            text += "Cases for each engine path:\n";
            let cells: Vec<_> = summary
                .paths
                .iter()
                .map(|(path, cases)| format!("{cases:>8} {path:<40}"))
                .collect();
            cells
                .chunks(2)
                .for_each(|row| _ = writeln!(text, "{}", row.concat().trim_end()));
            let unreached: Vec<_> = summary.unreached().map(|path| path.name()).collect();
            _ = writeln!(
                text,
                "Paths never reached: {}",
                if unreached.is_empty() {
                    "none".to_owned()
                } else {
                    unreached.join(", ")
                }
            );
        }
        if !summary.undecided.is_empty() {
            text += "Cases without a verdict:\n";
            summary
                .undecided
                .iter()
                .for_each(|(reason, cases)| _ = writeln!(text, "{cases:>8} {}", inert(reason)));
        }
        if !summary.launches.not_run.is_empty() {
            text += "Kernels that were not compared:\n";
            summary
                .launches
                .not_run
                .iter()
                .for_each(|(reason, count)| _ = writeln!(text, "{count:>8} {}", inert(reason)));
        }
        let differences: Vec<_> = summary.launches.causes.values().flatten().collect();
        differences
            .iter()
            .for_each(|file| _ = writeln!(text, "{}", inert(&file.display().to_string())));
        for file in summary.unreduced.values() {
            _ = writeln!(text, "Not reduced: {}", inert(&file.display().to_string()));
        }
        let known = Vec::from_iter(known_bugs(summary));
        if !known.is_empty() {
            _ = writeln!(text, "Known bugs seen again: {}", inert(&known.join(", ")));
        }
        let is_unnamed = |discovery: &&Discovery| discovery.known.is_none();
        let new = summary.new_findings().filter(is_unnamed).count();
        text += &counts(summary);
        if summary.launches.compared() == 0 {
            _ = write!(
                text,
                "; {} instructions on average",
                summary.instructions / summary.cases().max(1)
            );
        }
        _ = writeln!(
            text,
            "\nFindings: {} new, {} known",
            new + differences.len(),
            summary.findings.len() - new + summary.launches.causes.len() - differences.len()
        );
        text
    }
}
