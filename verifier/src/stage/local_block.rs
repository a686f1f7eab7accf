//! The block in which `localstackalloc` lays the stack objects out, so that one register can be the base of several.
//!
//! That pass is proved for every place of the block, but only for its own layout within it. So the layout must be a
//! possible one, and `prologepilog` must keep it. The passes between them are proved for all layouts.

use laneproof_mir::{FrameIndex, Function, StackObject};

use super::Obstacle;
use super::frame::is_in_memory;
use crate::program::{Anchor, SCRATCH_LIMIT, Source};

pub(super) struct LocalBlock<'a> {
    function: &'a Function,
    start: Anchor,
}

/// Each object of the block, with its offset there.
fn members(function: &Function) -> impl Iterator<Item = (i64, FrameIndex, &StackObject)> {
    let objects = function.frame.objects.range(FrameIndex::Stack(0)..);
    let objects = objects.filter(|(_, object)| is_in_memory(object));
    objects.filter_map(|(&index, object)| Some((object.local_offset?, index, object)))
}

impl<'a> LocalBlock<'a> {
    pub(super) fn new(function: &'a Function) -> Result<Option<Self>, Obstacle> {
        let mut members = Vec::from_iter(members(function));
        members.sort_by_key(|&(offset, ..)| offset);
        let mut free = 0;
        for &(offset, index, object) in &members {
            if offset < free {
                let message = format!(
                    "{index} is at {offset} in the local block, which is taken up to {free}"
                );
                return Err(Obstacle::illegal("objects-overlap", message));
            }
            free = offset.saturating_add_unsigned(object.size);
            if !(offset as u64).is_multiple_of(object.alignment) || free > SCRATCH_LIMIT.into() {
                let message = format!("{index} cannot be at {offset} in the local block");
                return Err(Obstacle::illegal("object-misplaced", message));
            }
        }
        let align = members.iter().map(|(.., object)| object.alignment).max();
        Ok(members
            .first()
            .zip(align)
            .map(|(&(_, index, _), align)| Self {
                function,
                start: Anchor::Object {
                    index,
                    align: 1 << align.min(SCRATCH_LIMIT.into()).ilog2(),
                },
            }))
    }

    pub(super) fn address(&self, index: FrameIndex) -> Option<Source> {
        let object = self
            .function
            .frame
            .object(index)
            .filter(|object| is_in_memory(object))?;
        let offset = object
            .local_offset
            .filter(|_| matches!(index, FrameIndex::Stack(_)))?;
        Some(Source::Frame {
            anchor: self.start,
            offset: offset as i32,
        })
    }
}

/// The frame has the block in one piece, if the code relies on that.
pub(super) fn check_kept(before: &Function, after: &Function) -> Result<(), Obstacle> {
    let members = members(before).filter(|_| before.frame.uses_local_block);
    let mut starts = members
        .filter_map(|(offset, index, _)| Some((after.frame.object(index)?.offset - offset, index)));
    let Some((start, first)) = starts.next() else {
        return Ok(());
    };
    match starts.find(|&(other, _)| other != start) {
        Some((_, index)) => Err(Obstacle::illegal(
            "object-misplaced",
            format!("{index} and {first} are not as far apart as in the local block"),
        )),
        None => Ok(()),
    }
}
