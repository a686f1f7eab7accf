//! Keeps the fewest, smallest entries that cover the same paths and findings.

use std::collections::BTreeSet;
use std::path::{Path as FilePath, PathBuf};

use laneproof_engine::{Path, Stats};
use laneproof_mir::{Function, Release};

use super::folder::{file_stem, overwrite};
use super::{Entry, Error, Folder, Shelf};
use crate::campaign::{Oracle, has_passes};
use crate::reduce::reduce;
use laneproof_driver::check::{Checker, Compiler, Config, Input};

/// What [`Folder::minimize`] did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Minimized {
    /// The number of entries that are left.
    pub kept: usize,
    /// The files that were removed.
    pub removed: Vec<PathBuf>,
    /// The engine's paths that the corpus reaches.
    pub paths: BTreeSet<Path>,
}

/// Greedy set cover: for each item, whether it is kept. An item is what it covers and its size.
fn cover<T: Ord + Clone>(items: &[(BTreeSet<T>, usize)]) -> Vec<bool> {
    let (mut covered, mut kept) = (BTreeSet::new(), vec![false; items.len()]);
    loop {
        let gains = items.iter().enumerate().map(|(index, (set, size))| {
            (
                set.difference(&covered).count(),
                std::cmp::Reverse((size, index)),
            )
        });
        let Some((_, std::cmp::Reverse((_, index)))) = gains.filter(|(gain, _)| *gain > 0).max()
        else {
            return kept;
        };
        covered.extend(items[index].0.iter().cloned());
        kept[index] = true;
    }
}

fn load(file: &FilePath) -> Result<(Vec<Function>, Config), Error> {
    let (module, config) = Checker::new(Compiler::Engine).load(&Input::read(file)?)?;
    Ok((module.functions, config))
}

/// The paths that the engine takes on some functions, and whether it is proved on them all.
fn reached(functions: Vec<Function>, config: &Config) -> Result<(BTreeSet<Path>, bool), Error> {
    let mut stats = Stats::default();
    let trials = Oracle::new(Compiler::Engine).try_all(functions, config, &mut stats)?;
    let proved = trials
        .iter()
        .all(|trial| trial.verdict() == "proved" && trial.notes().is_empty());
    Ok((stats.fired().map(|(path, _)| path).collect(), proved))
}

/// The engine's paths that a MIR file reaches.
pub fn paths_of(file: &FilePath) -> Result<BTreeSet<Path>, Error> {
    let (functions, config) = load(file)?;
    if !has_passes(&Compiler::Engine, &config) {
        return Ok(BTreeSet::new());
    }
    Ok(reached(functions, &config)?.0)
}

/// Shrinks a generated case while it is proved and reaches the same paths. A case with verdicts
/// from llc stays as it is, because they would no longer hold.
fn shrink(file: &FilePath, entry: &Entry, paths: &BTreeSet<Path>) -> Result<(), Error> {
    let (functions, config) = load(file)?;
    if functions.len() != 1
        || entry
            .verdicts
            .iter()
            .any(|(label, verdict)| label != "engine" || verdict != "proved")
    {
        return Ok(());
    }
    let mut smallest = reduce(functions.clone(), |round| {
        let answers = round
            .iter()
            .map(|&(_, function)| reached(vec![function.clone()], &config));
        answers
            .map(|answer| answer.map(|(own, proved)| proved && own.is_superset(paths)))
            .collect()
    })?;
    if smallest == functions {
        return Ok(());
    }
    let mut shrunk = Entry::new(
        &config,
        "",
        &smallest.swap_remove(0).into(),
        Release::LATEST,
    );
    shrunk.verdicts.clone_from(&entry.verdicts);
    overwrite(file, &shrunk)
}

impl Folder {
    /// Removes the entries that add no finding and no path, and shrinks the path cases.
    ///
    /// Only files that record a verdict are removed, and a finding only if it still has the name of its cause.
    pub fn minimize(&self) -> Result<Minimized, Error> {
        let mut done = Minimized::default();
        let findings = self.entries(Shelf::Findings)?;
        let shown = |entry: &Entry| -> BTreeSet<_> {
            let causes = entry.causes.iter();
            causes
                .flat_map(|cause| {
                    entry
                        .failing()
                        .map(move |label| (cause.clone(), label.to_owned(), entry.is_ir()))
                })
                .collect()
        };
        let items: Vec<_> = findings
            .iter()
            .map(|(_, entry)| (shown(entry), entry.size()))
            .collect();
        for (((file, entry), needed), (shown, _)) in
            findings.into_iter().zip(cover(&items)).zip(&items)
        {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let is_renamed = !entry
                .causes
                .iter()
                .any(|cause| name.starts_with(&file_stem(cause)));
            let keep = needed || shown.is_empty() || is_renamed || !self.holds(&file);
            done.settle(file, keep)?;
        }

        let cases = self.entries(Shelf::Paths)?;
        let items = cases
            .iter()
            .map(|(file, entry)| Ok((paths_of(file)?, entry.size())));
        let items = items.collect::<Result<Vec<_>, Error>>()?;
        for (((file, entry), needed), (paths, _)) in cases.into_iter().zip(cover(&items)).zip(items)
        {
            let is_ours = !entry.verdicts.is_empty() && self.holds(&file);
            if needed && is_ours {
                shrink(&file, &entry, &paths)?;
            }
            done.settle(file, needed || !is_ours)?;
            done.paths.extend(paths);
        }
        Ok(done)
    }

    /// Whether a file is in this folder itself, and not behind a link that leads out of it.
    fn holds(&self, file: &FilePath) -> bool {
        let real = self
            .path()
            .canonicalize()
            .ok()
            .zip(file.canonicalize().ok());
        real.is_some_and(|(folder, file)| file.starts_with(folder))
    }
}

impl Minimized {
    fn settle(&mut self, file: PathBuf, keep: bool) -> Result<(), Error> {
        if keep {
            self.kept += 1;
        } else {
            std::fs::remove_file(&file).map_err(|source| Error::Write {
                file: file.clone(),
                source,
            })?;
            self.removed.push(file);
        }
        Ok(())
    }
}
