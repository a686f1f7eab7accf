//! Typed facts about opcodes that LLVM's tables leave to the name.
//!
//! They are worked out here, once for each opcode. The verifier pins the result in a checked-in table, so a new
//! release of LLVM shows as a diff.

use std::sync::{LazyLock, OnceLock};

use super::{OpFlags, OpName, Opcode, PhysReg, ValueType, op};

/// Words of a name that say how an operation is encoded or allocated, and not what it does.
const FORM_WORDS: &str = "e32 e64 sdwa t16 fake16 gfx9 gfx11 gfx12 gfx1250 opsel pseudo PSEUDO nosdst term mac \
                          vgprcd twoaddr threeaddr ec exact mode soft";

/// The stems that gfx7 added to the encodings that it shares with gfx6.
const FROM_GFX7: &str = "V_CEIL_F64 V_FLOOR_F64 V_TRUNC_F64 V_RNDNE_F64 V_MAD_U64_U32 V_MAD_I64_I32 \
                         V_QSAD_PK_U16_U8 V_MQSAD_U32_U8 V_EXP_LEGACY_F32 V_LOG_LEGACY_F32 DS_READ_B96 DS_READ_B128 \
                         DS_WRITE_B96 DS_WRITE_B128 DS_WRAP_RTN_B32 DS_CONDXCHG32_RTN_B64 DS_GWS_SEMA_RELEASE_ALL \
                         S_DCACHE_INV_VOL BUFFER_WBINVL1_VOL";

/// Which lanes of its vector operands an instruction reads and writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LaneUse {
    /// It runs once for the wave, or is no instruction of the hardware.
    #[default]
    Scalar,
    /// Each active lane uses its own.
    LaneWise,
    /// A lane uses the others of its quad.
    Quad,
    /// A lane uses any other.
    CrossLane,
}

/// How a memory instruction finds its memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Segment {
    /// By a global address.
    Global,
    /// By a flat address, which may be global, LDS or scratch.
    Flat,
    /// By an address in the lane's scratch memory.
    Scratch,
    /// Through a buffer descriptor, which may be that of scratch memory.
    Buffer,
    /// Through an image descriptor.
    Image,
    /// By an address in LDS or GDS.
    Lds,
    /// Through the scalar cache.
    Scalar,
}

/// What an instruction does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryEffect {
    /// It only reads.
    Load,
    /// It only writes.
    Store,
    /// It does both: an atomic operation, a copy to LDS, a cache operation.
    Update,
}

/// The memory access of an opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryAccess {
    /// How it finds its memory.
    pub segment: Segment,
    /// What it does there.
    pub effect: MemoryEffect,
    /// The bytes that each lane moves unconverted, where the name gives them.
    pub bytes: Option<u16>,
    /// Whether a load of less than a dword extends the sign.
    pub is_signed: bool,
    /// The half of its data register that a D16 form moves: 0 or 1.
    pub half: Option<u16>,
}

bitflags::bitflags! {
    /// The wait counters that an instruction raises, as gfx12 divides them.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Counters: u16 {
        /// `loadcnt`, part of `vmcnt` before gfx12.
        const LOAD = 1;
        /// `storecnt`: `vscnt` from gfx10, and part of `vmcnt` before.
        const STORE = 1 << 1;
        /// `samplecnt`, part of `vmcnt` before gfx12.
        const SAMPLE = 1 << 2;
        /// `bvhcnt`, part of `vmcnt` before gfx12.
        const BVH = 1 << 3;
        /// `dscnt`, part of `lgkmcnt` before gfx12.
        const DS = 1 << 4;
        /// `kmcnt`, part of `lgkmcnt` before gfx12.
        const KM = 1 << 5;
        /// `expcnt`
        const EXPORT = 1 << 6;
        /// `asynccnt`
        const ASYNC = 1 << 7;
        /// `tensorcnt`
        const TENSOR = 1 << 8;
    }
}

/// What a spill pseudo moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpillKind {
    /// SGPRs.
    Scalar,
    /// The active lanes of VGPRs or AGPRs.
    Vector,
    /// All lanes of a VGPR or an AGPR.
    WholeWave,
}

/// A pseudo instruction that saves a register in a stack object or restores it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpillPseudo {
    /// Whether it saves.
    pub is_save: bool,
    /// What it moves.
    pub kind: SpillKind,
}

