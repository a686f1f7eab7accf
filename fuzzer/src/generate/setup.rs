//! What the cases of one batch share: the passes, the subtarget and the flags.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use laneproof_engine::Pass;
use laneproof_mir::{Release, Subtarget, SubtargetError};

use super::dice::Dice;
use super::vocabulary::Vocabulary;
use laneproof_driver::llc::{Config, DEFAULT_TRIPLE};

/// A group of passes that one fuzz target exercises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Family {
    /// Spill lowering, frames and long branches.
    Spill,
    /// Operand folds.
    Fold,
    /// The partial-register rewrite and the coalescer.
    Subreg,
    /// Several passes in a row.
    Sequence,
    /// The passes that llc has and the engine lacks.
    Neighbours,
    /// Register allocation, which only llc has.
    Allocation,
}

impl Family {
    const NAMES: [(Self, &str); 6] = [
        (Self::Spill, "spill"),
        (Self::Fold, "fold"),
        (Self::Subreg, "subreg"),
        (Self::Sequence, "sequence"),
        (Self::Neighbours, "neighbours"),
        (Self::Allocation, "allocation"),
    ];
}

impl FromStr for Family {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::NAMES.iter().find(|(_, known)| *known == name);
        found.map(|&(family, _)| family).ok_or_else(|| {
            format!(
                "`{name}` is none of {}",
                Self::NAMES.map(|(_, name)| name).join(", ")
            )
        })
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::NAMES[*self as usize].1)
    }
}

/// The stage of compilation whose rules an input follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// Virtual registers, each with one def, and PHIs.
    Ssa,
    /// Virtual tuples that are written piece by piece, and more than once.
    Tuples,
    /// Virtual registers, under control flow that has been lowered to writes of EXEC.
    Unallocated,
    /// Physical registers, with the stack still to be laid out.
    Frame,
    /// Physical registers and no stack.
    Final,
}

/// The weight, the family, the form of the input, and the passes.
const RECIPES: [(u32, (Family, Form, &str)); 16] = [
    (34, (Family::Fold, Form::Ssa, "si-fold-operands")),
    (26, (Family::Spill, Form::Frame, "prologepilog")),
    (6, (Family::Spill, Form::Frame, "si-lower-sgpr-spills")),
    (
        2,
        (Family::Spill, Form::Frame, "prologepilog,branch-relaxation"),
    ),
    (
        4,
        (Family::Subreg, Form::Tuples, "rewrite-partial-reg-uses"),
    ),
    (4, (Family::Subreg, Form::Tuples, "register-coalescer")),
    (
        4,
        (
            Family::Sequence,
            Form::Ssa,
            "si-fold-operands,si-fold-operands",
        ),
    ),
    (
        2,
        (
            Family::Sequence,
            Form::Tuples,
            "register-coalescer,rewrite-partial-reg-uses",
        ),
    ),
    (
        4,
        (
            Family::Sequence,
            Form::Frame,
            "si-lower-sgpr-spills,prologepilog",
        ),
    ),
    (
        1,
        (
            Family::Sequence,
            Form::Frame,
            "si-lower-sgpr-spills,prologepilog,branch-relaxation",
        ),
    ),
    (4, (Family::Neighbours, Form::Ssa, "peephole-opt")),
    (2, (Family::Neighbours, Form::Ssa, "si-shrink-instructions")),
    (
        3,
        (Family::Neighbours, Form::Final, "si-shrink-instructions"),
    ),
    (4, (Family::Neighbours, Form::Final, "postrapseudos")),
    (
        6,
        (
            Family::Allocation,
            Form::Unallocated,
            "greedy,virtregrewriter",
        ),
    ),
    (2, (Family::Allocation, Form::Unallocated, "regallocfast")),
];

/// The weight, the first release that knows the target, the processor and its features.
const TARGETS: [(u32, (u32, &str, &str)); 24] = [
    (12, (13, "gfx900", "")),
    (6, (15, "gfx900", "+enable-flat-scratch")),
    (2, (13, "tahiti", "")),
    (1, (13, "hawaii", "")),
    (3, (13, "fiji", "")),
    (2, (13, "gfx906", "")),
    (9, (13, "gfx908", "")),
    (2, (15, "gfx908", "+enable-flat-scratch")),
    (8, (13, "gfx90a", "")),
    (4, (15, "gfx90a", "+enable-flat-scratch")),
    (6, (17, "gfx942", "")),
    (3, (20, "gfx950", "")),
    (2, (13, "gfx1010", "")),
    (1, (15, "gfx1010", "+enable-flat-scratch")),
    (7, (13, "gfx1030", "")),
    (3, (13, "gfx1030", "+wavefrontsize64")),
    (3, (15, "gfx1030", "+enable-flat-scratch")),
    (5, (15, "gfx1100", "")),
    (2, (21, "gfx1100", "+wavefrontsize64,-real-true16")),
    (3, (18, "gfx1150", "")),
    (3, (18, "gfx1200", "")),
    (1, (18, "gfx1200", "+wavefrontsize64")),
    (2, (21, "gfx1200", "+block-vgpr-csr")),
    (3, (21, "gfx1250", "")),
];

/// Why a [`Scope`] holds no case.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ScopeError {
    /// No generator writes inputs for these passes.
    #[error("no generator for `{wanted}`; choose one of: {}", known.join("  "))]
    Passes {
        /// What was asked for.
        wanted: String,
        /// The lists of passes that the compiler has and a generator serves.
        known: Vec<&'static str>,
    },
    /// The target is unknown.
    #[error(transparent)]
    Target(#[from] SubtargetError),
}

