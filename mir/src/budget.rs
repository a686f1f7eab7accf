//! How many registers a function may use.
//!
//! The waves on one execution unit share its register files. A function's attributes fix the least number of waves
//! that must fit, and that divides the files.

use crate::{Bank, Features, Function, Generation, Os, PhysReg, Subtarget};

/// The number of registers of each bank that a function may use, counted from register 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct RegisterBudget {
    /// SGPRs, not counting VCC and the other named ones.
    pub sgprs: u32,
    /// VGPRs.
    pub vgprs: u32,
    /// AGPRs.
    pub agprs: u32,
}

impl RegisterBudget {
    /// The budget of one bank.
    pub fn of(&self, bank: Bank) -> u32 {
        match bank {
            Bank::Sgpr => self.sgprs,
            Bank::Vgpr => self.vgprs,
            Bank::Agpr => self.agprs,
            Bank::Ttmp | Bank::Special => bank.capacity(),
        }
    }

    /// Whether the whole register is within the budget.
    pub fn allows(&self, reg: PhysReg) -> bool {
        reg.index() + reg.dword_count() <= self.of(reg.bank())
    }
}

fn round_down(value: u32, granule: u32) -> u32 {
    value / granule * granule
}

fn most_waves(subtarget: &Subtarget) -> u32 {
    match subtarget.generation() {
        _ if subtarget.has(Features::GFX90A_INSTS) => 8,
        generation if generation < Generation::Gfx10 => 10,
        _ if subtarget.has(Features::GFX10_3_INSTS) => 16,
        _ => 20,
    }
}

/// The size of the vector file, AGPRs included on gfx90a, the step in which it is handed out, and one wave's limit.
fn vector_file(subtarget: &Subtarget) -> (u32, u32, u32) {
    let scale = 64 / subtarget.wave_size();
    match subtarget.generation() {
        _ if subtarget.has(Features::GFX90A_INSTS) => (512, 8, 512),
        generation if generation < Generation::Gfx10 => (256, 4, 256),
        _ if subtarget.has(Features::VGPRS_1_5X) => (768 * scale, 12 * scale, 256),
        _ if subtarget.has(Features::GFX10_3_INSTS) => {
            (512 * scale, 8 * scale, subtarget.addressable_vgprs())
        }
        _ => (512 * scale, 4 * scale, 256),
    }
}

/// The vector registers that a function must use so that no more than so many waves fit.
fn fewest_vgprs(waves: u32, subtarget: &Subtarget) -> u32 {
    let (file, granule, addressable) = vector_file(subtarget);
    let share = |waves| round_down(file / waves, granule);
    let waves = waves.max(file / addressable.next_multiple_of(granule));
    if share(waves) == share(most_waves(subtarget)) {
        return 0;
    }
    (share(waves + 1).min(share(waves) - granule) + 1).min(addressable)
}

/// The scalar registers, VCC and its kin included, that each of so many waves can have.
fn sgprs_for(waves: u32, subtarget: &Subtarget) -> u32 {
    let (file, granule, most) = match subtarget.generation() {
        Generation::Gfx6 | Generation::Gfx7 => (512, 8, 104),
        Generation::Gfx8 | Generation::Gfx9 => (800, 16, 112),
        _ => return 108,
    };
    let trap_handler = if subtarget.has(Features::TRAP_HANDLER) {
        16
    } else {
        0
    };
    round_down((file / waves).saturating_sub(trap_handler), granule).min(most)
}

impl Function {
    /// An attribute of the form `"N"` or `"N,M"`.
    fn numbers(&self, key: &str) -> Option<(u32, Option<u32>)> {
        let mut numbers = self
            .attribute(key)?
            .split(',')
            .map(|number| number.trim().parse::<u16>().ok().map(u32::from));
        Some((numbers.next()??, numbers.next().flatten()))
    }