/// How an instruction reaches a register by a number that is known only when it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indexing {
    /// A pseudo that names the tuple and the index.
    ReadPseudo,
    /// A pseudo that names the tuple. Its index is an operand, or else M0.
    WritePseudo,
    /// M0 is added to the source's number.
    Read,
    /// M0 is added to the destination's number.
    Write,
    /// Both numbers are indexed, or the instruction does more than move.
    Other,
}

/// The elements of matrices A and B, as far as they bear on an instruction's latency.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixInput {
    /// Double-precision floats.
    F64,
    /// Single-precision floats.
    F32,
    /// Single-precision floats, of which only the high bits are used.
    Xf32,
    /// Floats of 8, 6 or 4 bits, as `cbsz` and `blgp` say.
    Chosen,
    /// Any other type of at most 16 bits.
    Narrow,
}

/// The product that an MFMA or SMFMAC instruction computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixShape {
    /// M
    pub rows: u8,
    /// K
    pub depth: u8,
    /// What it multiplies.
    pub input: MatrixInput,
}

bitflags::bitflags! {
    /// Single facts about an opcode.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Traits: u16 {
        /// It is expanded into other instructions, and so takes any constant.
        const EXPANDED = 1;
        /// Its type is a signed 64-bit integer, to which a literal is sign-extended.
        const I64 = 1 << 1;
        /// A result or a source holds 64-bit floats.
        const F64 = 1 << 2;
        /// A result or a source holds 8-bit floats.
        const F8 = 1 << 3;
        /// It names 16-bit registers.
        const TRUE16 = 1 << 4;
        /// It exists only for waves of 32 lanes.
        const WAVE32 = 1 << 5;
        /// It exists only for waves of 64 lanes.
        const WAVE64 = 1 << 6;
        /// A scratch or buffer access that only moves data, at the sum of its address operands.
        const BY_OFFSET = 1 << 7;
        /// It moves those of 32 registers that M0 picks.
        const BLOCK = 1 << 8;
        /// A load that also writes a status dword.
        const TFE = 1 << 9;
        /// The lane's number is part of the address.
        const ADDS_LANE = 1 << 10;
        /// It only waits for counters.
        const WAIT = 1 << 11;
        /// A buffer access whose `vaddr` starts with an index.
        const BY_INDEX = 1 << 12;
        /// The two offsets of an LDS access count 64 elements each.
        const STRIDE_64 = 1 << 13;
    }
}

/// What is known of an opcode beyond its flags and operands.
#[derive(Debug, Default)]
pub struct Facts {
    stem: String,
    /// The plain form of the same instruction, which a subtarget must have too.
    pub(super) plain: Option<Opcode>,
    /// Whether gfx6 lacks it, although LLVM has an encoding for it there.
    pub(super) is_from_gfx7: bool,
    /// Which lanes it uses.
    pub lanes: LaneUse,
    /// Its memory access.
    pub access: Option<MemoryAccess>,
    /// The wait counters that it raises.
    pub counters: Counters,
    /// What it spills.
    pub spill: Option<SpillPseudo>,
    /// How it indexes registers.
    pub indexing: Option<Indexing>,
    /// The matrices that it multiplies.
    pub matrix: Option<MatrixShape>,
    /// The rest.
    pub traits: Traits,
}

