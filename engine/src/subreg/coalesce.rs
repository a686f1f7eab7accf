//! `register-coalescer`: virtual registers that a copy relates become pieces of one register.
//!
//! Two groups of registers merge unless, in some 16-bit unit that they would share, one is written while the other
//! is live. A copy that the merge turns into a copy of a unit onto itself is no such write. So whatever is live
//! stays in its place until it is read, lane by lane; [`liveness`](super::liveness) accounts for inactive lanes.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem;

use laneproof_mir::{
    Cfg, Function, InstrRef, OpFlags, RegClass, RegFlags, RegOperand, SubReg, VirtReg, op,
};

use super::SubregPath;
use super::classes::{index_in, narrowest};
use super::flags::mark_undefined;
use super::interference::{Life, Write};
use super::liveness::{Access, Liveness};
use super::reaching::{is_plain_copy, rematerialize};
use crate::{Options, Stats};

/// A position in units from a group's origin. A group can grow downward, so it may be negative.
type Offset = i32;

/// Registers that will be pieces of one.
struct Group {
    class: RegClass,
    /// Where the register of that class starts.
    base: Offset,
    members: Vec<VirtReg>,
    /// The start and the size of each piece that must have a name, and the class that it must be in.
    pieces: Vec<(Offset, u32, RegClass)>,
    lives: BTreeMap<Offset, Life>,
}

struct Coalescer<'a> {
    liveness: Liveness<'a>,
    /// For each register, the one under which its group is kept, and where it starts in the group.
    homes: Vec<(VirtReg, Offset)>,
    groups: Vec<Option<Group>>,
    /// Whether two tuples may merge into one that is wider than both, which LLVM allows from release 22.
    widens: bool,
}

fn first_unit(operand: &RegOperand) -> u32 {
    operand.sub.map_or(0, SubReg::offset)
}

/// The result and the source of a copy that merging can erase.
fn copied(function: &Function, at: InstrRef) -> Option<[(VirtReg, u32); 2]> {
    let copy = Some(&function[at]).filter(|copy| is_plain_copy(copy))?;
    let (to, from) = (copy.operands[0].as_reg()?, copy.operands[1].as_reg()?);
    let alike = function.operand_size(to) == function.operand_size(from)
        && function.is_vector(to.reg) == function.is_vector(from.reg)
        && !from.is_undef();
    alike.then_some([
        (to.reg.virt()?, first_unit(to)),
        (from.reg.virt()?, first_unit(from)),
    ])
}

/// The registers that must stay as they are, because more than their operands' places says what they mean.
fn fixed_registers(function: &Function) -> Vec<bool> {
    let special = |class: RegClass| class == RegClass::VREG_1 || !class.is_allocatable();
    let mut fixed: Vec<_> = function
        .vregs
        .iter()
        .map(|info| info.wwm || info.class.is_none_or(special))
        .collect();
    for (_, instr) in function.instrs() {
        let count = |vector| {
            instr
                .defs()
                .filter(|def| def.reg.virt().is_some() && function.is_vector(def.reg) == vector)
                .count()
        };
        let ssa_only = [
            op::PHI,
            op::REG_SEQUENCE,
            op::INSERT_SUBREG,
            op::SUBREG_TO_REG,
            op::INLINEASM,
        ];
        if instr.bundled
            || instr.is(OpFlags::GENERIC)
            || ssa_only.contains(&instr.opcode)
            || count(true) > 1
            || count(false) > 1
        {
            instr
                .regs()
                .filter_map(|operand| operand.reg.virt())
                .for_each(|reg| fixed[reg.index()] = true);
        }
    }
    fixed
}

