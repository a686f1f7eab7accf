//! Reads configurations from lit's RUN lines.
//!
//! RUN lines are data from a file that anyone may have written. No shell sees them, the program
//! that they name is never run, and only options that cannot touch a file reach llc.

use super::Pass;
use super::config::{BOUNDS, Config, split_option};

/// Options besides `-amdgpu-*` that only steer code generation.
const HARMLESS: [&str; 24] = [
    "O0",
    "O1",
    "O2",
    "O3",
    "O",
    "global-isel",
    "global-isel-abort",
    "new-reg-bank-select",
    "stress-regalloc",
    "sgpr-regalloc",
    "wwm-regalloc",
    "vgpr-regalloc",
    "optimize-regalloc",
    "split-spill-mode",
    "enable-misched",
    "enable-post-misched",
    "frame-pointer",
    "relocation-model",
    "denormal-fp-math",
    "denormal-fp-math-f32",
    "enable-no-signed-zeros-fp-math",
    "enable-no-nans-fp-math",
    "enable-ipra",
    "enable-subreg-liveness",
];

/// Words in the names of the `-amdgpu-*` options that print or write something.
const NOISY: [&str; 7] = ["file", "dump", "print", "output", "dotcfg", "log", "dir"];

/// What the llc commands in a file's RUN lines ask for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct RunLines {
    /// Each distinct configuration, in the file's order.
    pub(crate) configs: Vec<Config>,
    /// The options that were left out because they are not known to be harmless.
    pub(crate) ignored: Vec<String>,
    /// Whether there is a RUN line at all, be it for another tool or target.
    pub(crate) has_any: bool,
}

impl RunLines {
    /// Reads the RUN lines of a MIR or LLVM IR file.
    pub(crate) fn read(text: &str) -> Self {
        let mut found = Self::default();
        // Most input is a compiler's dump, where one search is much quicker than one per line.
        if !text.contains("RUN:") {
            return found;
        }
        for line in joined_lines(text) {
            found.has_any = true;
            let words = shlex::split(&spaced_operators(&line)).unwrap_or_default();
            let commands = words.split(|word| matches!(word.as_str(), "|" | "&" | ";"));
            for args in commands.filter_map(llc_arguments) {
                found.add(Config::from_llc_args(&args).0);
            }
        }
        found
    }

    pub(super) fn add(&mut self, mut config: Config) {
        if config.is_for_other_target() || config.only_informs() {
            return;
        }
        // A pass may take the name of a file as its parameter.
        config
            .new_pipeline
            .take_if(|pipeline| pipeline.contains(['=', '/']));
        let (kept, ignored) = config.flags.drain(..).partition(|flag| is_harmless(flag));
        config.flags = kept;
        for flag in ignored {
            if !self.ignored.contains(&flag) {
                self.ignored.push(flag);
            }
        }
        if let Some(pass) = config.flag("start-before")
            && config.flag("stop-after") == Some(pass)
            && !pass.contains(',')
        {
            config.passes = Pass::list(pass);
            config = config.without(&BOUNDS);
        }
        if !self.configs.contains(&config) {
            self.configs.push(config);
        }
    }
}

impl Config {
    /// Each distinct configuration in the RUN lines of `text`.
    pub fn from_run_lines(text: &str) -> Vec<Self> {
        RunLines::read(text).configs
    }
}

/// MIR that can go into a test. lit would run whatever follows the keyword in a name or a string.
pub fn without_run_lines(mir: &str) -> String {
    mir.replace("RUN:", "RUN_")
}

/// The text after each `RUN:`, with lines that end in a backslash joined to the next.
fn joined_lines(text: &str) -> Vec<String> {
    let (mut lines, mut continued) = (Vec::<String>::new(), false);
    for (before, rest) in text.lines().filter_map(|line| line.split_once("RUN:")) {
        if before.ends_with(|c: char| c.is_alphanumeric()) {
            continue;
        }
        let rest = rest.trim();
        let piece = rest.strip_suffix('\\');
        match lines.last_mut().filter(|_| continued) {
            Some(line) => *line += &format!(" {}", piece.unwrap_or(rest)),
            None => lines.push(piece.unwrap_or(rest).to_owned()),
        }
        continued = piece.is_some();
    }
    lines
}

/// Sets the shell's operators apart, since `a|b` needs no blanks.
fn spaced_operators(line: &str) -> String {
    line.replace(">&", ">")
        .replace("&>", ">")
        .replace('|', " | ")
        .replace('&', " & ")
        .replace(';', " ; ")
}

