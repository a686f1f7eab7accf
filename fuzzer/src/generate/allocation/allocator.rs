//! A small register allocator, so that allocations can be damaged with no llc at hand.
//!
//! Each virtual register has one home for its whole life: a physical register, by a linear scan, or else a stack slot.
//! Between two writes of EXEC within a block, it may be held in a temporary register instead. That is a reload and a
//! spill if its home is a slot, and a split if not. A value goes back home under the EXEC that it left under, so the
//! inactive lanes stay at home all along.

use std::ops::RangeInclusive;

use laneproof_mir::{
    Bank, FrameIndex, Function, Instr, ObjectKind, OpFlags, Opcode, PhysReg, RegFlags, RegOperand,
    StackId, StackObject, UnitSet, VirtReg, op,
};

use super::super::dice::Dice;
use super::super::frame::SP;
use super::super::repair::repair;

/// No generated instruction names more virtual registers than this, and none of them has more dwords.
const TEMPORARIES: u32 = 4;
const WIDEST: u32 = 4;

/// Above the registers that generated functions name themselves.
const FIRST_TEMPORARY: u32 = 8;
const FIRST_HOME: u32 = 36;

#[derive(Clone, Copy)]
enum Home {
    Register(PhysReg),
    Slot(FrameIndex),
}

/// A virtual register that is away from its home.
#[derive(Clone, Copy)]
struct Held {
    reg: VirtReg,
    temporary: PhysReg,
    is_written: bool,
}

struct Allocator<'a> {
    dice: Dice<'a>,
    input: &'a Function,
    /// For each virtual register, the positions in layout order between which it may be live.
    intervals: Vec<RangeInclusive<usize>>,
    homes: Vec<Option<Home>>,
    /// The oldest first.
    held: Vec<Held>,
    /// The current block's instructions so far.
    code: Vec<Instr>,
    position: usize,
}

/// A generated allocator's input with physical registers, chosen as the bytes say. It ignores the function's limits.
pub fn allocate(input: &Function, bytes: &[u8]) -> Function {
    let mut output = input.clone();
    let mut allocator = Allocator {
        dice: Dice::new(bytes),
        input,
        intervals: intervals(input),
        homes: vec![None; input.vregs.len()],
        held: Vec::new(),
        code: Vec::new(),
        position: 0,
    };
    allocator.choose_homes(&mut output);
    for block in &mut output.blocks {
        for instr in std::mem::take(&mut block.instrs) {
            allocator.rewrite(instr);
            allocator.position += 1;
        }
        allocator.send_all_home();
        block.instrs = std::mem::take(&mut allocator.code);
    }
    output.vregs.clear();
    repair(&mut output, &UnitSet::new());
    output
}

fn virtual_registers(instr: &Instr) -> impl Iterator<Item = VirtReg> {
    instr.regs().filter_map(|operand| operand.reg.virt())
}

/// From first mention to last, and over each loop that it enters or leaves. One that lies within a loop is written
/// anew in each iteration.
fn intervals(function: &Function) -> Vec<RangeInclusive<usize>> {
    let mut bounds = vec![(usize::MAX, 0); function.vregs.len()];
    let (mut starts, mut loops) = (Vec::new(), Vec::new());
    let mut position = 0;
    for block in &function.blocks {
        starts.push(position);
        for instr in &block.instrs {
            for reg in virtual_registers(instr) {
                bounds[reg.index()] = (bounds[reg.index()].0.min(position), position);
            }
            position += 1;
        }
        let headers = block
            .successors
            .iter()
            .filter_map(|next| starts.get(next.index()));
        loops.extend(headers.map(|&start| (start, position)));
    }
    // Inner loops end first.
    for (start, end) in loops {
        for (first, last) in &mut bounds {
            if (start..end).contains(first) != (start..end).contains(last) {
                (*first, *last) = ((*first).min(start), (*last).max(end));
            }
        }
    }
    bounds
        .into_iter()
        .map(|(first, last)| first..=last)
        .collect()
}