impl Coalescer<'_> {
    fn lone_group(&self, reg: VirtReg) -> Option<Group> {
        let (liveness, function) = (&self.liveness, self.liveness.function);
        let class = function.class(reg)?;
        let mut lives: Vec<Life> = (0..class.size()).map(|_| Life::default()).collect();
        let units =
            |mask: u64| (0..class.size() as usize).filter(move |unit| mask >> unit & 1 == 1);
        for segment in liveness.segments(reg) {
            units(segment.live.active)
                .for_each(|unit| lives[unit].active.insert(segment.points.clone()));
            units(segment.live.inactive)
                .for_each(|unit| lives[unit].inactive.insert(segment.points.clone()));
        }
        for access in liveness
            .accesses(reg)
            .iter()
            .filter(|access| access.fills != 0)
        {
            let point = liveness.point(access);
            let early = function[access.at].operands[access.operand]
                .as_reg()?
                .is_early_clobber();
            let copy = copied(function, access.at);
            for unit in units(access.units) {
                let source =
                    copy.map(|[(_, to), (source, from)]| (source, from + unit as u32 - to));
                let write = Write {
                    all_lanes: access.all_lanes,
                    source,
                };
                lives[unit]
                    .writes
                    .extend((point - usize::from(early)..=point).map(|point| (point, write)));
            }
        }
        let pieces = vec![(0, class.size(), class)];
        Some(Group {
            class,
            base: 0,
            members: vec![reg],
            pieces,
            lives: (0..).zip(lives).collect(),
        })
    }

    fn place(&self, (reg, unit): (VirtReg, u32)) -> (VirtReg, Offset) {
        let (home, start) = self.homes[reg.index()];
        (home, start + unit as Offset)
    }

    /// The `IMPLICIT_DEF`s at which another member of the group is live in the same units.
    fn harmful_implicit_defs(&self) -> Vec<InstrRef> {
        let mut harmful = Vec::new();
        for group in self
            .groups
            .iter()
            .flatten()
            .filter(|group| group.members.len() > 1)
        {
            for &reg in &group.members {
                let defs = self
                    .liveness
                    .accesses(reg)
                    .iter()
                    .filter(|access| access.writes && access.fills == 0);
                let hides_value = |def: &&Access| {
                    let point = self.liveness.point(def) - 1;
                    let units = (0..u64::BITS).filter(|unit| def.units >> unit & 1 == 1);
                    let mut lives =
                        units.filter_map(|unit| group.lives.get(&self.place((reg, unit)).1));
                    lives.any(|life| life.active.contains(point) || life.inactive.contains(point))
                };
                harmful.extend(defs.filter(hides_value).map(|def| def.at));
            }
        }
        harmful
    }

    /// Merges the groups on the two sides of a copy, and says what came of it.
    fn join(&mut self, sides: [(VirtReg, u32); 2]) -> Option<SubregPath> {
        let mut sides = sides.map(|side| self.place(side));
        for (home, _) in sides {
            if self.groups[home.index()].is_none() {
                self.groups[home.index()] = self.lone_group(home);
            }
        }
        sides.sort_by_key(|(home, _)| {
            self.groups[home.index()]
                .as_ref()
                .map(|group| group.members.len())
        });
        let [(guest, from), (host, to)] = sides;
        let (small, large) = (
            self.groups[guest.index()].as_ref()?,
            self.groups[host.index()].as_ref()?,
        );
        if guest == host {
            return None;
        }
        let shift = to - from;
        let mut pieces = large.pieces.clone();
        pieces.extend(
            small
                .pieces
                .iter()
                .map(|&(start, size, class)| (start + shift, size, class)),
        );
        pieces.sort_unstable();
        pieces.dedup();
        let base = pieces[0].0;
        let wanted: Vec<_> = pieces
            .iter()
            .map(|&(start, size, class)| (SubReg::new((start - base) as u32, size), class))
            .collect();
        let size = wanted.iter().map(|(units, _)| units.units().end).max()?;
        let sizes = [small.class.size(), large.class.size()];
        let Some(class) = narrowest(&wanted, |class| class.size() == size) else {
            return (!sizes.contains(&size)).then_some(SubregPath::CoalesceTooWide);
        };
        let path = match sizes.map(|part| part == size) {
            [true, true] => SubregPath::CoalesceWhole,
            [false, false] if self.widens || sizes.iter().any(|&part| part <= 2) => {
                SubregPath::CoalesceWider
            }
            [false, false] => return Some(SubregPath::CoalesceTooWide),
            _ => SubregPath::CoalescePiece,
        };
        let conflicts = small.lives.iter().any(|(unit, life)| {
            let same = [(guest, *unit), (host, unit + shift)];
            let moves_data = |write: &Write| {
                write
                    .source
                    .is_none_or(|source| !same.contains(&self.place(source)))
            };
            large
                .lives
                .get(&(unit + shift))
                .is_some_and(|other| life.conflicts(other, moves_data))
        });
        if conflicts {
            return Some(SubregPath::CoalesceInterferes);
        }
        let small = self.groups[guest.index()].take()?;
        let large = self.groups[host.index()].as_mut()?;
        (large.class, large.base, large.pieces) = (class, base, pieces);
        for (unit, life) in small.lives {
            large.lives.entry(unit + shift).or_default().absorb(life);
        }
        for member in small.members {
            self.homes[member.index()] = (host, self.homes[member.index()].1 + shift);
            large.members.push(member);
        }
        Some(path)
    }
}

