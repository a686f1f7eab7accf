//! What to run and for which target, and how that reads as llc's arguments.

use laneproof_verifier::Contract;

use super::Pass;

/// The triple for input that names none.
pub const DEFAULT_TRIPLE: &str = "amdgcn-amd-amdhsa";

/// Options that only make llc check or describe its own work. They are dropped: a machine verifier
/// that aborts on a pass's output would take that output with it.
const DROPPED: [&str; 9] = [
    "verify-machineinstrs",
    "verify-coalescing",
    "verify-regalloc",
    "verify-misched",
    "verify-each",
    "simplify-mir",
    "asm-verbose",
    "stats",
    "enable-new-pm",
];

/// Options that say where the output goes and in which form, which is for the driver to say.
const OUTPUT: [&str; 3] = ["o", "filetype", "x"];

/// The options that cut llc's pipeline short.
pub(super) const BOUNDS: [&str; 4] = ["start-before", "start-after", "stop-before", "stop-after"];

/// Those of [`BOUNDS`] that cut off its end.
const STOPS: [&str; 2] = ["stop-before", "stop-after"];

/// Other options whose value may be the next argument.
const WITH_VALUE: [&str; 10] = [
    "mtriple",
    "march",
    "mcpu",
    "mattr",
    "run-pass",
    "passes",
    "stress-regalloc",
    "global-isel-abort",
    "frame-pointer",
    "relocation-model",
];

/// One way to compile an input: the passes, the target and the compiler's flags.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Config {
    /// The passes, in order. Empty means llc's own pipeline.
    pub passes: Vec<Pass>,
    /// The value of `-passes`, if that named them. They then run under the new pass manager.
    pub new_pipeline: Option<String>,
    /// The value of `-mtriple`.
    pub triple: Option<String>,
    /// The value of `-march`, until it is known which triple it changes.
    pub arch: Option<String>,
    /// The value of `-mcpu`.
    pub cpu: Option<String>,
    /// The value of `-mattr`.
    pub attrs: Option<String>,
    /// Further llc options, each one word, such as `-amdgpu-spill-vgpr-to-agpr=0`.
    pub flags: Vec<String>,
}

impl Config {
    /// Reads llc's arguments. Also returns those that are no options, which name input files.
    pub fn from_llc_args<S: AsRef<str>>(args: &[S]) -> (Self, Vec<String>) {
        let (mut config, mut inputs) = (Self::default(), Vec::new());
        let mut args = args.iter().map(AsRef::as_ref).peekable();
        while let Some(arg) = args.next() {
            let Some((name, mut value)) = split_option(arg) else {
                inputs.push(arg.to_owned());
                continue;
            };
            if value.is_none() && takes_next(name, args.peek().copied()) {
                value = args.next();
            }
            config.set(name, value);
        }
        (config, inputs)
    }

    fn set(&mut self, name: &str, value: Option<&str>) {
        match (name, value) {
            ("mtriple", Some(triple)) => self.triple = Some(triple.to_owned()),
            ("march", Some(arch)) => self.arch = Some(arch.to_owned()),
            ("mcpu", Some(cpu)) => self.cpu = Some(cpu.to_owned()).filter(|cpu| !cpu.is_empty()),
            ("mattr", Some(attrs)) => {
                let earlier = self.attrs.take().map(|earlier| earlier + ",");
                self.attrs = Some(earlier.unwrap_or_default() + attrs).filter(|a| !a.is_empty());
            }
            ("run-pass", Some(list)) => self.add_passes(list),
            ("passes", Some(list)) => {
                self.passes = Pass::list(list);
                self.new_pipeline = Some(list.to_owned());
            }
            _ if DROPPED.contains(&name) || OUTPUT.contains(&name) => {}
            (_, Some(value)) => self.flags.push(format!("-{name}={value}")),
            (_, None) => self.flags.push(format!("-{name}")),
        }
    }