#[doc(hidden)]
impl Opcode {
    /// The typed facts. An opcode that the table lacks has none.
    pub fn facts(self) -> &'static Facts {
        static UNKNOWN: LazyLock<Facts> = LazyLock::new(Facts::default);
        // A function has few opcodes, and most of a table of all would never be read.
        type Page = [OnceLock<Box<Facts>>; 64];
        static PAGES: [OnceLock<Box<Page>>; 1024] = [const { OnceLock::new() }; 1024];
        if !self.is_known() {
            return &UNKNOWN;
        }
        let page =
            PAGES[self.index() / 64].get_or_init(|| Box::new([const { OnceLock::new() }; 64]));
        page[self.index() % 64].get_or_init(|| Box::new(Name::of(self).facts()))
    }

    /// The name without the words that only tell encodings of one operation apart.
    pub fn stem(self) -> &'static str {
        if self.is_known() {
            &self.facts().stem
        } else {
            self.name()
        }
    }

    /// Whether the opcode has any of these traits.
    pub fn has(self, traits: Traits) -> bool {
        self.facts().traits.intersects(traits)
    }

    /// What a spill pseudo saves or restores. Lane spills and block spills are none.
    pub fn spill(self) -> Option<SpillPseudo> {
        self.is(OpFlags::SPILL).then(|| self.facts().spill)?
    }

    /// Whether it is a VOPD instruction: two VALU operations that issue as one.
    pub fn is_dual_issue(self) -> bool {
        self.name().starts_with("V_DUAL_")
    }

    /// Whether it is a VOPD instruction in gfx1250's long encoding, VOPD3.
    pub fn is_long_dual_issue(self) -> bool {
        self.is_dual_issue() && self.name().contains("_e96_")
    }

    /// The two operations of a VOPD instruction. Those of the long encoding are given as VOP3.
    pub fn dual_operations(self) -> Option<[Self; 2]> {
        let (names, _) = self.name().strip_prefix("V_DUAL_")?.rsplit_once("_gfx")?;
        let (x, y) = names.trim_end_matches("_e96").split_once("_X_")?;
        let [x, y] = [x, y].map(|name| {
            let opcode = Self::from_name(&format!("V_{}", name.replace("BITOP2", "BITOP3")))?;
            match self.is_long_dual_issue() {
                true if opcode.is(OpFlags::VOP3) => Some(opcode),
                true => opcode.e64(),
                false => opcode.is(OpFlags::VOP1 | OpFlags::VOP2).then_some(opcode),
            }
        });
        Some([x?, y?])
    }

    /// Whether it reaches registers through an index, in M0 or in an operand.
    pub fn is_indexed(self) -> bool {
        self.facts().indexing.is_some()
    }

    /// The name of a vector float operation without its types, such as `FMA`, and the type of its result.
    pub fn float_operation(self) -> Option<(&'static str, ValueType)> {
        use ValueType::{Bf16, F16, F32, F64, V2Bf16, V2F16, V2F32};
        let name = self.stem().strip_prefix("V_")?;
        let (name, types) = match name.strip_prefix("PK_") {
            Some(name) => (name, &[V2F16, V2Bf16, V2F32][..]),
            None => (name, &[F16, Bf16, F32, F64][..]),
        };
        let found = (["_F16", "_BF16", "_F32", "_F64"].iter().zip(types))
            .filter_map(|(word, &ty)| Some((name.find(word)?, ty)));
        let (end, ty) = found.min_by_key(|&(end, _)| end)?;
        Some((&name[..end], ty))
    }

    /// The same stack access without the operand that takes a frame index: `vaddr` of MUBUF, or else `saddr`.
    pub fn without_base(self) -> Option<Self> {
        let (name, forms) = (
            self.name(),
            [("_OFFEN", "_OFFSET"), ("_SADDR", "_ST"), ("_SVS", "")],
        );
        let (from, to) = forms.into_iter().find(|(from, _)| name.contains(from))?;
        Self::from_name(&name.replacen(from, to, 1))
    }

    /// The same scratch access with its address in an SGPR instead of a VGPR.
    pub fn with_scalar_base(self) -> Option<Self> {
        Self::from_name(&format!("{self}_SADDR"))
    }
}

/// An opcode's name in words.
struct Name {
    opcode: Opcode,
    words: Vec<&'static str>,
}

impl Name {
    fn of(opcode: Opcode) -> Self {
        let words = opcode.name().split('_').collect();
        Self { opcode, words }
    }

    /// Whether one of these words, given with spaces between, is in the name.
    fn has(&self, any: &str) -> bool {
        any.split(' ').any(|word| self.words.contains(&word))
    }

    fn has_start(&self, start: &str) -> bool {
        self.words.iter().any(|word| word.starts_with(start))
    }

    fn facts(&self) -> Facts {
        // An image opcode is an encoding of one generation, and no other can stand for it.
        let is_form =
            |word| !self.opcode.is(OpFlags::MIMG) && FORM_WORDS.split(' ').any(|form| form == word);
        let stem = self.words.iter().copied().filter(|&word| !is_form(word));
        let (stem, access) = (stem.collect::<Vec<_>>().join("_"), self.access());
        let plain = match self.words.split_last() {
            Some((&"sdwa", rest)) => Opcode::from_name(&(rest.join("_") + "_e32")),
            Some((&"ec", rest)) => Opcode::from_name(&rest.join("_")),
            _ => None,
        };
        Facts {
            plain,
            is_from_gfx7: FROM_GFX7.split(' ').any(|added| added == stem),
            stem,
            lanes: self.lanes(access),
            access,
            counters: self.counters(access),
            spill: self.spill(),
            indexing: self.indexing(),
            matrix: self.matrix(),
            traits: self.traits(),
        }
    }

