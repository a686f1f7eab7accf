//! What llc's status and messages say about a failed run.

use laneproof_mir::ParseError;
use rustix::process::Signal;

use super::process::{End, Finished};
use super::{Config, Error};

/// The longest piece of llc's output that goes into a reason.
const LONGEST: usize = 300;

const HUNG: &str = "llc hung";

const STDIN: &str = "<stdin>";

/// Why a compiler gave no output for a function.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// The input is ill-formed.
    #[error("{0}")]
    Invalid(String),
    /// The compiler declined the input in an orderly way.
    #[error("{0}")]
    Refused(String),
    /// The compiler aborted, hung or flooded its output.
    #[error("{0}")]
    Crashed(String),
    /// The compiler printed MIR that laneproof cannot read.
    #[error("{0}")]
    Unreadable(String),
    /// A campaign gave up on the function's batch.
    #[error("not tried, since llc hung on others of its batch")]
    Untried,
}

impl Failure {
    /// The verdict's word in reports and in JSON.
    pub(crate) fn verdict(&self) -> &'static str {
        match self {
            Self::Invalid(_) => "invalid",
            Self::Refused(_) | Self::Unreadable(_) | Self::Untried => "unknown",
            Self::Crashed(_) => "crashed",
        }
    }

    /// The reason that goes with the verdict.
    pub(crate) fn reason(&self) -> String {
        match self {
            Self::Invalid(why) | Self::Crashed(why) => why.clone(),
            Self::Refused(why) | Self::Unreadable(why) => format!("unsupported: {why}"),
            Self::Untried => format!("timeout: {self}"),
        }
    }

    /// Whether the compiler ran out of time.
    pub fn is_hang(&self) -> bool {
        matches!(self, Self::Crashed(why) if why.starts_with(HUNG))
    }

    /// MIR that lacks its last end marker, from a compiler that exited with 0.
    pub(crate) fn cut_off() -> Self {
        Self::Crashed("llc reported success, but its output is cut off".to_owned())
    }

    /// An error in text that a compiler printed.
    pub(crate) fn unreadable(text: &str, error: &ParseError) -> Self {
        let line = text.lines().nth((error.line as usize).wrapping_sub(1));
        let line = line
            .map(|line| format!(" in `{:.200}`", line.trim()))
            .unwrap_or_default();
        Self::Unreadable(format!("cannot read llc's output: {}{line}", error.message))
    }

    /// An invalid input, with a place that [`Failure::in_file`] completes.
    pub(crate) fn at_line(line: u32, message: &str) -> Self {
        Self::Invalid(format!("{STDIN}:{line}: {message}"))
    }

    /// Puts another program's name in place of llc's.
    pub(crate) fn of_program(mut self, program: &str) -> Self {
        if let Self::Refused(why) | Self::Crashed(why) | Self::Unreadable(why) = &mut self {
            let start = ["llc ", "cannot read llc'"]
                .into_iter()
                .find(|start| why.starts_with(start));
            if start.is_some() {
                *why = why.replacen("llc", program, 1);
            }
        }
        self
    }

    /// Puts the file's name into a complaint of llc, which knew it only as its standard input.
    pub(crate) fn in_file(self, file: &str) -> Self {
        match self {
            Self::Invalid(why) if why.starts_with(STDIN) && !file.is_empty() => {
                Self::Invalid(why.replacen(STDIN, file, 1))
            }
            other => other,
        }
    }
}