/// The arguments of a command that runs llc on the file itself and expects it to succeed.
fn llc_arguments(command: &[String]) -> Option<Vec<&str>> {
    let mut words = command.iter().map(String::as_str);
    let program = words.find(|word| *word != "env" && !word.contains('='))?;
    let program = program.rsplit('/').next()?.trim_start_matches('%');
    let release = program.strip_prefix("llc")?.trim_start_matches('-');
    let args: Vec<_> = words.collect();
    let reads_this_file = args.iter().any(|arg| arg.ends_with("%s"));
    let reads_another = args.iter().any(|arg| arg.contains("%t"))
        || args.ends_with(&["-"]) && !args.ends_with(&["-o", "-"]);
    (release.chars().all(|c| c.is_ascii_digit()) && (reads_this_file || !reads_another))
        .then_some(args)
}

fn is_harmless(flag: &str) -> bool {
    let Some((name, value)) = split_option(flag) else {
        return false;
    };
    let plain = |text: &str| {
        text.chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_,".contains(c))
    };
    let steers_amdgpu = ["amdgpu-", "amdhsa-"]
        .iter()
        .any(|prefix| name.starts_with(prefix))
        && !name.split('-').any(|word| NOISY.contains(&word));
    plain(name)
        && value.is_none_or(plain)
        && (steers_amdgpu || HARMLESS.contains(&name) || BOUNDS.contains(&name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run_lines(text: &str) -> Vec<String> {
        Config::from_run_lines(text)
            .iter()
            .map(Config::run_line)
            .collect()
    }

    #[test]
    fn spellings_of_one_configuration_count_once() {
        let text = "\u{feff}# RUN: llc -mtriple=amdgcn -mcpu=gfx900 -run-pass=prologepilog -o - %s | FileCheck -check-prefix=A %s\r
# RUN: llc --mtriple amdgcn --mcpu gfx900 \\ \r
# RUN:   -verify-machineinstrs -run-pass prologepilog %s -o - 2>&1|FileCheck -mcpu=no %s
# RUN: /opt/bin/llc-22 -mtriple=amdgcn -mcpu=gfx900 -run-pass='prolog-epilog' < %s
# RUN: llc -mtriple=amdgcn -mcpu=gfx900 -start-before=prologepilog -stop-after=prologepilog %s";
        assert_eq!(
            run_lines(text),
            ["# RUN: llc -mtriple=amdgcn -mcpu=gfx900 -run-pass=prologepilog -o - %s"]
        );
    }

    #[test]
    fn the_new_pass_manager_is_a_configuration_of_its_own() {
        let line = "# RUN: llc -mtriple=amdgcn '-passes=require<live-vars>,prolog-epilog' -o - %s";
        assert_eq!(Config::from_run_lines(line)[0].pass_names(), "prologepilog");
        assert_eq!(run_lines(line), [line]);
    }

    #[test]
    fn options_that_touch_files_never_reach_llc() {
        let found = RunLines::read(
            "# RUN: llc -load=a.so -amdgpu-s-branch-bits 6 -o out -info-output-file=x @args \
             -amdgpu-module-splitting-print-module-dotcfg=x -run-pass=branch-relaxation %s; rm x",
        );
        assert_eq!(found.configs[0].target_args(), ["-amdgpu-s-branch-bits=6"]);
        assert_eq!(found.ignored.len(), 3);
    }

    #[test]
    fn other_commands_are_skipped() {
        let text = "# RUN: not llc -run-pass=a %s\n# RUN: opt -passes=b %s | llc -run-pass=c -\n\
                    # XUN: llc -run-pass=d %s\n# RUN: llc -march=r600 %s\n# RUN: llc -mcpu=help\n# RUN: llc -run-pass=e %t.mir";
        assert_eq!(run_lines(text), [""; 0]);
    }

    #[test]
    fn a_printed_run_line_reads_back() {
        let args = [
            "-mtriple=amdgcn--amdpal",
            "-mattr=+a",
            "-mattr=-b",
            "-O0",
            "-run-pass=x,y",
        ];
        let config = Config::from_llc_args(&args).0;
        assert_eq!(config.attrs.as_deref(), Some("+a,-b"));
        assert_eq!(Config::from_run_lines(&config.run_line()), [config]);
    }
}
