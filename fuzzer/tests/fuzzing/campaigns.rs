use std::path::Path;
use std::sync::atomic::AtomicBool;

use laneproof_driver::check::Compiler;
use laneproof_fuzzer::campaign::{Campaign, Oracle, Source, Summary};
use laneproof_fuzzer::corpus::{Folder, Shelf};
use laneproof_fuzzer::generate::{Family, Scope};

fn run(campaign: &Campaign, jobs: usize) -> Summary {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(jobs)
        .build()
        .unwrap();
    pool.install(|| campaign.run(&AtomicBool::new(false), |_| {}))
        .unwrap()
}

fn on_engine(out: &Path) -> Campaign {
    let source = Source::Generated(Scope::of(Family::Subreg));
    let mut campaign = Campaign::new(
        vec![Oracle::new(Compiler::Engine)],
        source,
        Folder::new(out),
    );
    campaign.cases = Some(130);
    campaign
}

fn texts(campaign: &Campaign, shelf: Shelf) -> Vec<String> {
    let entries = campaign.out.entries(shelf).unwrap();
    entries
        .into_iter()
        .map(|(_, entry)| entry.to_string())
        .collect()
}

#[test]
fn shards_add_up_to_the_whole_and_jobs_change_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let [one, three, mut sharded] =
        ["one", "three", "sharded"].map(|name| on_engine(&folder.path().join(name)));
    let (whole, again) = (run(&one, 1), run(&three, 3));
    assert_eq!(whole.cases(), 130);
    assert_eq!(
        (&whole.verdicts, &whole.first_reached),
        (&again.verdicts, &again.first_reached)
    );
    assert_eq!(texts(&one, Shelf::Paths), texts(&three, Shelf::Paths));
    assert_eq!(texts(&one, Shelf::Paths).len(), whole.paths.len());

    let shares = ["1/3", "2/3", "3/3"].map(|shard| {
        sharded.shard = shard.parse().unwrap();
        run(&sharded, 2).instructions
    });
    assert_eq!(shares.iter().sum::<u64>(), whole.instructions);
}

#[test]
fn a_finding_is_written_once_and_then_known() {
    let llc = super::llc();
    let folder = tempfile::tempdir().unwrap();
    let (function, config) = super::reducer::padded_bug(5);
    let source = Source::Listed(vec![(config, vec![function.into(); 2]); 3]);
    let mut campaign = Campaign::new(vec![llc], source, Folder::new(folder.path()));
    let summary = run(&campaign, 2);
    assert_eq!((summary.cases(), summary.new_findings().count()), (6, 1));

    let findings = campaign.out.entries(Shelf::Findings).unwrap();
    let [(file, entry)] = &findings[..] else {
        panic!("{findings:?}")
    };
    assert_eq!(entry.failing().collect::<Vec<_>>(), ["llvm-22"]);
    assert!(entry.to_string().contains("A right output, from engine"));
    assert_eq!(
        folder.path().join("unreduced").read_dir().unwrap().count(),
        0
    );

    campaign.reduces = false;
    let summary = run(&campaign, 1);
    assert_eq!((summary.failures(), summary.findings.len()), (6, 0));
    // The cause is due in the first batch, and once more before it backs off.
    assert_eq!(
        folder.path().join("unreduced").read_dir().unwrap().count(),
        2
    );

    campaign.reduces = true;
    campaign.known.learn(file, entry);
    let summary = run(&campaign, 1);
    assert_eq!(
        (summary.findings.len(), summary.new_findings().count()),
        (1, 0)
    );
}
