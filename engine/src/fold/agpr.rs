//! Folds that keep values in AGPRs instead of copying them between the banks.

use laneproof_mir::{
    Bank, Block, BlockId, Features, Instr, InstrRef, OpFlags, Operand, RegClass, RegFlags,
    RegOperand, SubReg, ValueType, VirtReg, op,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::FoldPath;
use super::body::{Attach, Body};
use super::legality::{is_agpr_class, takes_agpr, takes_folds};
use super::trace::{Piece, elements, is_move};

/// The most registers that one load may take along into AGPRs. The limit keeps the pass linear.
const LONGEST_LOAD_CHAIN: usize = 64;

/// The first position at which EXEC is what the block's PHIs are read under, if no PHI has a reader before it.
fn after_phis(block: &Block) -> Option<usize> {
    let phis = block.phis().len();
    let restores = |instr: &Instr| matches!(instr.opcode, op::SI_END_CF | op::SI_ELSE);
    let index = phis
        + usize::from(
            block
                .instrs
                .get(phis)
                .is_some_and(|first| first.opcode == op::SI_END_CF),
        );
    (!block.instrs[index..].iter().any(restores)).then_some(index)
}

impl Body<'_> {
    pub(super) fn uses_agprs(&self) -> bool {
        self.subtarget.has_agprs()
            && self
                .function
                .vregs
                .iter()
                .any(|info| info.class.is_some_and(is_agpr_class))
    }

    /// The AGPR class that is as wide as a vector register outside AGPRs.
    fn agpr_class(&self, reg: VirtReg) -> Option<RegClass> {
        let class = self
            .function
            .class(reg)
            .filter(|&class| class.is_vector() && !is_agpr_class(class))?;
        RegClass::for_bank(Bank::Agpr, class.bits(), &self.subtarget)
    }

    /// The piece of an AGPR that holds what `piece` holds, for a reader at `at`.
    fn agpr_source(&self, piece: Piece, at: InstrRef) -> Option<Piece> {
        let mut sources = [piece]
            .into_iter()
            .chain(self.sources(piece, at, true).pieces);
        sources.rfind(|&source| self.class_of(source).is_some_and(is_agpr_class))
    }

    /// Makes a PHI with an input from an AGPR a PHI of AGPRs, and copies its result back.
    ///
    /// Each other input is copied where the PHI takes it, so the copy has the very lanes that the PHI needs.
    pub(super) fn move_phi_to_agprs(&mut self, at: InstrRef) -> Option<()> {
        let phi = Some(&self.function[at]).filter(|phi| phi.opcode == op::PHI)?;
        let (result, _) = self.whole(phi.operands[0].as_reg()?)?;
        let class = self.agpr_class(result)?;
        let mut inputs = Vec::new();
        for pair in phi.operands[1..].chunks_exact(2) {
            let (read, end) = (*pair[0].as_reg()?, self.end_of(pair[1].as_block()?));
            let source = self
                .piece(&read)
                .and_then(|piece| self.agpr_source(piece, end));
            let fits = |source: &Piece| {
                self.class_of(*source)
                    .is_some_and(|own| own.is_subclass_of(class))
            };
            inputs.push((read, end, source.filter(fits).filter(|_| !read.is_undef())));
        }
        inputs.iter().find_map(|&(_, _, source)| source)?;
        let starts = || self.function.blocks.iter().map(after_phis).collect();
        let index = self.lazy.after_phis.get_or_init(starts)[at.block.index()]?;
        let back = InstrRef { index, ..at };
        let mut new = phi.clone();
        for (operand, (read, end, source)) in new.operands[1..].iter_mut().step_by(2).zip(inputs) {
            *operand = Operand::Reg(match source {
                Some(source) => self.read(source),
                None if read.is_undef() => {
                    RegOperand::new(self.add_vreg(class)).with(RegFlags::UNDEF)
                }
                None => {
                    let input = self.add_vreg(class);
                    let read = self.extend(read.reg.virt()?).with_sub(read.sub);
                    self.insert(end, Attach::ToNext, self.copy(input, read));
                    input.into()
                }
            });
        }
        let merged = self.add_vreg(class);
        new.operands[0] = RegOperand::new(merged).with(RegFlags::DEF).into();
        self.replace(at, new);
        self.insert(back, Attach::ToPrevious, self.copy(result, merged.into()));
        self.hit(FoldPath::AgprPhi);
        Some(())
    }

    /// Builds a tuple in AGPRs if that is where it goes, or where it comes from.
    pub(super) fn change_bank(&mut self, at: InstrRef) -> Option<()> {
        if self.function[at].opcode == op::COPY {
            return self.rebuild_in_agprs(at);
        }
        for index in
            self.function[at].opcode.def_count()..self.function[at].explicit_operands().len()
        {
            self.read_from_agprs(at, index);
        }
        Some(())
    }

    /// Turns a copy of a `REG_SEQUENCE` into AGPRs into a `REG_SEQUENCE` of its own.
    fn rebuild_in_agprs(&mut self, at: InstrRef) -> Option<()> {
        let copy = Some(&self.function[at]).filter(|copy| is_move(copy))?;
        let result = *copy.operands[0].as_reg()?;
        let whole = self.piece(
            copy.operands
                .get(1)?
                .as_reg()
                .filter(|read| !read.is_undef())?,
        )?;
        let sequence = self
            .mover(whole)
            .filter(|mover| mover.opcode == op::REG_SEQUENCE)?;
        let (size, wanted) = (whole.units.size(), whole.units.mask());
        let to_agprs = self.whole(&result).is_some()
            && self.is_agpr(result.reg)
            && !self.is_agpr(whole.reg.into());
        if !to_agprs || self.function.operand_size(&result) != size {
            return None;
        }
        // Each part is an inline constant or a register.
        let mut parts = Vec::new();
        for (input, place) in elements(sequence).filter(|(_, place)| place.mask() & wanted != 0) {
            let shared = place.mask() & wanted;
            let place = SubReg::new(
                shared.trailing_zeros() - whole.units.offset(),
                shared.count_ones(),
            );
            let part = whole.part(place.offset(), place.size())?;
            if place.size() == size || place.size() == 1 || !place.exists() {
                return None;
            }
            let inline = self.bits(part).map(|bits| i64::from(bits as i32));
            match inline
                .filter(|&imm| place.size() == 2 && ValueType::I32.is_inline(imm, &self.subtarget))
            {
                Some(imm) => parts.push((Ok(imm), place)),
                None if input.as_reg()?.is_undef() => {}
                None => {
                    let nearest = || self.sources(part, at, true).pieces.first().copied();
                    let source = self.agpr_source(part, at).or_else(nearest)?;
                    self.class_of(source)?;
                    parts.push((Err(source), place));
                }
            }
        }
        parts.first()?;
        let mut new = Instr::build(op::REG_SEQUENCE, &self.subtarget).def(result);
        let mut written = FxHashMap::default();
        for (part, place) in parts {
            let input = match part {
                Err(source) => self.read(source),
                Ok(imm) => *written.entry(imm).or_insert_with(|| {
                    let reg = self.add_vreg(RegClass::AGPR_32);
                    let write = Instr::build(op::V_ACCVGPR_WRITE_B32_e64, &self.subtarget)
                        .def(reg)
                        .imm(imm);
                    self.insert(at, Attach::ToNext, write.finish());
                    reg.into()
                }),
            };
            new = new.arg(input).arg(place);
        }
        self.replace(at, new.finish());
        self.hit(FoldPath::AgprSequence);
        Some(())
    }

    /// Moves a tuple of AGPR copies into AGPRs, if its only reader, at `index`, takes either bank.
    fn read_from_agprs(&mut self, at: InstrRef, index: usize) -> Option<()> {
        let reader = &self.function[at];
        let (tuple, def) = self.whole(reader.operands[index].as_reg()?)?;
        let sequence =
            Some(&self.function[def]).filter(|sequence| sequence.opcode == op::REG_SEQUENCE)?;
        let class = self.agpr_class(tuple)?;
        let accepted = class.is_subclass_of(reader.opcode.operand(index)?.class(&self.subtarget)?);
        if !accepted || self.reads(tuple) != 1 || !takes_agpr(reader, index) || !takes_folds(reader)
        {
            return None;
        }
        let source = |(input, _): (&Operand, _)| {
            self.agpr_source(
                self.piece(input.as_reg().filter(|read| !read.is_undef())?)?,
                def,
            )
        };
        let sources: Vec<_> = elements(sequence).map(source).collect::<Option<_>>()?;
        let mut new = sequence.clone();
        for (operand, source) in new.operands[1..].iter_mut().step_by(2).zip(sources) {
            *operand = self.read(source).into();
        }
        self.replace(def, new);
        self.function[tuple].class = Some(class);
        self.hit(FoldPath::AgprOperand);
        Some(())
    }

    /// Loads into AGPRs what is only copied to them.
    pub(super) fn load_into_agprs(&mut self) {
        let mut readers = vec![SmallVec::<[InstrRef; 1]>::new(); self.function.vregs.len()];
        let mut loads = Vec::new();
        for (at, instr) in self
            .function
            .instrs()
            .filter(|(_, instr)| !instr.opcode.is_debug())
        {
            for reg in instr.uses().filter_map(|read| read.reg.virt()) {
                readers[reg.index()].push(at);
            }
            if instr.is(OpFlags::MAY_LOAD) && instr.opcode.def_count() == 1 {
                loads.push(at);
            }
        }
        for load in loads {
            if let Some(chain) = self.chain_to_agprs(load, &readers) {
                for (reg, class) in chain {
                    self.function[reg].class = Some(class);
                }
                self.hit(FoldPath::AgprLoad);
            }
        }
    }

    /// The registers between a load and the AGPRs that alone receive its result, each with its new class.
    fn chain_to_agprs(
        &self,
        at: InstrRef,
        readers: &[SmallVec<[InstrRef; 1]>],
    ) -> Option<Vec<(VirtReg, RegClass)>> {
        let load = &self.function[at];
        let (result, _) = self.whole(load.operands.first()?.as_reg()?)?;
        let class = self.agpr_class(result)?;
        let tied = (0..load.operands.len()).any(|index| load.tied_def(index).is_some());
        let accepted = class.is_subclass_of(load.opcode.operand(0)?.class(&self.subtarget)?);
        if !accepted || tied || !takes_agpr(load, 0) || !self.subtarget.has(Features::GFX90A_INSTS)
        {
            return None;
        }
        let (mut chain, mut next) = (vec![(result, class)], 0);
        while let Some(&(reg, _)) = chain.get(next) {
            next += 1;
            let readers = Some(&readers[reg.index()])
                .filter(|all| (1..=LONGEST_LOAD_CHAIN).contains(&all.len()))?;
            for reader in readers.iter().map(|&at| &self.function[at]) {
                let passes_on = matches!(reader.opcode, op::COPY | op::REG_SEQUENCE)
                    && chain.len() <= LONGEST_LOAD_CHAIN;
                let result = reader.operands[0].as_reg().filter(|_| passes_on)?;
                if !self.is_agpr(result.reg)
                    && chain.iter().all(|&(reg, _)| result.reg != reg.into())
                {
                    let (reg, _) = self.whole(result)?;
                    chain.push((reg, self.agpr_class(reg)?));
                }
            }
        }
        Some(chain)
    }

    /// On gfx908, where a copy between AGPRs passes through a VGPR, reads a piece that feeds several PHIs only once.
    pub(super) fn share_phi_inputs(&mut self) {
        if self.subtarget.has(Features::GFX90A_INSTS) {
            return;
        }
        for block in self.function.block_ids() {
            let mut inputs = Vec::new();
            for (index, phi) in self.function[block].phis().iter().enumerate() {
                for operand in (1..phi.operands.len()).step_by(2) {
                    inputs.extend(
                        self.agpr_input(phi, operand)
                            .map(|key| (key, InstrRef { block, index }, operand)),
                    );
                }
            }
            inputs.sort_unstable();
            for group in inputs
                .chunk_by(|a, b| a.0 == b.0)
                .filter(|group| group.len() > 1)
            {
                let (from, reg, sub) = group[0].0;
                let (end, read) = (self.end_of(from), self.extend(reg).with_sub(sub));
                let (vgpr, agpr) = (
                    self.add_vreg(RegClass::VGPR_32),
                    self.add_vreg(RegClass::AGPR_32),
                );
                let fetch = Instr::build(op::V_ACCVGPR_READ_B32_e64, &self.subtarget)
                    .def(vgpr)
                    .arg(read);
                self.insert(end, Attach::ToNext, fetch.finish());
                self.insert(end, Attach::ToNext, self.copy(agpr, vgpr.into()));
                for &(_, phi, operand) in group {
                    self.function[phi].operands[operand] = agpr.into();
                }
                self.hit(FoldPath::SharedPhiInput);
            }
        }
    }

    /// The predecessor, register and index of an input of an AGPR PHI, if it is one dword of an AGPR tuple.
    fn agpr_input(&self, phi: &Instr, index: usize) -> Option<(BlockId, VirtReg, SubReg)> {
        let read = phi.operands[index]
            .as_reg()
            .filter(|read| !read.is_undef() && self.is_agpr(read.reg))?;
        let sub = read.sub.filter(|sub| sub.size() == 2)?;
        self.is_agpr(phi.operands[0].as_reg()?.reg).then_some(())?;
        Some((
            phi.operands.get(index + 1)?.as_block()?,
            read.reg.virt()?,
            sub,
        ))
    }
}
