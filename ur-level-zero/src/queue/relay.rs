//! Copies that involve a device which the queue's own cannot reach. They pass through the host.

use ur_core::backend::{Command, Memory, Queue as _};
use ur_core::{Event, QueueFlags, Rect, Result};

use super::{Queue, pieces};

const STAGE_BYTES: usize = 16 << 20;

impl Queue {
    /// Runs a command to completion if it is such a copy, and tells whether it was.
    ///
    /// # Safety
    /// The memory that the command names is valid.
    #[cold]
    pub(super) unsafe fn relay(&self, command: &Command<'_>, after: &[Event]) -> Result<bool> {
        let (to, from, rect) = match *command {
            Command::CopyRect { to, from, rect } => (to, from, rect),
            Command::Copy { to, from, size } => (
                to,
                from,
                Rect { extent: [size, 1, 1], to_pitch: [size; 2], from_pitch: [size; 2] },
            ),
            _ => return Ok(false),
        };
        let stranger = |memory: Memory| -> Result<_> {
            let owner = self.context.locate(memory.raw())?.and_then(|(_, owner)| owner);
            Ok(owner.filter(|owner| self.member().strangers.contains(owner)))
        };
        let owners = [stranger(to)?, stranger(from)?];
        if owners == [None; 2] {
            return Ok(false);
        }
        // SAFETY: a marker names no memory.
        unsafe { self.run(&Command::Marker, after) }?;
        // Declared before the queues, which wait for their work when they are dropped.
        let mut stage = vec![0u8; rect.size().min(STAGE_BYTES)];
        let stage = Memory::Address(stage.as_mut_ptr() as usize);
        let [writer, reader] = owners.map(|owner| {
            Self::new(&self.context, owner.unwrap_or(self.device), QueueFlags::empty())
        });
        let (writer, reader) = (writer?, reader?);
        for (to_offset, from_offset, [width, height, depth]) in pieces::split(rect, STAGE_BYTES) {
            // Only a single row can be wider than the stage.
            for x in (0..width).step_by(STAGE_BYTES) {
                let width = STAGE_BYTES.min(width - x);
                let (extent, tight) = ([width, height, depth], [width, width * height]);
                let (to, from) = (to.offset(to_offset + x), from.offset(from_offset + x));
                let (read, write) = (
                    Rect { extent, to_pitch: tight, ..rect },
                    Rect { extent, from_pitch: tight, ..rect },
                );
                // SAFETY: the piece fits the stage, and the caller vouches for the rest.
                unsafe {
                    reader.run(&Command::CopyRect { to: stage, from, rect: read }, &[])?;
                    writer.run(&Command::CopyRect { to, from: stage, rect: write }, &[])?;
                }
            }
        }
        Ok(true)
    }
}