/// Fails if llc did not understand its arguments. llc itself only warns of a CPU or feature.
pub(crate) fn check_arguments(llc: &str, config: &Config, done: &Finished) -> Result<(), Error> {
    let unknown = |kind, name: &str| {
        Err(Error::Unknown {
            llc: llc.to_owned(),
            kind,
            name: clip(name),
        })
    };
    for line in done.stderr.lines().take(100) {
        let quoted = line.split('\'').nth(1).unwrap_or_default();
        if line.contains("is not a recognized processor") {
            return unknown("CPU", quoted);
        }
        // Stale features in the IR's attributes are common, and say nothing of the user's intent.
        if line.contains("is not a recognized feature")
            && config
                .attrs
                .iter()
                .flat_map(|a| a.split(','))
                .any(|a| quoted.ends_with(a))
        {
            return unknown("feature", quoted);
        }
        if line.contains("Unknown command line argument") {
            return unknown("option", quoted);
        }
        if line.contains("unable to get target for") || line.contains("No available targets") {
            let triple = config.triple.as_deref().unwrap_or(quoted);
            if triple.starts_with("amdgpu") {
                return Err(Error::Usage(format!(
                    "the triple '{}' is newer than {llc}; use an llc from the LLVM that made the input",
                    clip(triple)
                )));
            }
            return unknown("target", triple);
        }
        if line.contains("unknown ") && (line.contains(" pass '") || line.contains(" pass name '"))
        {
            return unknown("pass", quoted);
        }
        if let Some(start) = line
            .strip_suffix(" pass is not registered.")
            .or(line.strip_suffix(" is not registered."))
        {
            return unknown(
                "pass",
                start.rsplit(' ').next().unwrap_or(start).trim_matches('"'),
            );
        }
        if line.contains(": for the -") && line.contains(" option: ") {
            return Err(Error::Usage(clip(line)));
        }
    }
    Ok(())
}

/// A failed run, explained.
#[derive(Debug)]
pub(crate) struct Diagnosis<'a> {
    pub(crate) failure: Failure,
    /// The line of the input that llc could not parse.
    pub(crate) line: Option<usize>,
    /// The name of the function that llc was working on, then other text.
    mention: Option<String>,
    /// The title of the pass that was running.
    pub(crate) pass: Option<&'a str>,
}

impl<'a> Diagnosis<'a> {
    /// Explains a run, or returns `None` if it succeeded.
    pub(crate) fn of(done: &'a Finished) -> Option<Self> {
        let after = |marker: &str| {
            done.stderr
                .lines()
                .rev()
                .find_map(|line| Some(line.split_once(marker)?.1))
        };
        let first = |marker: &str| {
            done.stderr
                .lines()
                .find_map(|line| Some(line.split_once(marker)?.1))
        };
        let running = after("Running pass '").and_then(|rest| rest.split_once("' on "));
        let pass = running.map(|(pass, _)| pass);
        let bad_code = first("*** Bad machine code: ").map(|what| {
            let at = first("- instruction: ").map(|at| format!(" at `{}`", at.trim()));
            clip(&format!(
                "{}{}",
                what.trim_end_matches([' ', '*', '.']),
                at.unwrap_or_default()
            ))
        });
        let fatal = first("LLVM ERROR: ");
        let error = first("error: ").or(fatal);
        let place = pass
            .map(|pass| format!(" in {}", clip(pass)))
            .unwrap_or_default();
        let mut line = None;

        let failure = match (done.end, error, bad_code) {
            (End::Exited(0), ..) => return None,
            (End::TimedOut(time), ..) => Failure::Crashed(format!(
                "{HUNG}{place}: no result in {time:.0?}; if it is only slow, raise --llc-timeout"
            )),
            (End::Flooded(bytes), ..) => {
                Failure::Crashed(format!("llc flooded its output: over {} MiB", bytes >> 20))
            }
            // llc verifies each function as it reads it, before any pass runs.
            (_, _, Some(what)) if pass.is_none() => {
                Failure::Invalid(format!("LLVM's machine verifier rejects the input: {what}"))
            }
            (End::Exited(1), Some(error), None) => match input_error(&done.stderr) {
                Some((number, message)) => {
                    line = number;
                    Failure::Invalid(clip(&message))
                }
                None => Failure::Refused(format!(
                    "llc refuses the input: {}",
                    clip(error.trim_start_matches("<unknown>:0:0: "))
                )),
            },
            (end, _, bad_code) => {
                let assertion = first("Assertion `").or(first("UNREACHABLE executed"));
                let detail = bad_code.or(fatal.or(assertion).map(clip));
                let detail = detail
                    .map(|detail| format!(": {detail}"))
                    .unwrap_or_default();
                Failure::Crashed(format!("llc {}{place}{detail}", describe(end)))
            }
        };
        let mention = running
            .and_then(|(_, unit)| unit.strip_prefix("function '@"))
            .map(unquote_ir_name)
            .or(first("- function:").map(|name| name.trim_start().to_owned()))
            .or(error
                .and_then(|e| e.split_once("function "))
                .map(|(_, name)| name.trim_start_matches('\'').to_owned()));
        Some(Self {
            failure,
            line,
            mention,
            pass,
        })
    }

