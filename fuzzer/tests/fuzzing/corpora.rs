use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use laneproof_driver::check::{Compiler, find_inputs};
use laneproof_fuzzer::campaign::Oracle;
use laneproof_fuzzer::corpus::{Entry, Folder, Known, Shelf, paths_of, replay, table};
use rayon::prelude::*;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn corpus(part: &str) -> Vec<PathBuf> {
    find_inputs(&[root().join("corpus").join(part)]).unwrap()
}

#[test]
fn the_corpus_replays_as_recorded() {
    let oracles: Vec<_> = [Oracle::new(Compiler::Engine)]
        .into_iter()
        .chain([super::llc_with_lli()])
        .collect();
    let unnamed = std::sync::Mutex::new(Vec::new());
    let compared = corpus("").into_par_iter().map(|file| {
        let has = |oracle: &&Oracle| {
            Entry::read(&file)
                .unwrap()
                .verdicts
                .contains_key(&oracle.label())
        };
        let recorded: Vec<_> = oracles.iter().filter(has).cloned().collect();
        let causes = Entry::read(&file).unwrap().causes;
        for result in replay(&file, &recorded, false).unwrap() {
            assert!(!result.differs(), "{}: {result:?}", file.display());
            if let Some(cause) = result.cause.filter(|cause| !causes.contains(cause)) {
                unnamed.lock().unwrap().push((file.clone(), cause));
            }
        }
        recorded.len()
    });
    assert!(compared.sum::<usize>() >= 50);
    // A cause rests on a counterexample, and the solver does not always find the same one.
    let unnamed = unnamed.into_inner().unwrap();
    assert!(
        unnamed.len() <= 3,
        "run `laneproof replay --update` and ci/update-corpus: {unnamed:#?}"
    );
}

#[test]
fn the_corpus_reaches_every_engine_path() {
    let reached: BTreeSet<_> = corpus("paths")
        .iter()
        .flat_map(|file| paths_of(file).unwrap())
        .collect();
    let unreached = laneproof_engine::Path::ALL
        .iter()
        .filter(|path| !reached.contains(path));
    assert_eq!(
        unreached.map(|path| path.name()).collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
fn the_built_in_list_and_the_manual_have_every_finding() {
    let findings = Folder::new(root().join("corpus"))
        .entries(Shelf::Findings)
        .unwrap();
    let mut known = Known::default();
    findings
        .iter()
        .for_each(|(file, entry)| known.learn(file, entry));
    assert!(known == *Known::built_in(), "run ci/update-corpus");
    let manual = fs::read_to_string(root().join("docs/llvm-bugs.md")).unwrap();
    assert!(
        manual.ends_with(&table(&findings, "../corpus/findings")),
        "run ci/update-corpus"
    );
}

#[test]
fn a_cause_is_known_only_in_its_releases_and_never_if_vague() {
    let folder = tempfile::tempdir().unwrap();
    let (exact, vague) = (
        "peephole-opt: value: copy",
        "peephole-opt: value: no one step",
    );
    let head = format!(
        "# cause: {exact}\n# cause: {vague}\n# verdicts: llvm-19=proved llvm-22=refuted\n# bug: other"
    );
    let (file, mut known) = (
        write(folder.path().join("a.mir"), &head, 0),
        Known::default(),
    );
    known.learn(&file, &Entry::read(&file).unwrap());
    let bugs = ["llvm-19", "llvm-22", "llvm-23"].map(|label| known.bug(exact, label));
    assert_eq!(bugs, [None, Some("other"), Some("other")]);
    assert_eq!(known.bug(vague, "llvm-22"), None);
    assert_eq!(
        known.bug("peephole-opt: value: copy removed", "llvm-22"),
        None
    );
}

fn write(path: PathBuf, head: &str, padding: usize) -> PathBuf {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let (function, config) = super::reducer::padded_bug(padding);
    fs::write(&path, format!("{}\n{head}\n{function}", config.run_line())).unwrap();
    path
}

#[test]
fn merging_keeps_the_smallest_case_of_each_cause_and_every_file_without_a_record() {
    let folder = tempfile::tempdir().unwrap();
    let at = |path: &str| folder.path().join(path);
    write(
        at("a/findings/x.mir"),
        "# cause: x\n# verdicts: llvm-22=refuted",
        9,
    );
    write(
        at("b/findings/x.mir"),
        "# cause: x\n# verdicts: llvm-22=refuted",
        1,
    );
    write(
        at("b/findings/old.mir"),
        "# cause: x\n# verdicts: llvm-16=refuted",
        5,
    );
    write(at("b/findings/mine.mir"), "", 5);
    write(at("a/paths/p.mir"), "# verdicts: engine=proved", 7);
    write(at("b/paths/p.mir"), "# verdicts: engine=proved", 8);
    let paths = paths_of(&at("a/paths/p.mir")).unwrap();

    let merged = Folder::new(at("merged"));
    assert_eq!(
        ["a", "b"].map(|name| merged.merge(&Folder::new(at(name))).unwrap()),
        [2, 4]
    );
    let done = merged.minimize().unwrap();
    assert_eq!((done.kept, &done.paths), (4, &paths));
    assert!(done.removed.contains(&at("merged/findings/x.mir")));
    let (file, shrunk) = merged.entries(Shelf::Paths).unwrap().remove(0);
    assert!(paths_of(&file).unwrap().is_superset(&paths));
    assert!(shrunk.to_string().matches("V_ADD").count() < 3, "{shrunk}");
}

#[test]
fn a_changed_verdict_differs_and_a_missing_one_does_not() {
    let folder = tempfile::tempdir().unwrap();
    let engine = [Oracle::new(Compiler::Engine)];
    let file = write(
        folder.path().join("a.mir"),
        "# verdicts: llvm-22=refuted",
        0,
    );
    assert!(!replay(&file, &engine, false).unwrap()[0].differs());
    write(
        file.clone(),
        "# verdicts: engine=refuted llvm-22=refuted",
        0,
    );
    assert!(replay(&file, &engine, true).unwrap()[0].differs());
    assert!(
        fs::read_to_string(&file)
            .unwrap()
            .contains("# verdicts: engine=proved llvm-22=refuted\n")
    );
}

#[test]
fn a_later_format_and_a_malformed_record_are_refused_with_their_line() {
    let folder = tempfile::tempdir().unwrap();
    for (head, complaint) in [
        ("# laneproof-corpus: 2", "a.mir:2: this is corpus format 2"),
        ("# verdicts: engine=fine", "a.mir:2: expected a verdict"),
    ] {
        let error = Entry::read(&write(folder.path().join("a.mir"), head, 0))
            .unwrap_err()
            .to_string();
        assert!(error.contains(complaint), "{error}");
    }
}
