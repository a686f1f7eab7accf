//! Takes the results of `check` or `verify` file by file, and sends them where the options say.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use laneproof_driver::check::{self, Checked, Checker, Outcome, Pair, Severity, Suppressions};
use laneproof_fuzzer::campaign::VERDICTS;

use super::coverage::Coverage;
use super::files::prepare_report;
use super::html::VerdictPage;
use super::junit::Junit;
use super::{Origin, PairFolder, Record, error, note, print, style, terminal, write_file};
use crate::status::{Error, Status};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Reports")]
pub(crate) struct Reports {
    /// Print one JSON object per function and pass, and nothing else on standard output
    #[arg(long)]
    json: bool,
    /// List every clean verdict, even of a whole pipeline or of several files
    #[arg(long, short)]
    verbose: bool,
    /// Write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write one self-contained page, which steps through each counterexample
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Keep the MIR before and after each pass that is refuted or unknown
    #[arg(long, value_name = "DIR")]
    save_pairs: Option<PathBuf>,
    /// With --save-pairs, keep the pairs that are proved too
    #[arg(long, requires = "save_pairs")]
    save_proved: bool,
    /// Known failures, which do not count toward the exit status
    #[arg(long, value_name = "FILE")]
    suppressions: Option<PathBuf>,
}

impl Reports {
    /// Has the checker keep what the reports show.
    pub(crate) fn apply(&self, checker: &mut Checker) {
        checker.keeps_proved_pairs = self.save_proved;
    }
}

pub(crate) struct Reporter {
    options: Reports,
    origin: Origin,
    files: usize,
    progress: ProgressBar,
    pairs: Option<PairFolder>,
    suppressions: Suppressions,
    junit: Option<Junit>,
    page: Option<VerdictPage>,
    tally: Tally,
    coverage: Coverage,
    /// A wrong CPU or pass fails every file alike, and is said once.
    errors: HashSet<String>,
    last_pair: Option<Arc<Pair>>,
    status: Status,
}

#[derive(Default)]
struct Tally {
    verdicts: BTreeMap<&'static str, usize>,
    suppressed: usize,
    no_worse: usize,
    skipped_files: usize,
    failed_files: usize,
}

impl Reporter {
    pub(crate) fn new(options: Reports, origin: Origin, files: usize) -> Result<Self, Error> {
        let suppressions = options
            .suppressions
            .as_deref()
            .map(Suppressions::read)
            .transpose()?;
        let pairs = options
            .save_pairs
            .clone()
            .map(PairFolder::new)
            .transpose()?;
        for path in options.junit.iter().chain(&options.html) {
            if options.json && path == Path::new("-") {
                return Err("--json takes standard output; give the report a file name".into());
            }
            prepare_report(path, b'<')?;
        }
        let style =
            ProgressStyle::with_template("{spinner} {pos}/{len} files, {elapsed} {wide_bar}")?;
        let progress = ProgressBar::new(files as u64).with_style(style);
        if !progress.is_hidden() {
            progress.enable_steady_tick(Duration::from_millis(200));
        }
        Ok(Self {
            junit: options.junit.is_some().then(Junit::default),
            page: options.html.is_some().then(VerdictPage::default),
            suppressions: suppressions.unwrap_or_default(),
            tally: Tally::default(),
            coverage: Coverage::default(),
            errors: HashSet::new(),
            last_pair: None,
            status: Status::Success,
            options,
            origin,
            files,
            progress,
            pairs,
        })
    }

    /// A file that was found in a folder may have nothing to check. One that was named may not.
    pub(crate) fn add(
        &mut self,
        file: &Path,
        checked: Result<Checked, check::Error>,
        is_from_folder: bool,
    ) {
        let file = file.display().to_string();
        let progress = self.progress.clone();
        progress.suspend(|| match checked {
            Ok(checked) => {
                checked
                    .notes
                    .iter()
                    .for_each(|text| note(&format!("{file}: {text}")));
                let functions = checked.outcomes.chunk_by(Outcome::is_of_same_compilation);
                functions.for_each(|outcomes| self.add_function(outcomes));
            }
            Err(why) if is_from_folder && why.is_nothing_to_check() => {
                self.tally.skipped_files += 1;
                if self.options.verbose {
                    note(&why);
                }
            }
            Err(why) => {
                self.tally.failed_files += 1;
                self.junit
                    .iter_mut()
                    .for_each(|junit| junit.add_error(&file, &why.to_string()));
                self.page
                    .iter_mut()
                    .for_each(|page| page.add_error(&file, &why.to_string()));
                self.fail(why.into());
            }
        });
        progress.inc(1);
    }

    fn fail(&mut self, why: Error) {
        self.status = self.status.max(Status::BadInput);
        if self.errors.insert(why.to_string()) {
            error(&why);
        }
    }

    fn print(&mut self, text: &str) {
        print(text).unwrap_or_else(|why| self.fail(why));
    }

