//! The jobs of a clang or hipcc command line that make AMDGPU code.
//!
//! The command itself never runs. `-###` has it print its jobs, and each of those that reach the code generator runs
//! again with options for LLVM added, and with none that writes a file.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::llc::{Config, Error, Llc, Spooled, Work};
use crate::snapshots::Backend;

/// Options of `clang -cc1` whose value is a file that it writes, or a part of that file.
const OUTPUTS: [&str; 12] = [
    "-o",
    "-dependency-file",
    "-MT",
    "-header-include-file",
    "-diagnostic-log-file",
    "-serialize-diagnostic-file",
    "-opt-record-file",
    "-opt-record-format",
    "-opt-record-passes",
    "-split-dwarf-file",
    "-split-dwarf-output",
    "-stack-usage-file",
];

/// The starts of other options that write a file or a report, or colour the messages.
const REPORTS: [&str; 5] = [
    "-fcolor-diagnostics",
    "-ftime-trace",
    "-ftime-report",
    "-stats-file",
    "-coverage-notes-file",
];

/// The starts of LLVM's options that would get in the way of the listings.
const PRINTING: [&str; 5] = [
    "print-",
    "filter-",
    "start-",
    "stop-",
    "verify-machineinstrs",
];

/// A source file says little of how much code its headers and libraries bring, so the limits are those of this much IR.
const ASSUMED_BYTES: usize = 500_000;

/// One run of `clang -cc1` that compiles one source for one GPU.
#[derive(Debug)]
pub struct DeviceJob {
    program: Llc,
    /// Without the source and its language.
    args: Vec<String>,
    language: String,
    source: String,
    config: Config,
}

impl DeviceJob {
    /// Asks the compiler's driver for the jobs of a command line. `timeout` limits each run of a job.
    pub fn all(command: &[String], timeout: Option<Duration>) -> Result<Vec<Self>, Error> {
        let Some((driver, args)) = command.split_first() else {
            return Err(Error::Usage("give a command after `--`".to_owned()));
        };
        // With -save-temps the code generator's input would be a file that an earlier job writes.
        let args = args
            .iter()
            .filter(|arg| !arg.trim_start_matches('-').starts_with("save-temps"));
        let listed = Command::new(driver)
            .arg("-###")
            .args(args)
            .stdin(Stdio::null())
            .output();
        let listed =
            listed.map_err(|error| Error::Usage(format!("cannot run {driver}: {error}")))?;
        let text = String::from_utf8_lossy(&listed.stderr);
        if let Some(error) = text
            .lines()
            .find(|line| !line.starts_with(" \"") && line.contains("error: "))
        {
            return Err(Error::Usage(format!("the command is refused: {error}")));
        }
        let jobs = text
            .lines()
            .filter(|line| line.starts_with(" \""))
            .filter_map(shlex::split);
        let is_device = |job: &Vec<String>| {
            job.get(1).is_some_and(|arg| arg == "-cc1")
                && value(job, "-triple").is_some_and(|triple| triple.starts_with("amdg"))
        };
        let (generating, others): (Vec<_>, Vec<_>) = jobs.filter(is_device).partition(|job| {
            let has = |option| job.iter().any(|arg| arg == option);
            (has("-emit-obj") || has("-S")) && !has("-emit-llvm")
        });
        match (generating.is_empty(), others.is_empty()) {
            (false, _) => generating
                .iter()
                .map(|job| Self::new(job, timeout))
                .collect(),
            (true, false) => Err(Error::Usage(String::from(
                "this command stops before the code generator, as with -emit-llvm, -fgpu-rdc or -flto; \
                 check its IR with `laneproof check`, or the linker's -print-changed log with `laneproof verify`",
            ))),
            (true, true) => Err(Error::Usage(format!(
                "`{driver} -###` shows no compilation for an AMD GPU; is --offload-arch or --target missing?"
            ))),
        }
    }

    fn new(job: &[String], timeout: Option<Duration>) -> Result<Self, Error> {
        let [program, given @ .., option, language, source] = job else {
            return Err(Error::Usage(
                "clang printed a job with no source".to_owned(),
            ));
        };
        if option != "-x" || !Path::new(source).is_file() {
            return Err(Error::Usage(format!(
                "the code generator's input `{source}` is no file; give clang the source by its name, or check its IR with `laneproof check`"
            )));
        }
        let mut config = Config {
            triple: value(given, "-triple").map(str::to_owned),
            cpu: value(given, "-target-cpu").map(str::to_owned),
            ..Config::default()
        };
        let (mut args, mut features, mut level) = (Vec::new(), Vec::new(), "-O0");
        let mut given = given.iter();
        while let Some(arg) = given.next() {
            match arg.as_str() {
                "-mllvm" => {
                    let is_kept = |option: &&String| {
                        !PRINTING
                            .iter()
                            .any(|start| option.trim_start_matches('-').starts_with(start))
                    };
                    if let Some(option) = given.next().filter(is_kept) {
                        args.extend([arg.clone(), option.clone()]);
                        config.flags.push(option.clone());
                    }
                    continue;
                }
                "-target-feature" => features.extend(given.clone().next().map(String::as_str)),
                "-O0" | "-O1" | "-O2" | "-O3" => level = arg,
                "-Og" => level = "-O1",
                "-Os" | "-Oz" => level = "-O2",
                "-Ofast" => level = "-O3",
                output if OUTPUTS.contains(&output) => {
                    given.next();
                    continue;
                }
                report if REPORTS.iter().any(|start| report.starts_with(start)) => continue,
                _ => {}
            }
            args.push(arg.clone());
        }
        config.flags.insert(0, level.to_owned());
        config.attrs = (!features.is_empty()).then(|| features.join(","));
        Ok(Self {
            program: Llc::open_program(Path::new(program), "clang version ")?.with_timeout(timeout),
            args,
            language: language.clone(),
            source: source.clone(),
            config,
        })
    }

    /// The file that it compiles.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Its target and flags, as llc would take them.
    pub(crate) fn config(&self) -> &Config {
        &self.config
    }
}

impl Backend for DeviceJob {
    fn name(&self) -> &str {
        self.program.name()
    }

    fn major_version(&self) -> u32 {
        self.program.major_version()
    }

    /// The job's own arguments say all that the configuration does.
    fn run(&self, _: &Config, options: &[String], ir: Option<&[u8]>) -> Result<Spooled, Error> {
        let options = options.iter().flat_map(|option| ["-mllvm", option]);
        let input = match ir {
            Some(_) => ["-x", "ir", "-"],
            None => ["-x", &self.language, &self.source],
        };
        let added = options.chain(["-w", "-o", "-"]).chain(input);
        let args = self.args.iter().map(String::as_str).chain(added);
        let args: Vec<_> = args.map(str::to_owned).collect();
        self.program
            .spool(&args, ir.unwrap_or_default(), Work::Pipeline(ASSUMED_BYTES))
    }
}

/// The argument after the first `option`.
fn value<'a>(args: &'a [String], option: &str) -> Option<&'a str> {
    args.iter()
        .skip_while(|arg| *arg != option)
        .nth(1)
        .map(String::as_str)
}
