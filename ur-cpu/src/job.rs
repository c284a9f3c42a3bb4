//! A command as it waits in a queue, and its execution.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rayon::prelude::*;
use ur_core::backend::{ALIGNMENT, Argument, Command, Launch, downcast, host_memory};
use ur_core::{NdRange, Rect, Result, ensure, error};

use crate::device::{ARGUMENT_BYTES, LOCAL_MEMORY};
use crate::group::{Group, Slot};
use crate::memory::{self, Block};
use crate::module::Function;
use crate::program::{Image, Kernel};

#[derive(Default)]
enum Work {
    #[default]
    Nothing,
    Copy {
        to: usize,
        from: usize,
        size: usize,
    },
    CopyRect {
        to: usize,
        from: usize,
        rect: Rect,
    },
    Fill {
        to: usize,
        size: usize,
    },
    Launch(Grid),
}

struct Grid {
    function: Arc<Function>,
    image: Arc<Image>,
    range: NdRange,
    group: [usize; 3],
    local_bytes: usize,
}

/// Jobs are reused, so their vectors stop allocating.
#[derive(Default)]
pub struct Job {
    work: Work,
    /// The pattern, or the arguments that are values.
    bytes: Vec<u8>,
    slots: Vec<Slot>,
}

impl Job {
    pub fn capture(&mut self, command: &Command<'_>) -> Result<()> {
        self.bytes.clear();
        self.slots.clear();
        self.work = match *command {
            Command::Copy { to, from, size } => Work::Copy { to: to.raw(), from: from.raw(), size },
            Command::CopyRect { to, from, rect } => {
                Work::CopyRect { to: to.raw(), from: from.raw(), rect }
            }
            Command::Fill { to, pattern, size } => {
                self.bytes.extend_from_slice(pattern);
                Work::Fill { to: to.raw(), size }
            }
            Command::Launch(launch) => Work::Launch(self.capture_launch(launch)?),
            _ => Work::Nothing,
        };
        Ok(())
    }

    fn capture_launch(&mut self, launch: &Launch<'_>) -> Result<Grid> {
        let kernel: &Kernel = downcast(launch.kernel)?;
        let mut local_bytes = launch.options.work_group_memory;
        for argument in launch.arguments() {
            self.slots.push(match argument {
                Argument::Value(value) => {
                    let start = self.bytes.len();
                    ensure!(
                        start + value.len() <= ARGUMENT_BYTES,
                        ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
                        "the arguments take more than {ARGUMENT_BYTES} bytes"
                    );
                    self.bytes.extend_from_slice(value);
                    Slot::Value(start..self.bytes.len())
                }
                Argument::Memory(memory) => Slot::Address(memory.raw()),
                Argument::Local(size) => {
                    let offset =
                        local_bytes.checked_next_multiple_of(ALIGNMENT).unwrap_or(usize::MAX);
                    local_bytes = offset.saturating_add(size);
                    Slot::Local(offset)
                }
            });
        }
        ensure!(
            local_bytes <= LOCAL_MEMORY,
            ERROR_OUT_OF_RESOURCES,
            "{local_bytes} bytes of local memory are more than the device's {LOCAL_MEMORY}"
        );
        Ok(Grid {
            function: Arc::clone(&kernel.function),
            image: Arc::clone(&kernel.image),
            range: *launch.range,
            group: launch.range.group_size(&kernel.limits, NdRange::PREFERRED_GROUP)?,
            local_bytes,
        })
    }

    /// # Safety
    /// The memory that the captured command names is valid.
    pub unsafe fn run(&mut self) -> Result<()> {
        let work = std::mem::take(&mut self.work);
        // SAFETY: the caller vouches for the memory.
        let run = || unsafe {
            match work {
                Work::Nothing => {}
                Work::Copy { to, from, size } => memory::copy(to, from, size),
                Work::CopyRect { to, from, rect } => {
                    rect.rows()
                        .for_each(|row| memory::copy(to + row.0, from + row.1, rect.extent[0]));
                }
                Work::Fill { to, size } => memory::fill(to, &self.bytes, size),
                Work::Launch(grid) => return self.run_groups(&grid),
            }
            Ok(())
        };
        catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let cause =
                text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
            Err(error!(ERROR_IN_EVENT_LIST_EXEC_STATUS, "a kernel panicked: {cause}"))
        })
    }

    fn run_groups(&self, grid: &Grid) -> Result<()> {
        let counts: [usize; 3] =
            std::array::from_fn(|axis| grid.range.global[axis] / grid.group[axis]);
        let local_memory = || (grid.local_bytes != 0).then(|| Block::new(grid.local_bytes));
        let run = |local: &mut Option<Option<Block>>, index: usize| {
            ensure!(
                !matches!(local, Some(None)),
                ERROR_OUT_OF_HOST_MEMORY,
                "no room for local memory"
            );
            (grid.function.body)(&Group {
                id: [
                    index % counts[0],
                    index / counts[0] % counts[1],
                    index / counts[0] / counts[1],
                ],
                size: grid.group,
                range: &grid.range,
                slots: &self.slots,
                bytes: &self.bytes,
                local: local.iter().flatten().next().map_or(0, Block::address) as *mut u8,
                image: &grid.image,
            });
            Ok(())
        };
        let groups: usize = counts.iter().product();
        match (groups > 1).then(host_memory::workers).flatten() {
            Some(workers) => {
                workers.install(|| (0..groups).into_par_iter().try_for_each_init(local_memory, run))
            }
            None => {
                let local = &mut local_memory();
                (0..groups).try_for_each(|index| run(local, index))
            }
        }
    }
}