/// Where a merged register goes: units from this one on, in that register, of that class.
type Destination = (u32, VirtReg, RegClass);

pub(crate) fn coalesce(function: &mut Function, options: &Options, stats: &mut Stats) {
    let cfg = Cfg::new(function);
    let (destinations, mut doomed) = plan(function, &cfg, options, stats);
    let merged = rewrite(function, &destinations);
    let is_identity = |&at: &InstrRef| {
        copied(function, at)
            .is_some_and(|[to, from]| to == from && destinations[to.0.index()].is_some())
    };
    doomed.extend(function.instrs().map(|(at, _)| at).filter(is_identity));
    doomed.sort_unstable();
    erase(function, &doomed);
    mark_undefined(function, &cfg, &merged);
    let unread = rematerialize(function, &cfg, stats);
    erase(function, &unread);
}

/// Decides where each register goes, and which `IMPLICIT_DEF`s would then discard a value.
fn plan(
    function: &Function,
    cfg: &Cfg,
    options: &Options,
    stats: &mut Stats,
) -> (Vec<Option<Destination>>, Vec<InstrRef>) {
    let fixed = fixed_registers(function);
    let mut copies: Vec<_> = function
        .instrs()
        .filter_map(|(at, _)| Some((at.block, copied(function, at)?)))
        .collect();
    copies.retain(|(_, sides)| sides.iter().all(|(reg, _)| !fixed[reg.index()]));
    // An early merge can rule out a later one, so the copies in the deepest loops go first.
    copies.sort_by_cached_key(|&(block, _)| Reverse(cfg.loops(block).count()));
    let count = function.vregs.len();
    let mut coalescer = Coalescer {
        liveness: Liveness::new(function, cfg),
        homes: (0..count as u32).map(|reg| (VirtReg(reg), 0)).collect(),
        groups: (0..count).map(|_| None).collect(),
        widens: options.release.major() >= 22,
    };
    for (_, sides) in copies {
        if let Some(path) = coalescer.join(sides) {
            stats.hit(path);
        }
    }
    let destination = |&(home, start): &(VirtReg, Offset)| {
        let group = coalescer.groups[home.index()]
            .as_ref()
            .filter(|group| group.members.len() > 1)?;
        Some(((start - group.base) as u32, home, group.class))
    };
    (
        coalescer.homes.iter().map(destination).collect(),
        coalescer.harmful_implicit_defs(),
    )
}

/// Renames the merged registers, drops the flags that the merge may have made false, and returns the new registers.
fn rewrite(function: &mut Function, destinations: &[Option<Destination>]) -> Vec<VirtReg> {
    let mut blocks = mem::take(&mut function.blocks);
    for operand in blocks
        .iter_mut()
        .flat_map(|block| &mut block.instrs)
        .flat_map(|instr| instr.regs_mut())
    {
        let Some((start, reg, class)) =
            operand.reg.virt().and_then(|reg| destinations[reg.index()])
        else {
            continue;
        };
        let units = SubReg::new(start + first_unit(operand), function.operand_size(operand));
        (operand.reg, operand.sub) = (reg.into(), index_in(class, units));
        operand.flags -= RegFlags::KILL | RegFlags::DEAD;
        if operand.is_def() {
            operand.flags -= RegFlags::UNDEF;
        }
    }
    function.blocks = blocks;
    for (_, receiver) in &mut function.liveins {
        receiver.take_if(|reg| destinations[reg.index()].is_some());
    }
    let mut merged = Vec::new();
    for (reg, destination) in (0..).map(VirtReg).zip(destinations) {
        if let Some((_, _, class)) = destination.filter(|&(_, home, _)| home == reg) {
            (function[reg].class, function[reg].preferred) = (Some(class), None);
            function.declared_ssa = Some(false);
            merged.push(reg);
        }
    }
    merged
}

/// Erases the instructions at these positions, which are in order.
fn erase(function: &mut Function, positions: &[InstrRef]) {
    for group in positions.chunk_by(|a, b| a.block == b.block) {
        let (mut doomed, mut indices) = (group.iter().map(|at| at.index).peekable(), 0..);
        function[group[0].block].instrs.retain(|_| {
            indices
                .next()
                .is_none_or(|index| doomed.next_if_eq(&index).is_none())
        });
    }
}
