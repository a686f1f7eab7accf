//! A command line for llc that someone else wrote, run exactly as written.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;
use std::process::{ChildStdout, Command, ExitStatus, Stdio};

use super::run_line::RunLines;
use super::{Config, Error, process};

/// Set for the real llc. A script named `llc` that calls `laneproof llc` would otherwise never end.
const STANDING_IN: &str = "LANEPROOF_STANDING_IN";

/// llc's arguments, and the input that they name.
#[derive(Debug)]
pub struct Invocation {
    args: Vec<OsString>,
    /// `None` if the target is not AMDGPU.
    config: Option<Config>,
    /// The input's name and bytes. It is read first, since llc may write over it.
    input: Option<(String, Vec<u8>)>,
    reads_stdin: bool,
    /// Whether all it does is to run named passes and print their output, which can then be judged as it is.
    prints_pair: bool,
}

impl Invocation {
    /// Reads the input that `args` name, which may be standard input.
    pub fn new(args: &[OsString]) -> Result<Self, Error> {
        if std::env::var_os(STANDING_IN).is_some() {
            return Err(Error::Usage(
                "`laneproof llc` has started itself; give --llc the path of the real llc"
                    .to_owned(),
            ));
        }
        let words: Vec<_> = args.iter().map(|arg| arg.to_string_lossy()).collect();
        let (config, inputs) = Config::from_llc_args(&words);
        let only_informs = config.only_informs();
        // The value of an option that only llc knows looks like an input too, but is no file. Reading
        // a pipe by its name would take the bytes from llc.
        let file = inputs
            .iter()
            .find(|name| Path::new(name).is_file() && !name.starts_with("/dev/"));
        let reads_stdin = !only_informs
            && (inputs.is_empty() || inputs.iter().any(|name| name == "-"))
            && !io::stdin().is_terminal();
        let input = match file {
            _ if reads_stdin => Some(read_stdin()),
            Some(name) if !only_informs => {
                std::fs::read(name).ok().map(|bytes| (name.clone(), bytes))
            }
            _ => None,
        };
        // The checks run llc again, and must not repeat an option that writes a file.
        let mut harmless = RunLines::default();
        let runs_passes = !config.passes.is_empty() && !config.is_partial();
        harmless.add(config);
        let prints = words.windows(2).any(|pair| pair == ["-o", "-"]);
        Ok(Self {
            args: args.to_vec(),
            prints_pair: runs_passes && prints && harmless.ignored.is_empty(),
            config: harmless.configs.pop(),
            input,
            reads_stdin,
        })
    }

    /// Runs llc with this process's standard output and standard error. Also gives the output, if that is one side
    /// of a pair.
    pub fn run(&self, llc: &Path) -> Result<(ExitStatus, Option<String>), Error> {
        let run = || {
            let mut command = Command::new(llc);
            command.args(&self.args).stdin(if self.reads_stdin {
                Stdio::piped()
            } else {
                Stdio::inherit()
            });
            if self.prints_pair {
                command.stdout(Stdio::piped());
            }
            process::tie_to_this_thread(&mut command);
            let mut child = command.env(STANDING_IN, "1").spawn()?;
            if let Some((mut stdin, (_, bytes))) = child.stdin.take().zip(self.input.as_ref()) {
                // An llc that exits before it has read everything says why itself.
                _ = stdin.write_all(bytes);
            }
            let output = child.stdout.take().and_then(pass_on);
            Ok((child.wait()?, output))
        };
        run().map_err(|source| Error::Start {
            llc: llc.display().to_string(),
            source,
        })
    }

    /// The input's name and bytes, if it may be compiled for AMDGPU.
    pub fn amdgpu_input(&self) -> Option<(&str, &[u8])> {
        let (name, bytes) = self.input.as_ref()?;
        let names_target = self.config.as_ref()?.names_target()
            || bytes
                .windows(6)
                .any(|window| window == b"amdgcn" || window == b"amdgpu");
        names_target.then_some((name, bytes))
    }

    pub(crate) fn config(&self) -> Option<&Config> {
        self.config.as_ref()
    }
}

/// Copies a child's output to this process's, and keeps it unless it is cut short or very long.
fn pass_on(mut output: ChildStdout) -> Option<String> {
    const MOST_KEPT: u64 = 256 << 20;
    let mut kept = Vec::new();
    let read = (&mut output).take(MOST_KEPT).read_to_end(&mut kept);
    let mut stdout = io::stdout().lock();
    // A reader that leaves early, as `head` does, takes nothing from what was kept.
    _ = stdout
        .write_all(&kept)
        .and_then(|()| io::copy(&mut output, &mut stdout));
    _ = stdout.flush();
    let is_whole = read.is_ok_and(|length| (length as u64) < MOST_KEPT);
    String::from_utf8(kept).ok().filter(|_| is_whole)
}

fn read_stdin() -> (String, Vec<u8>) {
    // lit's `< %s` hides the test's name, which Linux still knows.
    let name = std::fs::read_link("/proc/self/fd/0")
        .ok()
        .filter(|path| path.is_file());
    let mut bytes = Vec::new();
    // After an error llc gets what was read, as it would have on its own.
    _ = io::stdin().read_to_end(&mut bytes);
    (
        name.map_or("<stdin>".to_owned(), |path| path.display().to_string()),
        bytes,
    )
}