    /// Which of `names` llc blames.
    pub(crate) fn culprit<'n>(&self, names: impl Iterator<Item = &'n str>) -> Option<usize> {
        let mention = self.mention.as_deref()?;
        let is_named = |name: &str| {
            mention
                .strip_prefix(name)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\'', ':']))
        };
        names
            .enumerate()
            .filter(|(_, name)| is_named(name))
            .max_by_key(|(_, name)| name.len())
            .map(|(index, _)| index)
    }

    /// The function that llc blames, where there is no list to choose from.
    pub(crate) fn function(&self) -> Option<&str> {
        self.mention.as_deref()?.split([' ', '\'']).next()
    }
}

/// The line and the text of a complaint about the input file.
fn input_error(stderr: &str) -> Option<(Option<usize>, String)> {
    let line = stderr.lines().find(|line| line.contains("error: "))?;
    // clang starts its complaint with the place in the source.
    let place = line
        .split_once(": error: ")
        .or(line.split_once(": fatal error: "));
    if let Some((place, message)) = place
        && !line.contains(STDIN)
        && place
            .rsplit(':')
            .take(2)
            .all(|number| number.parse::<u32>().is_ok())
        && !place.contains("YAML:")
        && !place.contains("error: ")
    {
        return Some((None, format!("{place}: {message}")));
    }
    let (_, rest) = line
        .split_once("<stdin>:")
        .or(line.split_once("YAML:"))
        .or(line.split_once("error: -:"))?;
    let rest = rest.replacen("error: ", "", 1);
    Some(match rest.split(':').next()?.parse() {
        Ok(number) => (Some(number), format!("{STDIN}:{rest}")),
        Err(_) => (None, rest.trim().to_owned()),
    })
}

fn describe(end: End) -> String {
    match end {
        // A wrapper script reports its child's signal as 128 plus the number.
        End::Exited(code @ 129..160) => describe(End::Signalled(code - 128)),
        End::Exited(code) => format!("exited with status {code}"),
        End::Signalled(signal) if signal == Signal::ABORT.as_raw() => "aborted".to_owned(),
        End::Signalled(signal) if signal == Signal::SEGV.as_raw() => {
            "had a segmentation fault".to_owned()
        }
        End::Signalled(signal) => format!("died of signal {signal}"),
        End::TimedOut(_) | End::Flooded(_) => "was stopped".to_owned(),
    }
}

/// Undoes LLVM IR's quoting of a name, which writes odd bytes as `\XX`.
fn unquote_ir_name(text: &str) -> String {
    let Some((quoted, _)) = text.strip_prefix('"').and_then(|rest| rest.split_once('"')) else {
        return text.to_owned();
    };
    let mut pieces = quoted.split('\\');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        let escape = piece
            .split_at_checked(2)
            .and_then(|(hex, rest)| Some((u8::from_str_radix(hex, 16).ok()?, rest)));
        let (byte, rest) = escape.unwrap_or((b'\\', piece));
        bytes.push(byte);
        bytes.extend(rest.bytes());
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn clip(text: &str) -> String {
    text.trim()
        .chars()
        .filter(|c| !c.is_control())
        .take(LONGEST)
        .collect()
}
