//! The places that steps touch.

use super::{Access, Block, Dest, Exit, Label, Lanes, Place, Program, Source, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Touch {
    /// The active lanes, or the scalar, may be read.
    Read,
    /// The active lanes, or the scalar, are overwritten.
    Kill,
    /// Some lanes are overwritten, but not every active one.
    Update,
}

impl Touch {
    fn of_write(lanes: Lanes) -> Self {
        if lanes == Lanes::Inactive {
            Self::Update
        } else {
            Self::Kill
        }
    }
}

impl Source {
    /// The place whose current contents it reads.
    pub(crate) fn place(self) -> Option<Place> {
        match self {
            Self::Reg(place) | Self::Bit(place) | Self::LaneBit(place) => Some(place),
            _ => None,
        }
    }
}

impl Step {
    /// Visits the places that the step reads, and then those that it writes.
    pub(crate) fn touches(&self, mut visit: impl FnMut(Touch, Place)) {
        let mut read = |source: &Source| {
            source
                .place()
                .into_iter()
                .for_each(|place| visit(Touch::Read, place))
        };
        match self {
            Self::Move { to, from, lanes } => {
                read(from);
                visit(Touch::of_write(*lanes), *to);
            }
            Self::Compute(compute) => {
                compute.args.iter().for_each(read);
                for &(Dest::Reg(to) | Dest::Mask(to)) in &compute.results {
                    visit(Touch::of_write(compute.lanes), to);
                }
            }
            Self::ReadLane { to, from, lane } => {
                lane.iter().chain([from]).for_each(read);
                visit(Touch::Kill, *to);
            }
            Self::WriteLane { to, from, lane } => {
                [from, lane].into_iter().for_each(read);
                visit(Touch::Update, *to);
            }
            Self::Load {
                to, lanes, args, ..
            } => {
                args.iter().for_each(read);
                visit(Touch::of_write(*lanes), *to);
            }
            Self::Permute(permute) => {
                read(&permute.from);
                visit(Touch::of_write(permute.lanes), permute.to);
            }
            Self::Transfer(transfer) => {
                let operands = transfer.resource.iter().chain(&transfer.base);
                operands.chain([&transfer.address]).for_each(&mut read);
                match transfer.access {
                    Access::Store(data) => read(&data),
                    Access::Load { to, .. } => visit(Touch::of_write(transfer.lanes), to),
                }
            }
            Self::Uniform(place) => visit(Touch::Read, *place),
            Self::Scratch(scratch) => {
                let descriptor = scratch.descriptor.map(Source::Reg);
                scratch
                    .lane_offsets
                    .iter()
                    .chain(&scratch.wave_offset)
                    .chain(&descriptor)
                    .for_each(&mut read);
                match scratch.access {
                    Access::Store(data) => read(&data),
                    Access::Load { to, .. } => visit(Touch::Kill, to),
                }
            }
            Self::Event(event) => {
                event
                    .reads
                    .iter()
                    .filter(|seen| seen.lanes != Lanes::Inactive)
                    .for_each(|seen| read(&seen.source));
                event
                    .results
                    .iter()
                    .for_each(|&(to, lanes)| visit(Touch::of_write(lanes), to));
            }
            Self::Forget(locs, lanes) => locs
                .iter()
                .for_each(|&loc| visit(Touch::of_write(*lanes), loc.into())),
            Self::Deny(place) => visit(Touch::Kill, *place),
            Self::Assume(a, b) => [a, b].into_iter().for_each(read),
        }
    }

    pub(crate) fn writes(&self, place: Place) -> bool {
        let mut writes = false;
        self.touches(|touch, touched| writes |= touch != Touch::Read && touched.overlaps(place));
        writes
    }
}

impl Exit {
    pub(crate) fn condition(&self) -> Option<Place> {
        match self {
            Self::Branch { condition, .. } => condition.place(),
            Self::Jump(_) | Self::End => None,
        }
    }

    pub(crate) fn retarget(&mut self, mut target: impl FnMut(Label) -> Label) {
        match self {
            Self::Jump(to) => *to = target(*to),
            Self::Branch { nonzero, zero, .. } => {
                (*nonzero, *zero) = (target(*nonzero), target(*zero))
            }
            Self::End => {}
        }
    }
}

impl Block {
    /// Visits what the steps and the exit touch, in order.
    pub(crate) fn touches(&self, mut visit: impl FnMut(Touch, Place)) {
        self.steps
            .iter()
            .for_each(|(_, step)| step.touches(&mut visit));
        self.exit
            .condition()
            .into_iter()
            .for_each(|place| visit(Touch::Read, place));
    }
}

impl Program {
    pub(crate) fn labels(&self) -> impl DoubleEndedIterator<Item = Label> + use<> {
        (0..self.blocks.len() as u32).map(Label)
    }
}