    fn lanes(&self, access: Option<MemoryAccess>) -> LaneUse {
        let is = |flags| self.opcode.is(flags);
        let is_vector_memory = access.is_some_and(|access| access.segment != Segment::Scalar);
        // LLVM marks neither all permutes, nor the transposing loads, nor the conversions with a shared scale as
        // convergent. It does mark compares.
        let crosses = is(OpFlags::DPP | OpFlags::WMMA | OpFlags::SWMMAC)
            || is(OpFlags::CONVERGENT) && is(OpFlags::MAI | OpFlags::DS) | is_vector_memory
            || self.has("READLANE READFIRSTLANE WRITELANE INACTIVE REDUCE DPP TR TR4 TR6 TR8 TR16")
            || matches!(
                self.opcode,
                op::SI_SPILL_S32_TO_VGPR | op::SI_RESTORE_S32_FROM_VGPR
            )
            || self.has_start("PERMLANE")
            || self.words.starts_with(&["V", "CVT", "SCALE"]);
        if crosses {
            LaneUse::CrossLane
        } else if is(OpFlags::WQM | OpFlags::VINTERP) {
            LaneUse::Quad
        } else if is(OpFlags::VALU | OpFlags::EXP) || is_vector_memory {
            LaneUse::LaneWise
        } else {
            LaneUse::Scalar
        }
    }

    fn access(&self) -> Option<MemoryAccess> {
        let is = |flags| self.opcode.is(flags);
        let segments = [
            (OpFlags::FLAT_GLOBAL, Segment::Global),
            (OpFlags::FLAT_SCRATCH, Segment::Scratch),
            (OpFlags::FLAT, Segment::Flat),
            (OpFlags::MUBUF | OpFlags::MTBUF, Segment::Buffer),
            (OpFlags::MIMG, Segment::Image),
            (OpFlags::DS | OpFlags::LDSDIR, Segment::Lds),
            (OpFlags::SMRD, Segment::Scalar),
        ];
        let (_, segment) = segments.into_iter().find(|&(flags, _)| is(flags))?;
        let effect = match (is(OpFlags::MAY_LOAD), is(OpFlags::MAY_STORE)) {
            (true, false) => MemoryEffect::Load,
            (false, true) => MemoryEffect::Store,
            (true, true) => MemoryEffect::Update,
            (false, false) => return None,
        };
        let size = |word: &str| match word {
            "BYTE" | "UBYTE" | "SBYTE" | "B8" | "U8" | "I8" => Some(1),
            "SHORT" | "USHORT" | "SSHORT" | "B16" | "U16" | "I16" => Some(2),
            "DWORD" => Some(4),
            _ => match word.strip_prefix("DWORDX") {
                Some(dwords) => Some(4 * dwords.parse::<u16>().ok()?),
                None => Some(word.strip_prefix('B')?.parse::<u16>().ok()? / 8),
            },
        };
        let mut pairs = self.words.windows(2);
        let bytes = pairs
            .find(|pair| ["LOAD", "STORE", "READ", "WRITE"].contains(&pair[0]))
            .and_then(|pair| size(pair[1]));
        Some(MemoryAccess {
            segment,
            effect,
            bytes,
            is_signed: bytes.is_some() && self.has("SBYTE SSHORT I8 I16"),
            half: (bytes.is_some() && self.has("D16")).then(|| self.has("HI").into()),
        })
    }

    fn counters(&self, access: Option<MemoryAccess>) -> Counters {
        let (opcode, segment) = (self.opcode, access.map(|access| access.segment));
        let vector = match access.map(|access| access.effect) {
            _ if self.has("SAMPLE MSAA LOD") || self.has_start("GATHER") => Counters::SAMPLE,
            _ if self.has_start("BVH") => Counters::BVH,
            Some(MemoryEffect::Load) => Counters::LOAD,
            _ if opcode.def_count() > 0 || self.has("LOAD INV") => Counters::LOAD,
            _ => Counters::STORE,
        };
        match segment {
            _ if self.has("WAIT") => Counters::empty(),
            _ if opcode.implicit_defs().contains(&PhysReg::ASYNCCNT) => Counters::ASYNC,
            _ if opcode.implicit_defs().contains(&PhysReg::TENSORCNT) => Counters::TENSOR,
            _ if opcode.is(OpFlags::EXP | OpFlags::LDSDIR) => Counters::EXPORT,
            _ if opcode.is(OpFlags::DS) => Counters::DS,
            _ if opcode.is(OpFlags::SMRD) || self.has_start("SENDMSG") => Counters::KM,
            _ if self.has("BARRIER") && self.has("ISFIRST STATE LEAVE") => Counters::KM,
            Some(Segment::Flat) => vector | Counters::DS,
            Some(_) => vector,
            None => Counters::empty(),
        }
    }