impl Allocator<'_> {
    fn shape(&self, reg: VirtReg) -> (Bank, u32) {
        let class = self.input.class(reg);
        let mut banks = [Bank::Vgpr, Bank::Agpr].into_iter();
        let bank = banks.find(|&bank| class.is_some_and(|class| class.has_bank(bank)));
        (
            bank.unwrap_or(Bank::Sgpr),
            self.input.reg_size(reg.into()) / 2,
        )
    }

    fn choose_homes(&mut self, output: &mut Function) {
        let instrs = self.input.instrs().enumerate();
        let calls: Vec<usize> = instrs
            .filter(|(_, (_, instr))| instr.is(OpFlags::CALL))
            .map(|(position, _)| position)
            .collect();
        let room = self.dice.pick(&[8, 4, 12, 24]);
        let mut taken: Vec<(Home, RangeInclusive<usize>)> = Vec::new();
        for (index, interval) in self.intervals.iter().enumerate() {
            let (bank, dwords) = self.shape(VirtReg(index as u32));
            let live = taken.iter().filter(|(_, other)| {
                other.start() <= interval.end() && interval.start() <= other.end()
            });
            let starts =
                (FIRST_HOME..FIRST_HOME + room).step_by(dwords.next_power_of_two() as usize);
            let register = starts
                .map(|start| PhysReg::tuple(bank, start, dwords))
                .find(|&reg| {
                    !live.clone().any(
                        |(home, _)| matches!(home, Home::Register(other) if other.overlaps(reg)),
                    )
                });
            let home = match register.filter(|_| !calls.iter().any(|call| interval.contains(call)))
            {
                Some(reg) => Home::Register(reg),
                None => {
                    let mut slot = StackObject::new(ObjectKind::SpillSlot, (4 * dwords).into(), 4);
                    if bank == Bank::Sgpr {
                        (slot.stack_id, output.info.has_spilled_sgprs) = (StackId::SgprSpill, true);
                    } else {
                        output.info.has_spilled_vgprs = true;
                    }
                    Home::Slot(output.frame.add(slot))
                }
            };
            self.homes[index] = Some(home);
            taken.push((home, interval.clone()));
        }
    }

    /// Moves a value between its home and its temporary register.
    fn transfer(&mut self, Held { reg, temporary, .. }: Held, goes_home: bool) {
        let build = |opcode| Instr::build(opcode, &self.input.subtarget);
        let instr = match self.homes[reg.index()].expect("each register was given a home") {
            Home::Register(home) if goes_home => build(op::COPY).def(home).arg(temporary),
            Home::Register(home) => build(op::COPY).def(temporary).arg(home),
            Home::Slot(slot) => {
                let letter = match temporary.bank() {
                    Bank::Vgpr => 'V',
                    Bank::Agpr => 'A',
                    _ => 'S',
                };
                let verb = if goes_home { "SAVE" } else { "RESTORE" };
                let name = format!("SI_SPILL_{letter}{}_{verb}", temporary.bits());
                let opcode =
                    Opcode::from_name(&name).expect("each bank has spills of up to four dwords");
                let spill = build(opcode).arg(temporary).arg(slot);
                match temporary.is_vector() {
                    true => spill.arg(SP).imm(0),
                    false => spill.implicit(SP),
                }
            }
        };
        self.code.push(instr.finish());
    }

    fn send_home(&mut self, held: Held) {
        // Once it is dead, its home may be another's.
        if held.is_written && self.intervals[held.reg.index()].contains(&self.position) {
            self.transfer(held, true);
        }
    }

    fn send_all_home(&mut self) {
        for held in std::mem::take(&mut self.held) {
            self.send_home(held);
        }
    }

    /// A temporary register for `reg`, if need be from the oldest value that `instr` does not name.
    fn temporary(&mut self, reg: VirtReg, instr: &Instr) -> PhysReg {
        let (bank, dwords) = self.shape(reg);
        let all = (0..TEMPORARIES)
            .map(|index| PhysReg::tuple(bank, FIRST_TEMPORARY + WIDEST * index, dwords));
        let is_free = |reg: &PhysReg| !self.held.iter().any(|held| held.temporary.overlaps(*reg));
        all.into_iter().find(is_free).unwrap_or_else(|| {
            let oldest = self.held.iter().position(|held| {
                held.temporary.bank() == bank
                    && virtual_registers(instr).all(|named| named != held.reg)
            });
            let evicted = self
                .held
                .remove(oldest.expect("there is a temporary for each operand"));
            self.send_home(evicted);
            PhysReg::tuple(bank, evicted.temporary.index(), dwords)
        })
    }

    /// Where `instr` finds `reg`.
    fn place(&mut self, reg: VirtReg, instr: &Instr) -> PhysReg {
        let mut operands = instr.regs().filter(|operand| operand.reg == reg.into());
        let is_written = operands.clone().any(RegOperand::is_def);
        let is_read = operands
            .any(|operand| operand.is_use() || operand.sub.is_some() && !operand.is_undef());
        if let Some(held) = self.held.iter_mut().find(|held| held.reg == reg) {
            held.is_written |= is_written;
            return held.temporary;
        }
        if let Some(Home::Register(home)) = self.homes[reg.index()]
            && !self.dice.chance(15)
        {
            return home;
        }
        let temporary = self.temporary(reg, instr);
        let held = Held {
            reg,
            temporary,
            is_written,
        };
        if is_read {
            self.transfer(held, false);
        }
        self.held.push(held);
        temporary
    }

    fn rewrite(&mut self, mut instr: Instr) {
        let is_exec = |def: &RegOperand| {
            def.reg
                .phys()
                .is_some_and(|reg| reg.overlaps(PhysReg::EXEC))
        };
        if instr.is(OpFlags::CALL | OpFlags::TERMINATOR) || instr.defs().any(is_exec) {
            self.send_all_home();
        }
        let mut regs: Vec<VirtReg> = virtual_registers(&instr).collect();
        regs.sort_unstable();
        regs.dedup();
        let places: Vec<PhysReg> = regs.iter().map(|&reg| self.place(reg, &instr)).collect();
        for (reg, whole) in regs.into_iter().zip(places) {
            let mut is_started = false;
            for operand in instr.regs_mut().filter(|operand| operand.reg == reg.into()) {
                is_started |= operand.is_def() && operand.is_undef();
                let piece = operand.sub.take().and_then(|sub| whole.sub(sub));
                operand.reg = piece.unwrap_or(whole).into();
                operand.flags -= RegFlags::UNDEF;
            }
            // As LLVM's rewriter does, the first def of a piece marks the whole tuple as live.
            let marker = RegOperand::new(whole).with(RegFlags::DEF | RegFlags::IMPLICIT);
            instr.operands.extend(is_started.then(|| marker.into()));
        }
        // A call destroys the temporaries, of which it has only read one.
        if instr.is(OpFlags::CALL) {
            self.held.clear();
        }
        self.code.push(instr);
    }
}
