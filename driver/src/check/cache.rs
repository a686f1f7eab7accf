//! Keeps clean verdicts in a folder, from one run to the next.
//!
//! An entry's name is the digest of the pair, the verifier's options and this executable. Its first line is a digest of
//! that name and of the rest. So an entry that is cut off, edited or renamed is as good as missing, and costs only the
//! time of the proof. Failures are not kept: their reports need the pair itself.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use laneproof_verifier::{Doubt, Report, Unknown, Verdict};

use crate::digest::{Digest, Digester};
use crate::files;

/// More than any entry that laneproof writes.
const LONGEST_ENTRY: u64 = 1 << 20;

/// A folder of verdicts, which any number of processes can share.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    build: Digest,
}

impl Cache {
    /// Makes the folder if it is missing.
    pub fn open(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let mut build = blake3::Hasher::new();
        build.update_reader(File::open(std::env::current_exe()?)?)?;
        build.update(laneproof_verifier::z3_version().as_bytes());
        Ok(Self {
            folder: folder.to_owned(),
            build: build.finalize(),
        })
    }

    fn name(&self, pair: Digest) -> Digest {
        blake3::keyed_hash(self.build.as_bytes(), pair.as_bytes())
    }

    fn path(&self, name: Digest) -> PathBuf {
        let name = name.to_hex();
        self.folder.join(&name[..2]).join(&name[2..])
    }

    pub(super) fn get(&self, pair: Digest) -> Option<Report> {
        let name = self.name(pair);
        let (path, mut text) = (self.path(name), String::new());
        let file = File::open(Some(path).filter(|path| path.is_file())?).ok()?;
        file.take(LONGEST_ENTRY).read_to_string(&mut text).ok()?;
        let (_, body) = text
            .split_once('\n')
            .filter(|(_, body)| text == entry(name, body))?;
        let (verdict, notes): (String, _) = serde_json::from_str(body).ok()?;
        let known = [
            Verdict::Proved,
            Verdict::Unchanged,
            Verdict::Vacuous,
            not_proved(),
        ];
        let mut report = Report::from(known.into_iter().find(|known| known.name() == verdict)?);
        report.notes = notes;
        Some(report)
    }

    /// Takes a clean verdict, or [`not_proved`].
    pub(super) fn put(&self, pair: Digest, report: &Report) {
        let name = self.name(pair);
        let body = serde_json::json!([report.verdict.name(), report.notes]).to_string();
        let path = self.path(name);
        // A full or read-only cache is one more that costs time.
        _ = path.parent().map(fs::create_dir);
        _ = fs::remove_file(&path);
        _ = files::create(&path, &entry(name, &body));
    }
}

/// The verdict on a span that has to be checked pass by pass. No report shows it.
pub(super) fn not_proved() -> Verdict {
    Verdict::Unknown(Unknown::new(
        Doubt::Suspect,
        "the span is not proved as a whole",
    ))
}

fn entry(name: Digest, body: &str) -> String {
    format!(
        "{}\n{body}",
        Digester::default().with(&(name, body)).digest()
    )
}
