//! Memory operands, read from their text when they are asked for.

use crate::Instr;

bitflags::bitflags! {
    /// The words that open a memory operand.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct MemoryFlags: u8 {
        /// `load`
        const LOAD = 1;
        /// `store`
        const STORE = 1 << 1;
        /// `volatile`
        const VOLATILE = 1 << 2;
        /// `non-temporal`
        const NON_TEMPORAL = 1 << 3;
        /// `dereferenceable`: the address can be read wherever the load is put.
        const DEREFERENCEABLE = 1 << 4;
        /// `invariant`: nothing changes the memory.
        const INVARIANT = 1 << 5;
    }
}

/// The ordering of an atomic access.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum AtomicOrdering {
    /// None is written.
    #[default]
    NotAtomic,
    /// `unordered`
    Unordered,
    /// `monotonic`
    Monotonic,
    /// `acquire`
    Acquire,
    /// `release`
    Release,
    /// `acq_rel`
    AcquireRelease,
    /// `seq_cst`
    SequentiallyConsistent,
}

/// One memory operand. What its text leaves out is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryOperand<'a> {
    /// Its flags.
    pub flags: MemoryFlags,
    /// The name in `syncscope(...)`, which is empty for the system scope.
    pub scope: &'a str,
    /// Its ordering.
    pub ordering: AtomicOrdering,
    /// The ordering of a compare-and-swap that fails.
    pub failure_ordering: AtomicOrdering,
    /// The size in bytes.
    pub size: Option<u64>,
    /// `align`
    pub alignment: Option<u64>,
    /// `addrspace`
    pub address_space: Option<u32>,
    /// What follows `from`, `into` or `on`, without an offset: `%ir.p`, `%stack.0`, `@table`. It may be empty.
    pub pointer: &'a str,
    /// The number of the node after `!tbaa`.
    pub tbaa: Option<u32>,
    /// The same for `!alias.scope`.
    pub alias_scope: Option<u32>,
    /// The same for `!noalias`.
    pub noalias: Option<u32>,
}

impl<'a> MemoryOperand<'a> {
    /// Whether such accesses must keep their number and order.
    pub fn is_ordered(&self) -> bool {
        self.flags.contains(MemoryFlags::VOLATILE)
            || !matches!(
                self.ordering,
                AtomicOrdering::NotAtomic | AtomicOrdering::Unordered
            )
    }

    /// Reads the text between the parentheses.
    fn parse(text: &'a str) -> Self {
        let (mut operand, mut fields) = (Self::default(), split(text, ','));
        let mut words = split(fields.next().unwrap_or_default(), ' ');
        while let Some(word) = words.next() {
            let ordering = match word {
                "from" | "into" | "on" => {
                    operand.pointer = words.next().unwrap_or_default();
                    break;
                }
                "unordered" => AtomicOrdering::Unordered,
                "monotonic" => AtomicOrdering::Monotonic,
                "acquire" => AtomicOrdering::Acquire,
                "release" => AtomicOrdering::Release,
                "acq_rel" => AtomicOrdering::AcquireRelease,
                "seq_cst" => AtomicOrdering::SequentiallyConsistent,
                _ => {
                    operand.read_word(word);
                    continue;
                }
            };
            match operand.ordering {
                AtomicOrdering::NotAtomic => operand.ordering = ordering,
                _ => operand.failure_ordering = ordering,
            }
        }
        for (key, value) in fields.filter_map(|field| field.split_once(' ')) {
            let node = || value.trim().strip_prefix('!')?.parse().ok();
            match key {
                "!tbaa" => operand.tbaa = node(),
                "!alias.scope" => operand.alias_scope = node(),
                "!noalias" => operand.noalias = node(),
                "align" => operand.alignment = value.trim().parse().ok(),
                "addrspace" => operand.address_space = value.trim().parse().ok(),
                _ => {}
            }
        }
        operand
    }

    fn read_word(&mut self, word: &'a str) {
        let (head, inside) = word.split_once('(').unwrap_or((word, ""));
        let inside = inside.trim_end_matches(')').trim();
        match head {
            "load" => self.flags |= MemoryFlags::LOAD,
            "store" => self.flags |= MemoryFlags::STORE,
            "volatile" => self.flags |= MemoryFlags::VOLATILE,
            "non-temporal" => self.flags |= MemoryFlags::NON_TEMPORAL,
            "dereferenceable" => self.flags |= MemoryFlags::DEREFERENCEABLE,
            "invariant" => self.flags |= MemoryFlags::INVARIANT,
            _ => self.size = head.parse().ok().or(self.size),
        }
        match inside.strip_prefix('"') {
            Some(scope) => self.scope = scope.trim_end_matches('"'),
            None if inside.is_empty() => {}
            None => self.size = bits(inside).map(|bits| bits.div_ceil(8)),
        }
    }
}

/// The width of a type such as `s32`, `p1` or `<2 x s16>`.
fn bits(ty: &str) -> Option<u64> {
    if let Some((count, element)) = ty.trim_matches(['<', '>']).split_once(" x ") {
        return count.parse::<u64>().ok()?.checked_mul(bits(element)?);
    }
    match ty.split_at_checked(1)? {
        ("p", "0" | "1" | "4") => Some(64),
        ("p", "2" | "3" | "5" | "6") => Some(32),
        ("s", width) => width.parse().ok(),
        _ => None,
    }
}

/// The pieces of `text` between the separators that stand outside parentheses and quotes.
fn split(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let (mut depth, mut quote) = (0, None);
    let pieces = text.split(move |letter| {
        match (quote, letter) {
            (Some(open), _) if open == letter => quote = None,
            (None, '"' | '`') => quote = Some(letter),
            (None, '(') => depth += 1,
            (None, ')') => depth -= 1,
            _ => {}
        }
        letter == separator && depth == 0 && quote.is_none()
    });
    pieces.map(str::trim).filter(|piece| !piece.is_empty())
}

impl Instr {
    /// The memory operands that [`Instr::memory`] spells.
    ///
    /// ```
    /// use laneproof_mir::{AtomicOrdering, Instr, MemoryFlags, op};
    ///
    /// let mut instr = Instr::new(op::GLOBAL_LOAD_DWORDX2, Vec::new());
    /// let text = r#"(volatile load syncscope("agent") acquire (<2 x s32>) from %ir.p, align 4, addrspace 1)"#;
    /// instr.memory = Some(text.into());
    /// let access = instr.memory_operands().next().unwrap();
    /// assert_eq!(access.flags, MemoryFlags::VOLATILE | MemoryFlags::LOAD);
    /// assert_eq!((access.scope, access.ordering), ("agent", AtomicOrdering::Acquire));
    /// assert_eq!((access.size, access.alignment, access.address_space), (Some(8), Some(4), Some(1)));
    /// ```
    pub fn memory_operands(&self) -> impl Iterator<Item = MemoryOperand<'_>> {
        split(self.memory.as_deref().unwrap_or_default(), ',').map(|text| {
            let inside = text.strip_prefix('(').unwrap_or(text);
            MemoryOperand::parse(inside.strip_suffix(')').unwrap_or(inside))
        })
    }
}