    /// Appends a comma-separated list of passes, under any of LLVM's names for them.
    pub fn add_passes(&mut self, list: &str) {
        self.passes.extend(Pass::list(list));
    }

    /// The names of the passes, separated by commas.
    pub fn pass_names(&self) -> String {
        let names: Vec<_> = self.passes.iter().map(Pass::name).collect();
        names.join(",")
    }

    /// The contract of a pair that spans the passes. One that the table lacks must leave the stage as it is.
    pub fn contract(&self) -> Contract {
        let known: Vec<_> = self.passes.iter().filter_map(Pass::known).collect();
        Contract::of(&known)
    }

    /// This configuration with each setting that `explicit` has put in place of its own.
    #[must_use]
    pub fn overridden_by(mut self, explicit: &Self) -> Self {
        if !explicit.passes.is_empty() {
            self.passes.clone_from(&explicit.passes);
            self.new_pipeline.clone_from(&explicit.new_pipeline);
        }
        self.triple = explicit.triple.clone().or(self.triple);
        self.arch = explicit
            .arch
            .clone()
            .or(self.arch.filter(|_| explicit.triple.is_none()));
        self.cpu = explicit.cpu.clone().or(self.cpu);
        self.attrs = explicit.attrs.clone().or(self.attrs);
        let name = |flag: &str| split_option(flag).map(|(name, _)| name.to_owned());
        self.flags
            .retain(|own| explicit.flags.iter().all(|flag| name(flag) != name(own)));
        self.flags.extend(explicit.flags.iter().cloned());
        self
    }

    /// The target and flags alone, for a run of llc's pipeline from start to end.
    pub(crate) fn for_whole_pipeline(mut self) -> Self {
        self.passes.clear();
        self.new_pipeline = None;
        self.without(&BOUNDS)
    }

    /// Whether the triple names a target other than AMDGPU.
    pub(crate) fn is_for_other_target(&self) -> bool {
        let arch = self.arch.as_ref().or(self.triple.as_ref());
        arch.is_some_and(|arch| !arch.starts_with("amdg"))
    }

    /// Whether a flag names the target.
    pub(crate) fn names_target(&self) -> bool {
        self.triple.is_some() || self.arch.is_some()
    }

    /// Settles the triple as llc does: `-march` replaces only the architecture of the one in force.
    pub(crate) fn with_triple(mut self, of_module: Option<String>) -> Self {
        self.triple = Some(match (self.triple.take().or(of_module), self.arch.take()) {
            (None, arch) => arch.unwrap_or_else(|| DEFAULT_TRIPLE.to_owned()),
            (Some(triple), Some(arch))
                if !(triple.starts_with("amdg") && arch.starts_with("amdg")) =>
            {
                arch + &triple[triple.find('-').unwrap_or(triple.len())..]
            }
            (Some(triple), _) => triple,
        });
        self
    }

    /// Whether a flag gives the level of optimization.
    pub(crate) fn has_level(&self) -> bool {
        self.flags.iter().any(|flag| flag.starts_with("-O"))
    }

    /// The features that the model must have: those of `-mattr`, and those that older releases take as flags.
    pub(crate) fn features(&self) -> Option<String> {
        let flags = self.flags.iter().filter_map(|flag| split_option(flag));
        let implied = flags.filter_map(|option| match option {
            ("amdgpu-enable-flat-scratch", None | Some("1" | "true" | "True" | "TRUE")) => {
                Some("+enable-flat-scratch")
            }
            _ => None,
        });
        let features: Vec<_> = self.attrs.as_deref().into_iter().chain(implied).collect();
        (!features.is_empty()).then(|| features.join(","))
    }

    /// The value of `-passes`, unless the list of passes has changed since.
    pub fn new_pipeline(&self) -> Option<&str> {
        let pipeline = self.new_pipeline.as_deref();
        pipeline.filter(|pipeline| !self.passes.is_empty() && Pass::list(pipeline) == self.passes)
    }

