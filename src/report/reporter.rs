//! Takes the results of `check` or `verify` file by file, and sends them where the options say.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use laneproof_driver::check::{self, Checked, Checker, Outcome, Severity, Suppressions};

use super::coverage::Coverage;
use super::files::prepare_report;
use super::html::VerdictPage;
use super::junit::Junit;
use super::overview::{Entry, Overview};
use super::progress::Progress;
use super::{Origin, PairFolder, Record, Source, error, note, print, style, terminal, write_file};
use crate::status::{Error, Status};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Reports")]
pub(crate) struct Reports {
    /// Print one JSON object per function and pass, and nothing else on standard output
    #[arg(long)]
    json: bool,
    /// List every verdict [default: one failure of each cause, and clean verdicts only for one file]
    #[arg(long, short)]
    verbose: bool,
    /// Write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write one self-contained page, with each pass's diff and each counterexample's steps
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

pub(crate) struct Reporter {
    options: Reports,
    origin: Origin,
    files: usize,
    has_baseline: bool,
    progress: Arc<Progress>,
    pairs: Option<PairFolder>,
    suppressions: Suppressions,
    junit: Option<Junit>,
    page: Option<VerdictPage>,
    overview: Overview,
    coverage: Coverage,
    /// A wrong CPU or pass fails every file alike, and is said once.
    errors: HashSet<String>,
}

impl Reporter {
    /// Also has the checker keep what the reports show, and tell how far it has come.
    pub(crate) fn new(
        options: Reports,
        checker: &mut Checker,
        source: Source,
        files: usize,
    ) -> Result<Self, Error> {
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
        let progress = Arc::new(Progress::new(files)?);
        checker.watcher = Some(progress.clone());
        checker.keeps_proved_pairs = options.save_proved;
        checker.keeps_diffs = options.html.is_some();
        Ok(Self {
            junit: options.junit.is_some().then(Junit::default),
            page: options.html.is_some().then(VerdictPage::default),
            suppressions: suppressions.unwrap_or_default(),
            overview: Overview::default(),
            coverage: Coverage::default(),
            errors: HashSet::new(),
            origin: Origin::new(checker, source),
            has_baseline: checker.has_baseline(),
            options,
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
        let progress = self.progress.0.clone();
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
                self.overview.skipped_files += 1;
                if self.options.verbose {
                    note(&why);
                }
            }
            Err(why) => {
                self.overview.failed_files += 1;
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
        if self.errors.insert(why.to_string()) {
            error(&why);
        }
    }

    fn print(&mut self, text: &str) {
        if !text.is_empty() {
            print(text).unwrap_or_else(|why| self.fail(why));
        }
    }

    /// A whole pipeline has dozens of clean verdicts for a function, which get one line.
    fn add_function(&mut self, outcomes: &[Outcome]) {
        let is_whole = outcomes[0].is_from_pipeline && !self.origin.names_passes;
        let lists_clean = self.options.verbose || (self.files == 1 && !is_whole);
        let mut last = None;
        for outcome in outcomes {
            // The runs of a span share one verdict, which is explained once.
            let is_repeat = last
                .replace(outcome)
                .is_some_and(|last| outcome.shares_verdict_with(last));
            self.add_outcome(outcome, lists_clean, is_repeat);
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

    fn add_outcome(&mut self, outcome: &Outcome, lists_clean: bool, is_repeat: bool) {
        let is_suppressed = self.suppressions.covers(outcome);
        let entry = Entry::new(outcome, is_suppressed, self.has_baseline);
        self.overview.count(outcome.verdict(), &entry);
        let folder = self.pairs.as_ref().filter(|_| entry.counts());
        let saved = folder.map_or(Ok(None), |folder| folder.save(outcome));
        let saved = saved.unwrap_or_else(|why| {
            self.fail(why);
            None
        });

        let is_clean = outcome.severity() == Severity::Clean;
        let is_explained = !is_clean && entry.counts() && !is_repeat;
        let report = LazyCell::new(|| match is_explained {
            true => {
                let known = self
                    .origin
                    .known_bug(outcome)
                    .map(|bug| ("known bug", bug.to_owned()));
                let commands = self.origin.commands(outcome, saved.as_ref());
                terminal::full(outcome, &Vec::from_iter(known.into_iter().chain(commands)))
            }
            false => terminal::brief(outcome, is_suppressed),
        });
        let plain = || anstream::adapter::strip_str(&report).to_string();
        if let Some(junit) = &mut self.junit {
            junit.add(outcome, !entry.counts(), &plain());
        }
        if let Some(page) = &mut self.page {
            page.add_run(outcome, !entry.counts(), is_repeat, &plain());
        }
        let text = if outcome.is_no_worse && !self.options.verbose {
            None
        } else if self.options.json {
            let mut record = Record::new(outcome, saved.as_ref());
            (record.suppressed, record.known) = (is_suppressed, self.origin.known_bug(outcome));
            Some(record.line())
        } else if is_explained && !self.options.verbose {
            self.overview
                .group(outcome.verdict(), &entry, || report.clone())
        } else {
            (lists_clean || !(is_clean || is_repeat)).then(|| report.clone())
        };
        self.print(&text.unwrap_or_default());
    }

    pub(crate) fn finish(mut self) -> Result<Status, Error> {
        self.progress.0.finish_and_clear();
        if let Some(path) = &self.options.suppressions {
            for line in self.suppressions.unused_lines() {
                note(&format!(
                    "{}:{line}: this suppression no longer matches anything",
                    path.display()
                ));
            }
        }
        let summary = [self.overview.summary(self.files)].into_iter();
        let summary: Vec<_> = summary.chain(self.coverage.line()).collect();
        let junit = self.junit.take().map(Junit::xml).transpose()?;
        let page = self.page.take().map(|page| page.html(&summary));
        let reports = [
            self.options.junit.take().zip(junit),
            self.options.html.take().zip(page),
        ];
        for (path, text) in reports.into_iter().flatten() {
            write_file(&path, &text).unwrap_or_else(|why| self.fail(why));
        }
        if self.overview.is_empty() && self.errors.is_empty() {
            return Err(
                "nothing to check: no .mir, .ll or .bc file has a pass to run; -v says why".into(),
            );
        }
        if !self.overview.is_empty() && !self.options.json {
            let lines = summary.iter().map(|line| style::inert(line) + "\n");
            self.print(&(self.overview.closing() + &lines.collect::<String>()));
        }
        let failed = (!self.errors.is_empty()).then_some(Status::BadInput);
        Ok(self.overview.status()?.max(failed.unwrap_or_default()))
    }
}
