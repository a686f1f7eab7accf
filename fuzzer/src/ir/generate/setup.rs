//! What the programs of one llc run share: the subtarget, the level, the selector and other flags.

use laneproof_driver::llc::{Config, DEFAULT_TRIPLE};
use laneproof_mir::{Features, Generation, Opcode, Os, Release, Subtarget};

use crate::generate::{Dice, ScopeError};

const GRAPHICS_TRIPLE: &str = "amdgcn-amd-amdpal";

/// The weight, the first release that knows it, and the processor.
const PROCESSORS: [(u32, (u32, &str)); 15] = [
    (16, (13, "gfx900")),
    (1, (13, "tahiti")),
    (1, (13, "hawaii")),
    (4, (13, "fiji")),
    (3, (13, "gfx906")),
    (6, (13, "gfx908")),
    (9, (13, "gfx90a")),
    (9, (17, "gfx942")),
    (4, (20, "gfx950")),
    (5, (13, "gfx1010")),
    (9, (13, "gfx1030")),
    (11, (15, "gfx1100")),
    (4, (18, "gfx1150")),
    (9, (18, "gfx1200")),
    (1, (21, "gfx1250")),
];

/// The chance in percent, the first release that has it, and a flag that a user of llc might give.
const FLAGS: [(u32, u32, &str); 14] = [
    (5, 13, "-amdgpu-spill-sgpr-to-vgpr=0"),
    (4, 13, "-amdgpu-spill-vgpr-to-agpr=0"),
    (4, 13, "-amdgpu-s-branch-bits=5"),
    (4, 13, "-amdgpu-early-ifcvt"),
    (4, 13, "-amdgpu-use-divergent-register-indexing"),
    (3, 13, "-amdgpu-vgpr-index-mode"),
    (6, 13, "-enable-ipra=0"),
    (4, 13, "-frame-pointer=all"),
    (3, 13, "-enable-misched=0"),
    (3, 13, "-amdgpu-scalarize-global-loads=0"),
    (3, 15, "-amdgpu-set-wave-priority"),
    (15, 17, "-amdgpu-atomic-optimizer-strategy=DPP"),
    (4, 20, "-amdgpu-sched-strategy=max-ilp"),
    (3, 20, "-amdgpu-use-amdgpu-trackers"),
];

/// The part of the input space to draw from.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Scope {
    /// Whatever is set here is the same for every program.
    pub fixed: Config,
    /// The oldest llc that must read the programs.
    pub release: Release,
    /// Only kernels whose stores the IR determines, lane by lane, so that `lli` can compute them.
    pub is_portable: bool,
}

/// How a batch of programs is compiled.
#[derive(Clone, Debug)]
pub struct Setup {
    config: Config,
    pub(super) subtarget: Subtarget,
    pub(super) release: u32,
    pub(super) is_portable: bool,
}

impl Scope {
    /// The first release that reads `ptr` without being told to.
    pub const OLDEST_RELEASE: u32 = 15;

    /// Draws what a batch of programs shares.
    pub fn setup(&self, bytes: &[u8]) -> Result<Setup, ScopeError> {
        let (dice, release) = (&mut Dice::new(bytes), self.release.major());
        let mut processors = PROCESSORS.to_vec();
        // HSA has no gfx6, and the bare machine launches only as HSA does.
        processors.retain(|(_, (since, cpu))| {
            *since <= release && !(self.is_portable && *cpu == "tahiti")
        });
        let (_, drawn) = dice.weighted(&processors);
        let cpu = self.fixed.cpu.as_deref().unwrap_or(drawn);
        let plain = Subtarget::new(DEFAULT_TRIPLE, cpu, "")?;
        let generation = plain.generation();
        let is_graphics = generation == Generation::Gfx6
            || !self.is_portable && !plain.has_agprs() && dice.chance(25);
        let has_choice_of_scratch =
            plain.has(Features::FLAT_SCRATCH_INSTS) && !plain.uses_flat_scratch();
        let features = [
            (
                30,
                plain.is_wave32() && !plain.has(Features::GFX1250_INSTS),
                "+wavefrontsize64",
            ),
            (25, has_choice_of_scratch, "+enable-flat-scratch"),
            (
                35,
                generation >= Generation::Gfx11 && release >= 21,
                if plain.uses_true16() {
                    "-real-true16"
                } else {
                    "+real-true16"
                },
            ),
            (10, plain.has(Features::XNACK_SUPPORT), "-xnack"),
            (20, plain.has(Features::SRAMECC_SUPPORT), "-sramecc"),
            (10, generation >= Generation::Gfx10, "+cumode"),
            (25, true, "-promote-alloca"),
        ];
        let features = features
            .into_iter()
            .filter(|&(percent, applies, _)| dice.chance(percent) && applies);
        let features: Vec<_> = features.map(|(_, _, feature)| feature).collect();

        let mut flags = Vec::new();
        if !self.fixed.flags.iter().any(|flag| flag.starts_with("-O")) {
            flags.extend(dice.weighted(&[
                (50, None),
                (25, Some("-O3")),
                (10, Some("-O1")),
                (15, Some("-O0")),
            ]));
        }
        if dice.chance(20) {
            // Only this one of its two ways to choose register banks knows of divergent control flow.
            flags.extend((release >= 21 && dice.chance(80)).then_some("-new-reg-bank-select"));
            // What GlobalISel cannot select goes to the other selector. Flags are trimmed from the last to the first.
            flags.extend(["-global-isel-abort=0", "-global-isel"]);
        }
        let optional = FLAGS
            .iter()
            .filter(|&&(percent, since, _)| dice.chance(percent) && since <= release);
        flags.extend(optional.map(|(_, _, flag)| flag));
        let config = Config {
            triple: Some(
                if is_graphics {
                    GRAPHICS_TRIPLE
                } else {
                    DEFAULT_TRIPLE
                }
                .to_owned(),
            ),
            cpu: Some(cpu.to_owned()),
            attrs: (!features.is_empty()).then(|| features.join(",")),
            flags: flags.into_iter().map(str::to_owned).collect(),
            ..Config::default()
        };
        self.setup_for(config.overridden_by(&self.fixed))
    }

    /// The setup that compiles in this way.
    pub fn setup_for(&self, config: Config) -> Result<Setup, ScopeError> {
        let [triple, cpu, attrs] = [&config.triple, &config.cpu, &config.attrs]
            .map(|part| part.as_deref().unwrap_or_default());
        Ok(Setup {
            subtarget: Subtarget::new(triple, cpu, attrs)?,
            config,
            release: self.release.major(),
            is_portable: self.is_portable,
        })
    }
}

impl Setup {
    /// llc's target and flags.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Whether a program that was made for the other can be compiled for this one.
    pub(crate) fn accepts_programs_of(&self, other: &Self) -> bool {
        let key = |setup: &Self| {
            (
                setup.subtarget.cpu(),
                setup.subtarget.os(),
                setup.subtarget.wave_size(),
            )
        };
        key(self) == key(other)
    }

    pub(super) fn is_graphics(&self) -> bool {
        self.subtarget.os() == Os::Pal
    }

    pub(super) fn is_from(&self, generation: Generation) -> bool {
        self.subtarget.generation() >= generation
    }

    /// Whether the subtarget has the instruction of this name.
    pub(super) fn has(&self, opcode: &str) -> bool {
        Opcode::from_name(opcode).is_some_and(|opcode| opcode.exists_on(&self.subtarget))
    }
}
