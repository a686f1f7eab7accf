//! Loads and stores on terms.
//!
//! Memory has no contents here, only a *version* for each space: a variable that the next effect on that space
//! replaces. A load is an unknown function of where it reads and of the version. A store is an event.

use super::execute::{Dwords, Machine};
use super::observe::{Load, Read};
use super::{Term, Terms, Value};
use crate::program::{Access, EventKind, Footprint, Place, Role, Source, Spaces, Transfer};
use crate::semantics::{Domain, Symbol, Width};

/// One version for each of the [`Spaces`].
pub(crate) type Versions = [Term; Spaces::COUNT];

/// The bytes that each lane accesses.
#[derive(Clone, Copy)]
pub(super) struct Range {
    /// A digest of what the address counts from.
    pub(super) origin: Term,
    pub(super) address: Term,
    pub(super) is_undefined: bool,
    pub(super) bytes: u16,
}

#[derive(Clone, Copy)]
pub(super) struct Target {
    pub(super) footprint: Footprint,
    pub(super) range: Option<Range>,
}

impl Target {
    /// Whether the two accesses cannot overlap.
    ///
    /// Where their addresses are far enough apart, that decides for one lane. Different lanes stay apart in their own
    /// scratch memory, at a base that they share, and in ordinary accesses of LLVM IR, where meeting would be a race.
    pub(super) fn is_apart_from(&self, other: &Self, terms: &Terms) -> bool {
        let claims = [self, other].map(|target| target.footprint.claims);
        if [self, other]
            .iter()
            .any(|target| target.range.is_some_and(|range| range.is_undefined))
        {
            return !claims[0].spaces.intersects(claims[1].spaces)
                || claims.iter().any(|claims| claims.is_invariant);
        }
        if let (Some(a), Some(b)) = (self.range, other.range)
            && a.origin == b.origin
            && let Some(distance) = terms.distance(a.address, b.address)
        {
            if *distance.start() < a.bytes.into() && -i128::from(b.bytes) < *distance.end() {
                return distance.start() != distance.end() && claims[0].are_apart(claims[1]);
            }
            let is_shared = [self, other]
                .iter()
                .all(|target| target.footprint.spaces.bits().is_power_of_two())
                && [a.address, b.address, a.origin]
                    .iter()
                    .all(|&term| !terms.is_varying(term));
            if self.footprint.spaces == Spaces::SCRATCH
                || is_shared
                || claims.iter().all(|claims| claims.is_plain)
            {
                return true;
            }
        }
        claims[0].are_apart(claims[1])
    }
}

impl Machine<'_, '_> {
    pub(super) fn transfer(&mut self, transfer: &Transfer) {
        let &Transfer {
            access,
            bytes,
            footprint,
            ..
        } = transfer;
        let is_scalar = matches!(access, Access::Load { to, .. } if !self.is_vector(to.loc()));
        let lanes = if is_scalar {
            Term::TRUE
        } else {
            self.lanes(transfer.lanes)
        };
        if lanes == Term::FALSE {
            return;
        }
        let resource = transfer.resource.iter().chain(&transfer.base);
        let mut operands: Dwords = resource.map(|&part| self.read(part, lanes)).collect();
        let counted_from = operands[..transfer.resource.len()].iter();
        let counted_from: Vec<Term> = counted_from.map(|part| part.bits).collect();
        let mut address = self.read(transfer.address, lanes);
        address.bits = self.terms().as_sum(address.bits);
        let range = Range {
            origin: match transfer.is_virtual {
                true => Term::ZERO,
                false => self.terms().opaque(transfer.mode, &counted_from, 64),
            },
            address: address.bits,
            is_undefined: address.is_undefined(),
            bytes,
        };
        let target = Target {
            footprint,
            range: Some(range),
        };
        let symbol = transfer.mode.with(transfer.policy.0).with(bytes.into());
        operands.push(address);
        match access {
            Access::Store(source) => {
                self.store(EventKind::Store, symbol, target, operands, source, lanes)
            }
            Access::Load { to, signed } => {
                // A flat address may be private, and a buffer descriptor may add the lane's number.
                if !is_scalar && !footprint.spaces.bits().is_power_of_two() {
                    operands.push(Value::defined(Term::LANE));
                }
                let data = self.load(symbol, target, &operands, lanes, bytes.div_ceil(2));
                self.deliver(to, data, bytes, signed, lanes);
            }
        }
    }

    /// `operands` say where it writes.
    pub(super) fn store(
        &mut self,
        kind: EventKind,
        symbol: Symbol,
        target: Target,
        operands: Dwords,
        source: Source,
        lanes: Term,
    ) {
        let bytes = target.range.map_or(0, |range| range.bytes);
        let (data, exec) = (self.stored_data(source, bytes, lanes), self.exec());
        let read = |role, source, lanes, dwords| Read {
            role,
            source,
            lanes,
            is_scalar: false,
            dwords,
        };
        let mut parts = Dwords::new();
        operands
            .iter()
            .for_each(|&operand| parts.extend(self.split(operand)));
        let reads = vec![
            read(Role::Exec, None, Term::TRUE, self.split(exec)),
            read(Role::Address, None, lanes, parts),
            read(Role::Operand(0), Some(source), lanes, data),
        ];
        self.observe(kind, symbol, reads, Some(target));
    }

    /// What a load delivers. `operands` say where it reads.
    pub(super) fn load(
        &mut self,
        symbol: Symbol,
        target: Target,
        operands: &[Value],
        lanes: Term,
        units: u16,
    ) -> Dwords {
        let (mut bits, defined) = self.opaque_arguments(operands);
        if defined == Term::FALSE {
            bits.clear();
        }
        let address = Value {
            bits: self.terms().opaque(symbol, &bits, 64),
            defined,
        };
        let (version, passed) =
            self.order
                .version(&mut self.goals.terms, &self.trace, address.bits, &target);
        self.trace.loads.push(Load {
            before_event: self.trace.events.len(),
            origin: self.origin,
            symbol,
            lanes,
            address,
            target,
            version,
            passed,
        });
        let dword = |offset: u16| {
            let (symbol, width) = (Symbol(offset.into()), 16 * (units - offset).min(2) as Width);
            Value {
                bits: self
                    .goals
                    .terms
                    .opaque(symbol, &[address.bits, version], width),
                defined,
            }
        };
        (0..units).step_by(2).map(dword).collect()
    }

    pub(super) fn stored_data(&mut self, source: Source, bytes: u16, lanes: Term) -> Dwords {
        let mut data = self.read_dwords(source, lanes);
        data.truncate(bytes.div_ceil(4).into());
        if bytes < 4 {
            data[0] = self.terms().slice(data[0], 0, 8 * bytes as Width);
        }
        data
    }

    /// Writes what was loaded. One or two bytes are extended to fill `to`.
    pub(super) fn deliver(
        &mut self,
        to: Place,
        mut data: Dwords,
        bytes: u16,
        signed: bool,
        lanes: Term,
    ) {
        let (terms, width) = (self.terms(), 16 * to.units().min(2) as Width);
        if bytes < 4 && width > 8 * bytes as Width {
            let loaded = terms.slice(data[0], 0, 8 * bytes as Width);
            data[0] = Value {
                bits: match signed {
                    true => terms.sign_extend(loaded.bits, width),
                    false => terms.zero_extend(loaded.bits, width),
                },
                defined: terms.wholly(loaded.defined),
            };
        }
        self.write(to, &data, lanes);
    }
}
