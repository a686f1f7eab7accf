//! A bug report in Markdown, which a maintainer of LLVM can use without laneproof.

mod hip;
mod lit;

use std::fmt::Write;

use laneproof_driver::check::{Config, Outcome, unified};
use laneproof_driver::llc::{Llc, shell_word};
use laneproof_fuzzer::campaign::{is_wrong_code, pass_at_fault, what_changed};
use laneproof_fuzzer::launch::{Argument, Demonstration, Difference, SELECTION};
use laneproof_verifier::Refutation;

use crate::status::Error;

/// The most lines of a listing.
const LONGEST: usize = 120;
/// The most lanes of a table.
const MOST_LANES: usize = 8;

/// Each llc that was tried, with what it does.
pub(crate) type Releases<'a> = Vec<(&'a Llc, String)>;

/// What is wrong.
pub(crate) enum Fault<'a> {
    /// A pass is refuted, or llc has crashed.
    Outcome(&'a Outcome),
    /// The code differs from `lli` as soon as it has been selected.
    Selection,
}

/// All that a report says.
pub(crate) struct Bug<'a> {
    /// The input without its comments.
    pub(crate) source: String,
    pub(crate) is_ir: bool,
    pub(crate) llc: &'a Llc,
    pub(crate) config: Config,
    pub(crate) fault: Fault<'a>,
    /// The name of the known bug that it matches.
    pub(crate) known: Option<&'a str>,
    pub(crate) releases: Releases<'a>,
    /// A launch of the program, or why there is none.
    pub(crate) demonstration: Result<Demonstration, String>,
    /// What might be undefined about the input.
    pub(crate) doubts: Vec<String>,
}

/// A fenced block, whose fence no line of the text can close.
fn block(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n", text.trim_end())
}

fn clipped(lines: &[String]) -> String {
    let rest = lines
        .len()
        .checked_sub(LONGEST)
        .filter(|&rest| rest > 0)
        .map(|rest| format!("\n; {rest} more lines"));
    lines[..lines.len().min(LONGEST)].join("\n") + &rest.unwrap_or_default()
}

/// The first line of `--version` that has the version.
fn version(llc: &Llc) -> Result<String, Error> {
    let text = llc
        .output(&["--version".to_owned()], b"")?
        .unwrap_or_default();
    Ok(text
        .lines()
        .find(|line| line.contains("LLVM version"))
        .unwrap_or_default()
        .trim()
        .to_owned())
}