    /// The least and the most waves per execution unit.
    fn waves(&self) -> (u32, u32) {
        let (subtarget, convention) = (&self.subtarget, self.calling_conv);
        let is_one_wave = convention.is_entry()
            && !convention.is_kernel()
            && convention != crate::CallingConv::Cs;
        let group = match self.numbers("amdgpu-flat-work-group-size") {
            Some((least @ 1.., Some(most @ ..=1024))) if least <= most => most,
            _ if is_one_wave => subtarget.wave_size(),
            _ => 1024,
        };
        let is_half =
            subtarget.generation() >= Generation::Gfx10 && subtarget.has(Features::CU_MODE);
        let units = if is_half && !subtarget.has(Features::GFX1250_INSTS) {
            2
        } else {
            4
        };
        let (implied, limit) = (
            group.div_ceil(subtarget.wave_size() * units),
            most_waves(subtarget),
        );
        let requested = self
            .numbers("amdgpu-waves-per-eu")
            .map(|(least, most)| (least, most.unwrap_or(limit)));
        requested
            .filter(|&(least, most)| implied <= least && least <= most && most <= limit)
            .unwrap_or((implied, limit))
    }

    /// The SGPRs that VCC, XNACK_MASK and FLAT_SCRATCH take from the file.
    fn named_sgprs(&self) -> u32 {
        let (subtarget, convention) = (&self.subtarget, self.calling_conv);
        let is_compute = convention.is_kernel() && matches!(subtarget.os(), Os::Hsa | Os::Mesa);
        let initializes = subtarget.uses_flat_scratch()
            || (is_compute && self.attribute("amdgpu-no-flat-scratch-init").is_none());
        let has_flat_scratch = subtarget.has(Features::ARCHITECTED_FLAT_SCRATCH)
            || (convention.is_entry()
                && initializes
                && subtarget.has(Features::FLAT_ADDRESS_SPACE));
        match subtarget.generation() {
            Generation::Gfx8 | Generation::Gfx9 if has_flat_scratch => 6,
            Generation::Gfx7 if has_flat_scratch => 4,
            Generation::Gfx8 | Generation::Gfx9
                if subtarget.has(Features::XNACK | Features::XNACK_SUPPORT) =>
            {
                4
            }
            _ => 2,
        }
    }

    /// The registers that the subtarget and the function's attributes leave it, as LLVM 22 counts them.
    #[doc(hidden)]
    pub fn register_budget(&self) -> RegisterBudget {
        let waves = self.waves();
        let (vgprs, agprs) = self.vector_budget(waves);
        RegisterBudget {
            sgprs: self.scalar_budget(waves),
            vgprs,
            agprs,
        }
    }

    fn scalar_budget(&self, (least_waves, most): (u32, u32)) -> u32 {
        let subtarget = &self.subtarget;
        let (named, ceiling) = (self.named_sgprs(), sgprs_for(least_waves, subtarget));
        let least = if subtarget.generation() >= Generation::Gfx10 || most == most_waves(subtarget)
        {
            0
        } else {
            (sgprs_for(most + 1, subtarget) + 1).min(subtarget.addressable_sgprs())
        };
        let requested = self.numbers("amdgpu-num-sgpr").map(|(count, _)| count);
        let total = requested
            .filter(|count| (least.max(named + 1)..=ceiling).contains(count))
            .unwrap_or(ceiling);
        let total = if subtarget.has(Features::SGPR_INIT_BUG) {
            96
        } else {
            total
        };
        total
            .saturating_sub(named)
            .min(subtarget.addressable_sgprs())
    }

    /// The VGPRs and the AGPRs, which from gfx90a share one file.
    fn vector_budget(&self, (least_waves, most): (u32, u32)) -> (u32, u32) {
        let subtarget = &self.subtarget;

        let is_shared = subtarget.has(Features::GFX90A_INSTS);
        let (file, granule, addressable) = vector_file(subtarget);
        let ceiling = round_down(file / least_waves, granule).min(addressable);
        let requested = self
            .numbers("amdgpu-num-vgpr")
            .map(|(count, _)| count << u32::from(is_shared && count != ceiling));
        let total = requested.map_or(ceiling, |count| {
            count.max(fewest_vgprs(most, subtarget)).min(ceiling)
        });
        if !is_shared {
            return (total, if subtarget.has_agprs() { total } else { 0 });
        }
        let (least_agprs, most_agprs) = match self.numbers("amdgpu-agpr-alloc") {
            Some((least, most)) => (least.next_multiple_of(4).min(256), most.unwrap_or(u32::MAX)),
            None => (total / 2, total / 2),
        };
        let vgprs = total.saturating_sub(least_agprs).min(256);
        let agprs = (total - vgprs).min(most_agprs.max(least_agprs)).min(256);
        (vgprs, agprs)
    }
}