    /// Whether llc would only print its help or its version.
    pub(super) fn only_informs(&self) -> bool {
        let mut features = self.attrs.iter().flat_map(|attrs| attrs.split(','));
        self.cpu.as_deref() == Some("help")
            || features.any(|name| matches!(name.trim_start_matches('+'), "help" | "cpuhelp"))
            || self
                .flags
                .iter()
                .any(|flag| flag.starts_with("-help") || flag == "-h" || flag == "-version")
    }

    /// Whether MIR enters llc's pipeline part of the way through.
    pub(crate) fn resumes_pipeline(&self) -> bool {
        self.start().is_some()
    }

    /// The pass at which the pipeline starts, and whether it does so after that pass.
    pub(crate) fn start(&self) -> Option<(&str, bool)> {
        let before = self.flag("start-before").map(|pass| (pass, false));
        before.or(self.flag("start-after").map(|pass| (pass, true)))
    }

    /// Whether a flag cuts off the end of the pipeline.
    pub(crate) fn stops_early(&self) -> bool {
        STOPS.iter().any(|stop| self.flag(stop).is_some())
    }

    /// Whether a flag leaves out the start or the end of the pipeline.
    pub fn is_partial(&self) -> bool {
        self.resumes_pipeline() || self.stops_early()
    }

    pub(crate) fn without_stop(self) -> Self {
        self.without(&STOPS)
    }

    pub(super) fn without(mut self, options: &[&str]) -> Self {
        self.flags
            .retain(|flag| split_option(flag).is_none_or(|(name, _)| !options.contains(&name)));
        self
    }

    /// The value of the flag `-name=value`.
    pub(super) fn flag(&self, name: &str) -> Option<&str> {
        self.flags
            .iter()
            .filter_map(|flag| split_option(flag))
            .find(|(n, _)| *n == name)?
            .1
    }

    /// llc's arguments for the target and the flags, without the passes.
    pub fn target_args(&self) -> Vec<String> {
        let target = [
            ("mtriple", &self.triple),
            ("march", &self.arch),
            ("mcpu", &self.cpu),
            ("mattr", &self.attrs),
        ];
        let target = target
            .into_iter()
            .filter_map(|(name, value)| Some(format!("-{name}={}", value.as_ref()?)));
        target.chain(self.flags.iter().cloned()).collect()
    }

    /// A lit RUN line for a MIR file, without its line end, that reads back as this configuration.
    pub fn run_line(&self) -> String {
        let mut args = self.clone().with_triple(None).target_args();
        if let Some(pipeline) = self.new_pipeline() {
            args.push(format!("-passes={pipeline}"));
        } else if !self.passes.is_empty() {
            args.push(format!("-run-pass={}", self.pass_names()));
        }
        let args: Vec<_> = args.iter().map(|arg| shell_word(arg)).collect();
        format!("# RUN: llc {} -o - %s", args.join(" "))
    }
}

/// `word` as a shell reads it back, quoted only if it must be.
pub fn shell_word(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_=+,./:@".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        return word.to_owned();
    }
    shlex::try_quote(&word.replace('\0', ""))
        .map(String::from)
        .unwrap_or_default()
}

/// The name and value of `-name`, `-name=value` or `--name=value`.
pub(super) fn split_option(arg: &str) -> Option<(&str, Option<&str>)> {
    let option = arg
        .strip_prefix("--")
        .or(arg.strip_prefix('-'))
        .filter(|o| !o.is_empty())?;
    Some(match option.split_once('=') {
        Some((name, value)) => (name, Some(value)),
        None => (option, None),
    })
}

fn takes_next(name: &str, next: Option<&str>) -> bool {
    // Only llc knows which of its thousands of options take a value. No input file is a bare number.
    let is_number = next.is_some_and(|next| next.parse::<u64>().is_ok());
    is_number
        || [&OUTPUT[..], &BOUNDS, &WITH_VALUE]
            .iter()
            .any(|names| names.contains(&name))
}
