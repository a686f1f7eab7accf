//! A corpus's bugs as a Markdown table.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::PathBuf;

use super::Entry;

const HEAD: &str = "| Pass | Bug | What goes wrong | Kind | Releases | LLVM IR | Origin | Upstream |\n|---|---|---|---|---|---|---|---|\n";

/// Such as `13 to 17, 20`.
pub(crate) fn ranges(releases: &BTreeSet<u32>) -> String {
    let releases = Vec::from_iter(releases.iter().copied());
    let runs = releases.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first} to {last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(", ")
}

/// A row for each bug, by pass. A bug's files are those that have its name, or name it in a comment `bug:`. Its other
/// columns come from their comments `what:`, `origin:` and `upstream:`. Links are to `folder`.
pub fn table(findings: &[(PathBuf, Entry)], folder: &str) -> String {
    let mut bugs = BTreeMap::<String, Vec<&(PathBuf, Entry)>>::new();
    findings.iter().for_each(|finding| {
        bugs.entry(finding.1.bug(&finding.0))
            .or_default()
            .push(finding)
    });
    let mut rows = Vec::new();
    for (bug, mut files) in bugs {
        files.sort_by_key(|(_, entry)| entry.field("what").is_none());
        let link = |text: &str, file: &PathBuf| {
            format!(
                "[{text}]({folder}/{})",
                file.file_name().unwrap_or_default().to_string_lossy()
            )
        };
        let all = |key| {
            files
                .iter()
                .filter_map(|(_, entry)| entry.field(key))
                .collect::<BTreeSet<_>>()
        };
        let (file, entry) = files[0];
        let cause = entry.causes.first().map_or("", String::as_str);
        let (pass, kind) = match cause.split(": ").collect::<Vec<_>>()[..] {
            [pass, rule, _, ..] => (pass, rule.split(' ').next().unwrap_or_default()),
            _ => (entry.field("pass").unwrap_or("-"), "crash"),
        };
        let labels = files.iter().flat_map(|(_, entry)| entry.failing());
        let releases = labels
            .filter_map(|label| label.strip_prefix("llvm-")?.parse().ok())
            .collect();
        let ir = files
            .iter()
            .find(|(_, entry)| entry.is_ir())
            .map(|(file, _)| link("yes", file));
        let upstream = all("upstream")
            .into_iter()
            .map(|url| format!("[{}]({url})", url.rsplit('/').next().unwrap_or(url)));
        let cells = [
            format!("`{pass}`"),
            link(&bug, file),
            entry.field("what").unwrap_or(cause).replace('|', "\\|"),
            kind.to_owned(),
            ranges(&releases),
            ir.unwrap_or_else(|| "MIR only".to_owned()),
            Vec::from_iter(all("origin")).join(", "),
            upstream.collect::<Vec<_>>().join(", "),
        ];
        rows.push((pass.to_lowercase(), cells.join(" | ")));
    }
    rows.sort();
    rows.iter().fold(HEAD.to_owned(), |mut text, (_, row)| {
        _ = writeln!(text, "| {row} |");
        text
    })
}
