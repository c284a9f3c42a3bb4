//! Which OpenCL commands each of the core's becomes.

use std::ptr::null_mut;

use ur_core::Result;
use ur_core::backend::{Command, Memory, downcast, lazily};
use ur_core::sys::MapFlags;

use super::{Steps, Work};
use crate::driver::{Raw, call, cl, create};
use crate::kernel::Kernel;

fn map_flags(flags: MapFlags) -> cl::cl_map_flags {
    match flags {
        MapFlags::READ => cl::CL_MAP_READ,
        MapFlags::WRITE_INVALIDATE_REGION => cl::CL_MAP_WRITE_INVALIDATE_REGION,
        _ => cl::CL_MAP_READ | cl::CL_MAP_WRITE,
    }
}

impl Steps<'_> {
    /// # Safety
    /// As for [`ur_core::backend::Queue::submit`].
    #[inline]
    pub(super) unsafe fn command(&mut self, command: &Command<'_>) -> Result<()> {
        let on_host = self.queue.host_transfers;
        // SAFETY: the caller vouches for the command.
        unsafe {
            match *command {
                Command::Launch(launch) => {
                    let kernel = downcast::<Kernel>(launch.kernel)?;
                    self.last(|slot| kernel.launch(launch, slot))
                }
                Command::Marker | Command::Prefetch { .. } | Command::Advise { .. } => {
                    self.last(|slot| slot.marker())
                }
                Command::Barrier => self.last(|slot| slot.barrier()),
                Command::Timestamp => self.timestamp(),
                Command::Copy { to, from, size } => self.copy(to, from, size),
                Command::CopyRect {
                    to: to @ Memory::Address(_),
                    from: Memory::Address(from),
                    rect,
                } if on_host => self.last(|slot| Work::CopyRect { from, rect }.enqueue(to, slot)),
                Command::CopyRect { to, from, ref rect } => self.copy_rect(to, from, rect),
                Command::Fill { to, pattern, size } if on_host => {
                    self.last(|slot| Work::Fill { pattern, size }.enqueue(to, slot))
                }
                Command::Fill { to, pattern, size } => self.fill(to, pattern, size),
                Command::Map { from, size, flags, mapped } => self.last(|slot| {
                    let offset = if let Memory::Native { offset, .. } = from { offset } else { 0 };
                    let address = create!(clEnqueueMapBuffer(
                        slot.raw,
                        from.raw() as Raw,
                        cl::CL_FALSE,
                        map_flags(flags),
                        offset,
                        size,
                        slot.count(),
                        slot.list(),
                        slot.event
                    ));
                    address.map(|address| mapped.set(address as usize))
                }),
                Command::Unmap { buffer, mapped } => self.last(|slot| {
                    call!(clEnqueueUnmapMemObject(
                        slot.raw,
                        buffer as Raw,
                        mapped as Raw,
                        slot.count(),
                        slot.list(),
                        slot.event
                    ))
                }),
            }
        }
    }

    /// Only a profiling queue keeps times, and not every driver times its markers.
    fn timestamp(&mut self) -> Result<()> {
        let (queue, word) = (self.queue, [0; 4]);
        // SAFETY: there is no host memory.
        let make = || unsafe {
            queue.context.create_buffer(cl::CL_MEM_READ_WRITE, word.len(), null_mut())
        };
        let to = Memory::Native { buffer: lazily(&queue.scratch, make)?.raw() as usize, offset: 0 };
        // SAFETY: the buffer holds the word, and lives as long as the queue.
        let timed = self.aside(queue.device, |slot| unsafe { slot.fill(to, &word, word.len()) })?;
        self.time_by(timed);
        Ok(())
    }
}
