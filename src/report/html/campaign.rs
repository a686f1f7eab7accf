//! The page of `fuzz`.

use std::fmt::Write;

use laneproof_engine::Path;
use laneproof_fuzzer::campaign::{Discovery, Summary, VERDICTS};

use super::{Escaped, VerdictPage, page};
use crate::report::terminal;

/// The chart's plot area in SVG units: left, top, width and height.
const PLOT: [f64; 4] = [45.0, 15.0, 690.0, 180.0];

/// `headline` is the line of counts. Only the engine reports the paths that it takes.
pub(in crate::report) fn html(summary: &Summary, headline: &str, has_engine: bool) -> String {
    let mut body = format!(
        "<p>{}</p>\n<h2>Verdicts</h2>\n<table class=\"list\">\n",
        Escaped(headline)
    );
    for (verdict, count) in VERDICTS.iter().zip(summary.verdicts) {
        let share = 100.0 * count as f64 / summary.cases().max(1) as f64;
        let class = if count == 0 { "dim" } else { verdict };
        _ = writeln!(
            body,
            "<tr><td class=\"{class}\">{verdict}<td class=\"number\">{count}<td class=\"number dim\">{share:.1}%"
        );
    }
    body += "</table>\n<h2>Findings</h2>\n";
    let mut failures = VerdictPage::default();
    if summary.findings.is_empty() {
        body += "<p>None.</p>\n";
    } else {
        body +=
            "<table class=\"list\">\n<tr><th>After<th>Compiler<th>Cause<th>Reduced cases<th>File\n";
        summary
            .findings
            .iter()
            .for_each(|discovery| write_finding(&mut body, discovery, &mut failures));
        body += "</table>\n";
    }
    if has_engine {
        write_paths(&mut body, summary);
    }
    page("laneproof campaign", &(body + &failures.sections))
}

fn write_finding(body: &mut String, discovery: &Discovery, failures: &mut VerdictPage) {
    let Discovery {
        finding,
        file,
        after,
        count,
        ..
    } = discovery;
    let file = file.as_ref().map(|file| file.display().to_string());
    let name = file.as_deref().unwrap_or("a known finding");
    let outcome = finding.trial.outcome.clone().written_to(name);
    failures.add(
        &outcome,
        false,
        &anstream::adapter::strip_str(&terminal::full(&outcome, &[])).to_string(),
    );
    _ = writeln!(
        body,
        "<tr><td class=\"number\">{:.1} s<td>{}<td><a href=\"#failure-{}\">{}</a><td class=\"number\">{count}<td>{}",
        after.as_secs_f64(),
        Escaped(&finding.compiler),
        failures.failures,
        Escaped(&finding.cause),
        Escaped(
            file.as_deref()
                .or(discovery.known.as_deref())
                .unwrap_or("known")
        ),
    );
}

fn write_paths(body: &mut String, summary: &Summary) {
    let (reached, all) = (summary.paths.len(), Path::ALL.len());
    _ = writeln!(body, "<h2>Engine paths: {reached} of {all} reached</h2>");
    write_chart(body, summary);
    let unreached: Vec<_> = summary.unreached().map(Path::name).collect();
    if !unreached.is_empty() {
        _ = writeln!(
            body,
            "<details><summary>Never reached</summary>\n<ul class=\"names\"><li>{}</ul></details>",
            unreached.join("<li>")
        );
    }
    *body += "<details><summary>Reached</summary>\n<table class=\"list\">\n<tr><th>Path<th>First case<th>Cases\n";
    for (path, first) in &summary.first_reached {
        let cases = summary.paths.get(path).copied().unwrap_or_default();
        _ = writeln!(
            body,
            "<tr><td>{}<td class=\"number\">{first}<td class=\"number\">{cases}",
            path.name()
        );
    }
    *body += "</table></details>\n";
}

/// Paths reached over the cases run.
fn write_chart(body: &mut String, summary: &Summary) {
    let [left, top, width, height] = PLOT;
    let (bottom, all, cases) = (top + height, Path::ALL.len(), summary.cases().max(1));
    let x = |case: u64| left + width * case as f64 / cases as f64;
    let y = |paths: usize| bottom - height * paths as f64 / all as f64;
    *body += "<svg class=\"chart\" viewBox=\"0 0 770 240\" role=\"img\" aria-label=\"paths reached over the cases run\">\n";
    for paths in [0, all / 2, all] {
        let y = y(paths);
        _ = writeln!(
            body,
            "<path class=\"axis\" d=\"M{left} {y:.1}h{width}\"/><text x=\"{}\" y=\"{:.1}\" text-anchor=\"end\">{paths}</text>",
            left - 8.0,
            y + 4.0
        );
    }
    for case in [0, cases / 2, cases] {
        _ = writeln!(
            body,
            "<text x=\"{:.1}\" y=\"{}\" text-anchor=\"middle\">{case}</text>",
            x(case),
            bottom + 16.0
        );
    }
    _ = write!(
        body,
        "<text x=\"{}\" y=\"{}\" text-anchor=\"middle\">cases</text>\n<path class=\"curve\" d=\"M{left} {bottom}",
        left + width / 2.0,
        bottom + 36.0
    );
    // Paths are counted a batch of cases at a time, so a line between the counts is truer than a step.
    let mut reached = 0;
    for batch in summary.first_reached.chunk_by(|a, b| a.1 == b.1) {
        reached += batch.len();
        _ = write!(body, "L{:.1} {:.1}", x(batch[0].1), y(reached));
    }
    _ = writeln!(body, "H{:.1}\"/>\n</svg>", x(summary.cases()));
}