    fn spill(&self) -> Option<SpillPseudo> {
        let ["SI", "SPILL", class, .., verb @ ("SAVE" | "RESTORE")] = self.words[..] else {
            return None;
        };
        let kind = match class {
            "WWM" => SpillKind::WholeWave,
            _ if class.starts_with('S') => SpillKind::Scalar,
            _ => SpillKind::Vector,
        };
        let is_save = verb == "SAVE";
        Some(SpillPseudo { is_save, kind })
    }

    fn indexing(&self) -> Option<Indexing> {
        let is_plain = !self.opcode.is(OpFlags::SDWA | OpFlags::DPP);
        Some(match self.words[..] {
            [_, "INDIRECT", "REG", "READ", ..] | ["SI", "INDIRECT", "SRC", ..] => {
                Indexing::ReadPseudo
            }
            [_, "INDIRECT", "REG", "WRITE", ..] | ["SI", "INDIRECT", "DST", ..] => {
                Indexing::WritePseudo
            }
            [_, "MOVRELS", ..] | [.., "indirect", "read"] if is_plain => Indexing::Read,
            [_, "MOVRELD", ..] | [.., "indirect", "write"] if is_plain => Indexing::Write,
            _ if self.has_start("MOVREL") || self.has("SWAPREL") => Indexing::Other,
            _ => return None,
        })
    }

    fn matrix(&self) -> Option<MatrixShape> {
        let words = self.words.iter().filter(|_| self.opcode.is(OpFlags::MAI));
        let (rows, rest) = words.copied().find_map(|word| word.split_once('X'))?;
        let (_, rest) = rest.split_once('X')?;
        let (depth, input) = rest.split_at(rest.find(char::is_alphabetic).unwrap_or(rest.len()));
        Some(MatrixShape {
            rows: rows.parse().ok()?,
            depth: depth.parse().ok()?,
            input: match input {
                "F64" => MatrixInput::F64,
                "F32" => MatrixInput::F32,
                "XF32" => MatrixInput::Xf32,
                _ if self.has("F8F6F4") => MatrixInput::Chosen,
                _ => MatrixInput::Narrow,
            },
        })
    }

    fn traits(&self) -> Traits {
        let by_offset = matches!(
            self.words[..],
            ["SCRATCH" | "BUFFER", "LOAD" | "STORE", _, ref rest @ ..]
                if rest.iter().all(|word| {
                    "D16 HI SADDR ST SVS OFFEN OFFSET t16 exact".split(' ').any(|form| form == *word)
                })
        );
        let waits = matches!(self.words[..], ["S", "WAITCNT", ..])
            || matches!(self.words[..], ["S", "WAIT", counter, ..] if counter.ends_with("CNT"));
        let moves_data = self.opcode.operand_index(OpName::Offset).is_some() && !self.has("LDS");
        let all = [
            (Traits::EXPANDED, self.words.last() == Some(&"PSEUDO")),
            (Traits::I64, self.has("I64")),
            (Traits::F64, self.words.iter().any(|w| w.ends_with("F64"))),
            (Traits::F8, self.has("FP8 BF8")),
            (Traits::TRUE16, self.has("t16")),
            (Traits::WAVE32, self.has("w32 W32")),
            (Traits::WAVE64, self.has("w64 W64")),
            (Traits::BY_OFFSET, by_offset && moves_data),
            (Traits::BLOCK, self.has("BLOCK")),
            (Traits::TFE, self.has("TFE")),
            (Traits::ADDS_LANE, self.has("ADDTID")),
            (Traits::WAIT, waits),
            (Traits::BY_INDEX, self.has("IDXEN BOTHEN")),
            (Traits::STRIDE_64, self.has("READ2ST64 WRITE2ST64")),
        ];
        let held = all.into_iter().filter(|&(_, holds)| holds);
        held.map(|(fact, _)| fact).collect()
    }
}