/// The part of the input space to draw from. The default is all that the engine compiles.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Scope {
    /// Only the passes of this family.
    pub family: Option<Family>,
    /// Whatever is set here is the same in every case.
    pub fixed: Config,
    /// The oldest llc that must read the cases, or `None` if they are for the engine.
    pub llc: Option<Release>,
}

impl Scope {
    /// The engine's passes of one family.
    pub fn of(family: Family) -> Self {
        Self {
            family: Some(family),
            ..Self::default()
        }
    }

    fn has(&self, pass: &str) -> bool {
        match self.llc {
            Some(release) => llc_has_pass(release, pass),
            None => pass.parse::<Pass>().is_ok(),
        }
    }

    fn draw_passes(&self, dice: &mut Dice) -> Result<(Form, &'static str), ScopeError> {
        let wanted = self.fixed.pass_names();
        let mut recipes = RECIPES.to_vec();
        recipes.retain(|(_, (_, _, passes))| passes.split(',').all(|pass| self.has(pass)));
        let mut known: Vec<_> = recipes.iter().map(|(_, (_, _, passes))| *passes).collect();
        recipes.retain(|&(_, (family, _, passes))| {
            self.family.is_none_or(|only| only == family) && (wanted.is_empty() || wanted == passes)
        });
        if recipes.is_empty() {
            known.dedup();
            let family = self.family.filter(|_| wanted.is_empty());
            let wanted = family.map_or(wanted, |family| family.to_string());
            return Err(ScopeError::Passes { wanted, known });
        }
        let (_, form, passes) = dice.weighted(&recipes);
        Ok((form, passes))
    }

    /// Draws what a batch of cases shares.
    pub fn setup(&self, bytes: &[u8]) -> Result<Setup, ScopeError> {
        let dice = &mut Dice::new(bytes);
        let release = self.llc.unwrap_or_default();
        let (form, passes) = self.draw_passes(dice)?;
        let mut targets = TARGETS.to_vec();
        targets.retain(|(_, (since, _, _))| *since <= release.major());
        let (_, cpu, attrs) = dice.weighted(&targets);

        let mut config = Config {
            triple: Some(DEFAULT_TRIPLE.to_owned()),
            cpu: Some(cpu.to_owned()),
            attrs: (self.fixed.cpu.is_none() && !attrs.is_empty()).then(|| attrs.to_owned()),
            ..Config::default()
        };
        config.add_passes(passes);
        let mut flag = |on: bool, flag: &str| config.flags.extend(on.then(|| flag.to_owned()));
        flag(
            passes.contains("spills,") && dice.chance(35),
            SGPRS_TO_MEMORY,
        );
        flag(
            passes.contains("prologepilog") && dice.chance(8),
            "-amdgpu-spill-vgpr-to-agpr=0",
        );
        if form == Form::Unallocated && dice.chance(25) {
            let most = dice.pick(&[6, 8, 10]);
            config.flags.push(format!("{STRESS}={most}"));
        }
        Setup::new(config.overridden_by(&self.fixed), form, self.llc)
    }
}

pub(crate) fn llc_has_pass(release: Release, pass: &str) -> bool {
    pass != "rewrite-partial-reg-uses" || release.major() >= 17
}

/// Limits each register class to its first few members.
const STRESS: &str = "-stress-regalloc";

const SGPRS_TO_MEMORY: &str = "-amdgpu-spill-sgpr-to-vgpr=0";

/// A configuration, and what is needed to write inputs for it.
#[derive(Clone)]
pub struct Setup {
    config: Config,
    pub(super) form: Form,
    pub(super) subtarget: Subtarget,
    pub(super) release: Release,
    for_engine: bool,
    pub(super) vocabulary: Arc<Vocabulary>,
}

impl Setup {
    fn new(config: Config, form: Form, llc: Option<Release>) -> Result<Self, ScopeError> {
        let release = llc.unwrap_or_default();
        let [triple, cpu, attrs] =
            [&config.triple, &config.cpu, &config.attrs].map(|part| part.as_deref().unwrap_or(""));
        let subtarget = Subtarget::new(triple, cpu, attrs)?;
        let vocabulary = Vocabulary::shared(subtarget, release);
        Ok(Self {
            config,
            form,
            subtarget,
            release,
            for_engine: llc.is_none(),
            vocabulary,
        })
    }

    /// How to compile the cases.
    pub fn config(&self) -> &Config {
        &self.config
    }

    pub(super) fn runs(&self, pass: &str) -> bool {
        self.config.passes.iter().any(|own| own.name() == pass)
    }

    pub(super) fn is_stressed(&self) -> bool {
        self.config
            .flags
            .iter()
            .any(|flag| flag.starts_with(STRESS))
    }

    pub(super) fn since(&self, major: u32) -> bool {
        self.release.major() >= major
    }

    /// From llc 18 the lanes are in virtual registers, which must be allocated between the passes.
    pub(super) fn allows_sgpr_spills(&self) -> bool {
        let both = self.runs("si-lower-sgpr-spills") && self.runs("prologepilog");
        !both
            || self.for_engine
            || !self.since(18)
            || self.config.flags.iter().any(|flag| flag == SGPRS_TO_MEMORY)
    }
}