    /// A whole pipeline has dozens of clean verdicts for a function, which get one line.
    fn add_function(&mut self, outcomes: &[Outcome]) {
        let is_whole = outcomes[0].is_from_pipeline && !self.origin.names_passes;
        let lists_clean = self.options.verbose || (self.files == 1 && !is_whole);
        for outcome in outcomes {
            self.add_outcome(outcome, lists_clean);
            if is_whole {
                self.coverage.add(outcome);
            }
        }
        let is_clean = |outcome: &Outcome| outcome.severity() == Severity::Clean;
        let is_listed = self.files == 1 && !self.options.json && !outcomes[0].is_no_worse;
        if is_listed && !lists_clean && outcomes.iter().all(is_clean) {
            self.print(&terminal::clean_pipeline(outcomes));
        }
    }

    fn add_outcome(&mut self, outcome: &Outcome, lists_clean: bool) {
        let is_clean = outcome.severity() == Severity::Clean;
        let is_suppressed = self.suppressions.covers(outcome);
        let is_old = outcome.is_no_worse && !is_clean;
        let counts = !is_suppressed && !is_old;
        if counts {
            *self.tally.verdicts.entry(outcome.verdict()).or_default() += 1;
            self.status = self.status.max(outcome.severity().into());
        } else if is_suppressed {
            self.tally.suppressed += 1;
        } else {
            self.tally.no_worse += 1;
        }

        let saved = self
            .pairs
            .as_ref()
            .filter(|_| counts)
            .map(|folder| folder.save(outcome));
        let saved = saved.unwrap_or(Ok(None)).unwrap_or_else(|why| {
            self.fail(why);
            None
        });
        // The runs of a span share one verdict, which is explained once.
        let is_repeat = outcome
            .pair
            .as_ref()
            .zip(self.last_pair.as_ref())
            .is_some_and(|(ours, last)| Arc::ptr_eq(ours, last));
        self.last_pair.clone_from(&outcome.pair);
        let text = if is_clean || !counts || is_repeat {
            terminal::brief(outcome, is_suppressed)
        } else {
            terminal::full(outcome, &self.origin.commands(outcome, saved.as_ref()))
        };
        let plain = || anstream::adapter::strip_str(&text).to_string();
        self.junit
            .iter_mut()
            .for_each(|junit| junit.add(outcome, !counts, &plain()));
        self.page
            .iter_mut()
            .for_each(|page| page.add(outcome, !counts, &plain()));
        if outcome.is_no_worse && !self.options.verbose {
            return;
        }
        if self.options.json {
            let mut record = Record::new(outcome, saved.as_ref());
            record.suppressed = is_suppressed;
            self.print(&record.line());
        } else if lists_clean || !(is_clean || is_repeat) {
            self.print(&text);
        }
    }

    pub(crate) fn finish(mut self) -> Result<Status, Error> {
        self.progress.finish_and_clear();
        if let Some(path) = &self.options.suppressions {
            for line in self.suppressions.unused_lines() {
                note(&format!(
                    "{}:{line}: this suppression no longer matches anything",
                    path.display()
                ));
            }
        }
        let summary = self.tally.summary(self.files);
        let junit = self
            .options
            .junit
            .take()
            .zip(self.junit.take().map(Junit::xml).transpose()?);
        let page = self
            .options
            .html
            .take()
            .zip(self.page.as_ref().map(|page| page.html(&summary)));
        for (path, text) in junit.into_iter().chain(page) {
            write_file(&path, &text).unwrap_or_else(|why| self.fail(why));
        }
        let results = self.tally.verdicts.values().sum::<usize>()
            + self.tally.suppressed
            + self.tally.no_worse;
        if results == 0 && self.errors.is_empty() {
            return Err(
                "nothing to check: no .mir, .ll or .bc file has a pass to run; -v says why".into(),
            );
        }
        if results > 0 && !self.options.json {
            self.print(&(summary + "\n"));
            if let Some(line) = self.coverage.line() {
                self.print(&(style::inert(&line) + "\n"));
            }
        }
        if self.tally.verdicts.get("vacuous") == Some(&results) {
            return Err("every verdict is `vacuous`, so no value was compared".into());
        }
        Ok(self.status)
    }
}

impl Tally {
    fn summary(&self, files: usize) -> String {
        let verdicts = VERDICTS.map(|verdict| {
            (
                self.verdicts.get(verdict).copied().unwrap_or_default(),
                verdict,
            )
        });
        let others = [
            (self.suppressed, "suppressed"),
            (self.no_worse, "no worse than the baseline"),
            (self.skipped_files, "skipped with nothing to check"),
            (self.failed_files, "not checked after an error"),
        ];
        let parts = verdicts
            .iter()
            .chain(&others)
            .filter(|(count, _)| *count > 0);
        let parts: Vec<_> = parts
            .map(|(count, what)| format!("{count} {what}"))
            .collect();
        format!(
            "{files} file{}: {}",
            if files == 1 { "" } else { "s" },
            parts.join(", ")
        )
    }
}
