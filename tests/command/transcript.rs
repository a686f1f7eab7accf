//! Runs the `console` blocks of a Markdown file and compares what they print.
//!
//! A line that starts with `$ ` is a shell command, continued by a trailing backslash or a here-document
//! that ends at `EOF`. The lines after it are its output, standard error included. In them `[..]`
//! matches any text and a line `...` any lines. A last line `[exit status N]` gives a status other than 0.
//! All commands of a file share one scratch folder, which has links to `tests`, `corpus`, `ci` and `docs`.

use std::path::Path;
use std::process::{Command, Stdio};

use libtest_mimic::Failed;

use crate::{BINARY, ROOT};

#[derive(Default)]
struct Step<'a> {
    command: String,
    expected: Vec<&'a str>,
    status: i32,
}

pub(crate) fn has_commands(markdown: &str) -> bool {
    !steps(markdown).is_empty()
}

pub(crate) fn run(markdown: &str) -> Result<(), Failed> {
    let scratch = tempfile::tempdir()?;
    for name in ["tests", "corpus", "ci", "docs"] {
        std::os::unix::fs::symlink(Path::new(ROOT).join(name), scratch.path().join(name))?;
    }
    let folder = Path::new(BINARY)
        .parent()
        .ok_or("the binary has no folder")?;
    let path = format!("{}:{}", folder.display(), std::env::var("PATH")?);
    for step in steps(markdown) {
        let done = Command::new("bash")
            .args([
                "-o",
                "pipefail",
                "-c",
                &format!("exec 2>&1\n{}", step.command),
            ])
            .current_dir(&scratch)
            .env("PATH", &path)
            .env_remove("CLICOLOR_FORCE")
            .env_remove("NO_COLOR")
            .stdin(Stdio::null())
            .output()?;
        let output = String::from_utf8_lossy(&done.stdout);
        let lines: Vec<_> = output.lines().map(str::trim_end).collect();
        if done.status.code() != Some(step.status) || !lines_match(&step.expected, &lines) {
            let Step {
                command,
                expected,
                status,
            } = step;
            let expected = expected.join("\n");
            return Err(format!(
                "$ {command}\nexpected status {status} and\n{expected}\n\ngot {} and\n{output}",
                done.status
            )
            .into());
        }
    }
    Ok(())
}

fn steps(markdown: &str) -> Vec<Step<'_>> {
    let (mut steps, mut in_block) = (Vec::<Step>::new(), false);
    let mut lines = markdown.lines();
    while let Some(line) = lines.next() {
        if line.starts_with("```") {
            in_block = line == "```console";
        } else if let Some(command) = line.strip_prefix("$ ").filter(|_| in_block) {
            let mut command = command.to_owned();
            while (command.ends_with('\\')
                || command.contains("<<'EOF'") && !command.ends_with("\nEOF"))
                && let Some(next) = lines.next()
            {
                command = format!("{command}\n{next}");
            }
            steps.push(Step {
                command,
                ..Step::default()
            });
        } else if let Some(step) = steps.last_mut().filter(|_| in_block) {
            match line
                .strip_prefix("[exit status ")
                .and_then(|rest| rest.strip_suffix(']')?.parse().ok())
            {
                Some(status) => step.status = status,
                None => step.expected.push(line),
            }
        }
    }
    steps
}

fn lines_match(expected: &[&str], actual: &[&str]) -> bool {
    match expected {
        [] => actual.is_empty(),
        ["...", rest @ ..] => {
            (0..=actual.len()).any(|skipped| lines_match(rest, &actual[skipped..]))
        }
        [first, rest @ ..] => {
            actual.first().is_some_and(|line| line_matches(first, line))
                && lines_match(rest, &actual[1..])
        }
    }
}

fn line_matches(pattern: &str, line: &str) -> bool {
    let Some((start, rest)) = pattern.split_once("[..]") else {
        return pattern == line;
    };
    line.strip_prefix(start).is_some_and(|line| {
        (0..=line.len()).any(|skipped| {
            line.get(skipped..)
                .is_some_and(|tail| line_matches(rest, tail))
        })
    })
}