impl Bug<'_> {
    fn outcome(&self) -> Option<&Outcome> {
        match self.fault {
            Fault::Outcome(outcome) => Some(outcome),
            Fault::Selection => None,
        }
    }

    fn difference(&self) -> Option<&Difference> {
        self.demonstration.as_ref().ok()?.difference.as_ref()
    }

    fn pass(&self) -> &str {
        self.outcome().map_or(SELECTION, pass_at_fault)
    }

    /// llc's arguments, with `more` in place of any passes.
    fn arguments(&self, more: &[&str]) -> Vec<String> {
        let passes = (!self.is_ir && !self.config.passes.is_empty())
            .then(|| format!("-run-pass={}", self.config.pass_names()));
        let more = more.iter().map(|&word| word.to_owned());
        self.config
            .target_args()
            .into_iter()
            .chain(passes)
            .chain(more)
            .collect()
    }

    fn command(&self, more: &[&str]) -> String {
        let words: Vec<_> = self
            .arguments(more)
            .iter()
            .map(|word| shell_word(word))
            .collect();
        format!("llc {}", words.join(" "))
    }

    /// What llc prints for the input, if it does not fail.
    fn compile(&self, more: &[&str]) -> Result<Option<String>, Error> {
        let language = if self.is_ir { "-x=ir" } else { "-x=mir" };
        Ok(self
            .llc
            .output(
                &self.arguments(&[more, &[language, "-o", "-"]].concat()),
                self.source.as_bytes(),
            )?
            .ok())
    }

    /// The labels and instructions of the function that is wrong, or else of all.
    fn assembly(&self) -> Result<Vec<String>, Error> {
        let text = if self.is_ir {
            self.compile(&[])?.unwrap_or_default()
        } else {
            String::new()
        };
        let label = self
            .outcome()
            .map(|outcome| format!("{}:", outcome.function));
        let lines = text
            .lines()
            .map(|line| line.split(" ; ").next().unwrap_or_default().trim_end());
        let lines = lines.take_while(|line| {
            !line.contains(".amdgpu_metadata") && !line.contains(".amdgpu_pal_metadata")
        });
        let lines = lines.skip_while(|line| label.as_ref().is_some_and(|label| line != label));
        let lines = lines.take_while(|line| label.is_none() || !line.starts_with(".Lfunc_end"));
        let is_code = |line: &&str| {
            line.starts_with(".LBB")
                || line
                    .trim_start()
                    .starts_with(|c: char| c.is_alphabetic() || c == '_')
        };
        Ok(lines
            .filter(is_code)
            .map(|line| line.replace('\t', "  "))
            .collect())
    }

    fn title(&self) -> String {
        let (pass, cpu) = (self.pass(), self.config.cpu.as_deref().unwrap_or("AMDGPU"));
        let deed = match self.outcome().map(Outcome::kind) {
            None | Some(Some("value")) => "miscompiles",
            Some(Some("wait")) => "leaves out a wait",
            Some(Some("hazard")) => "leaves a hazard",
            Some(Some("illegal")) => "emits illegal code",
            Some(Some(_)) => "leaves a false liveness flag",
            Some(None) => "crashes",
        };
        format!("# [AMDGPU] {pass} {deed} on {cpu}\n")
    }

    /// Two sentences: what the pass does, and what comes of that.
    fn cause(&self) -> String {
        let Some(outcome) = self.outcome() else {
            let effect = self
                .difference()
                .map(ToString::to_string)
                .unwrap_or_default();
            return format!(
                "The code is already wrong after `finalize-isel`, so the fault lies in instruction selection or before it. In the final code, {effect}."
            );
        };
        let (pass, reason) = (self.pass(), outcome.reason().unwrap_or_default());
        let place = if outcome.function.is_empty() {
            String::new()
        } else {
            format!(" in `@{}`", outcome.function)
        };
        match (outcome.refutation(), what_changed(outcome)) {
            (None, _) => format!("llc does not get through `{pass}`{place}. It ends so: {reason}."),
            (Some(Refutation::Wait(_) | Refutation::Hazard(_)), _) => format!(
                "`{pass}` leaves two instructions{place} too close together. In its output, {reason}."
            ),
            (_, Some(step)) => format!("`{pass}` {step}{place}. In its output, {reason}."),
            (_, None) => format!(
                "The output of `{pass}`{place} does not do what its input does. In it, {reason}."
            ),
        }
    }

    fn write_launch(text: &mut String, demonstration: &Demonstration, difference: &Difference) {
        let (inputs, wrong) = (&difference.inputs, difference.first_wrong());
        let origin = if demonstration.is_by_lli {
            "`lli`, run on the IR lane by lane"
        } else {
            "the code after `finalize-isel`"
        };
        _ = writeln!(
            text,
            "Launch `{}` as one work-group of {} work-items. The expected values are from {origin}. The actual ones are from the final code, on a simulator of one wave.\n",
            demonstration.kernel_name(),
            inputs.work_items
        );
        for (name, ty, argument) in &inputs.arguments {
            if let Argument::Value(value, _) = argument {
                _ = writeln!(text, "- `{name}` is `{ty} {value}`");
            }
        }
        let Some(wrong) = wrong else {
            _ = writeln!(text, "\nThe kernel should end, but {difference}.");
            return;
        };
        let read: Vec<_> = demonstration
            .columns()
            .into_iter()
            .filter(|&column| column != (wrong.buffer, wrong.offset))
            .take(6)
            .collect();
        let heads = read
            .iter()
            .map(|&(buffer, offset)| format!("`{}` + {offset} | ", inputs.buffer_name(buffer)));
        let (name, count) = (inputs.buffer_name(wrong.buffer), wrong.lanes.len());
        _ = writeln!(
            text,
            "\nEach lane has 256 bytes of each buffer, and offsets count from there. {count} lanes leave a wrong dword at `{name}` + {}:\n",
            wrong.offset
        );
        _ = writeln!(
            text,
            "| Lane | {}Expected | Actual |\n|---|{}---|---|",
            heads.collect::<String>(),
            "---|".repeat(read.len())
        );
        let buffers = inputs.buffers();
        for &(lane, expected, actual) in wrong.lanes.iter().take(MOST_LANES) {
            let values = read.iter().map(|&(buffer, offset)| {
                format!("{:#010x} | ", hip::dword(&buffers[buffer], lane, offset))
            });
            _ = writeln!(
                text,
                "| {lane} | {}{expected:#010x} | {actual:#010x} |",
                values.collect::<String>()
            );
        }
    }

    /// The verifier's own counterexample, for a fault that no launch has shown.
    fn write_state(text: &mut String, outcome: &Outcome) {
        let Some(Refutation::Value(found)) = outcome.refutation() else {
            *text +=
                "The fault shows in the text of the code, and does not depend on the values.\n";
            return;
        };
        let initial: Vec<_> = found
            .initial
            .iter()
            .map(|value| format!("`{value}`"))
            .collect();
        _ = writeln!(
            text,
            "Enter `@{}` with {}, and with 0 in the other registers that it reads. Loads give arbitrary values. The pass's input and output then differ in {} at `{}`:\n",
            outcome.function,
            initial.join(", "),
            found.register,
            found.site
        );
        let lanes = (0..found.expected.len()).filter(|&lane| {
            found
                .wrong_lanes
                .map_or(lane == found.lane as usize, |lanes| lanes >> lane & 1 == 1)
        });
        *text += "| Lane | Expected | Actual |\n|---|---|---|\n";
        for lane in lanes.take(MOST_LANES) {
            let state = if found.exec >> lane & 1 == 1 {
                ""
            } else {
                " (inactive)"
            };
            _ = writeln!(
                text,
                "| {lane}{state} | {} | {} |",
                found.expected[lane], found.actual[lane]
            );
        }
    }

    /// The report.
    pub(crate) fn markdown(&self) -> Result<String, Error> {
        let (file, language) = if self.is_ir {
            ("bug.ll", "llvm")
        } else {
            ("bug.mir", "yaml")
        };
        let mut text = format!("{}\n{}\n", self.title(), self.cause());
        if let Some(known) = self.known {
            _ = writeln!(
                text,
                "\nIt matches `{known}` in laneproof's list of known bugs."
            );
        }
        _ = writeln!(text, "\n## Reproducer\n\n{}", block(language, &self.source));
        _ = writeln!(
            text,
            "With {}:\n\n{}",
            version(self.llc)?,
            block("sh", &self.command(&["-o", "-", file]))
        );
        if !self.doubts.is_empty() {
            _ = writeln!(
                text,
                "The input was not shown to be free of undefined behaviour: {}.\n",
                self.doubts.join("; ")
            );
        }
        let pair = self.outcome().and_then(|outcome| outcome.pair.as_ref());
        if let Some(diff) = pair
            .map(|pair| unified(&pair.before, &pair.after))
            .filter(|diff| !diff.is_empty())
        {
            let lines: Vec<_> = diff.lines().map(str::to_owned).collect();
            _ = writeln!(
                text,
                "## What `{}` does\n\n{}",
                self.pass(),
                block("diff", &clipped(&lines))
            );
        }
        let assembly = self.assembly()?;
        if !assembly.is_empty() {
            _ = writeln!(
                text,
                "## The assembly\n\n{}",
                block("asm", &clipped(&assembly))
            );
        }
        let is_wrong = self.outcome().is_none_or(is_wrong_code);
        if is_wrong {
            text += "## An input that shows it\n\n";
            match (&self.demonstration, self.difference(), self.outcome()) {
                (Ok(demonstration), Some(difference), _) => {
                    Self::write_launch(&mut text, demonstration, difference)
                }
                (_, _, Some(outcome)) => Self::write_state(&mut text, outcome),
                _ => {}
            }
            text += "\n";
        }
        text += "## Releases\n\n| Compiler | Result |\n|---|---|\n";
        for (llc, result) in &self.releases {
            _ = writeln!(text, "| {} | {result} |", version(llc)?);
        }
        if let Some(test) = lit::test(self, &assembly)? {
            let remark = "This fails on the compiler above. It rejects the wrong code, and does not prescribe the right one.";
            _ = write!(
                text,
                "\n## A lit test\n\n{remark}\n\n{}",
                block(language, &test)
            );
        }
        match &self.demonstration {
            Ok(demonstration) if is_wrong => text += &hip::section(self, demonstration),
            Err(why) if is_wrong => {
                _ = writeln!(
                    text,
                    "\n## On a GPU\n\nThere is no host program, since {why}. Nothing in this report was run on a GPU."
                )
            }
            _ => {}
        }
        Ok(text)
    }
}
