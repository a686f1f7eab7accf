//! How many bytes of code an instruction makes.

use crate::{
    Encoding, Features, Generation, Instr, OpFlags, Operand, OperandType, Subtarget, ValueType, op,
};

#[doc(hidden)]
impl Instr {
    /// The size of a scalar instruction of the hardware, or of one that makes no code.
    pub fn exact_size(&self, subtarget: &Subtarget) -> Option<u64> {
        let scalar = OpFlags::SOP1 | OpFlags::SOP2 | OpFlags::SOPC | OpFlags::SOPK | OpFlags::SOPP;
        let is_exact = self.is(scalar | OpFlags::META) && !self.is(OpFlags::BRANCH)
            || self.opcode == op::BUNDLE;
        (is_exact && !self.opcode.has(crate::Traits::EXPANDED)).then(|| self.least_size(subtarget))
    }

    /// A lower bound on the size, which is exact for the hardware's instructions but those on images.
    pub fn least_size(&self, subtarget: &Subtarget) -> u64 {
        let is_gfx12 = subtarget.generation() >= Generation::Gfx12;
        let vector_memory = OpFlags::FLAT | OpFlags::MUBUF | OpFlags::MTBUF;
        match self.opcode {
            op::INLINEASM | op::INLINEASM_BR => match self.operands.first() {
                Some(Operand::Symbol(text)) => least_size_of_assembly(&text.name),
                _ => 0,
            },
            op::SI_RETURN => 4,
            _ if self.is(OpFlags::META | OpFlags::SPILL) => 0,
            _ if self.is(vector_memory) && is_gfx12 => 12,
            _ if self.is(vector_memory | OpFlags::MIMG | OpFlags::EXP) => 8,
            _ if self.is(OpFlags::SMRD) && subtarget.generation() < Generation::Gfx8 => 4,
            _ if self.is(OpFlags::SMRD) => 8,
            opcode if self.is(OpFlags::FIXED_SIZE) => opcode.size().into(),
            opcode => u64::from(opcode.size()) + self.literal_size(subtarget),
        }
    }

    fn literal_size(&self, subtarget: &Subtarget) -> u64 {
        let has_wide = subtarget.has(Features::LITERALS_64_BIT);
        let size = |ty: ValueType, operand: &Operand| match *operand {
            Operand::Reg(_) => 0,
            Operand::Imm(bits) => match ty.encode(bits, subtarget) {
                Some(Encoding::Inline) => 0,
                Some(Encoding::Literal64(_)) => 8,
                _ => 4,
            },
            _ if has_wide && ty.bits() == 64 => 8,
            _ => 4,
        };
        let operands = self.opcode.operands().zip(&self.operands);
        let sizes = operands.filter_map(|(info, operand)| match info.ty {
            OperandType::Source(ty, _) => Some(size(ty, operand)),
            _ => None,
        });
        sizes.max().unwrap_or(0)
    }
}

/// An instruction takes at least four bytes, and a directive that reserves space says how many.
fn least_size_of_assembly(text: &str) -> u64 {
    let text = text.trim_matches('"').replace("\\09", " ");
    let (mut total, mut repeats) = (0u64, vec![1u64]);
    for line in text.split("\\0A") {
        let mut words = (line.split(';').next().unwrap_or_default())
            .split([' ', ','])
            .filter(|word| !word.is_empty() && !word.ends_with(':'));
        let first = words.next().unwrap_or_default();
        let mut number = || match words.next()? {
            hex if hex.starts_with("0x") => u64::from_str_radix(&hex[2..], 16).ok(),
            decimal => decimal.parse().ok(),
        };
        let times = repeats.last().copied().unwrap_or(1);
        let size = match first {
            ".space" | ".skip" | ".zero" => number().unwrap_or(0),
            ".fill" => (number().unwrap_or(0)).saturating_mul(number().unwrap_or(1)),
            ".rept" => {
                repeats.push(times.saturating_mul(number().unwrap_or(0)));
                0
            }
            ".endr" => repeats.pop().map_or(0, |_| 0),
            // What follows a condition, a macro or a change of section may be no code of this function.
            _ if first.starts_with('.') => break,
            _ if first.starts_with(char::is_alphabetic) && !line.contains('=') => 4,
            _ => 0,
        };
        total = total.saturating_add(size.saturating_mul(times));
    }
    total.min(u32::MAX.into())
}
