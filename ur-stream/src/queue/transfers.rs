//! Picks the fastest way for each copy and fill.

use std::ffi::c_void;

use smallvec::SmallVec;
use ur_core::backend::Ticket;
use ur_core::{Result, ensure};

use super::Queue;
use super::submit::Placed;
use crate::device::{Direction, Staging};
use crate::driver::{Call, Location};

/// Up to this size a copy within the device is gathered with the kernels around it.
const LARGEST_GATHERED_COPY: usize = 1 << 20;
/// From this size on the driver, too, makes a pageable upload wait for the stream.
const SMALLEST_WAITING_UPLOAD: usize = 4 << 20;

impl Queue {
    /// # Safety
    /// Both ranges stay valid until the copy completes.
    pub(super) unsafe fn copy(
        &self,
        placed: Placed<'_>,
        to: usize,
        from: usize,
        size: usize,
        blocking: bool,
    ) -> Result<Ticket> {
        let (gpu, driver) = (self.gpu, self.gpu.driver);
        // SAFETY: the device is current.
        let locate =
            || gpu.with(|driver| unsafe { Ok((driver.locate(to)?, driver.locate(from)?)) });
        if let Some(helpers) = gpu.loaded_helpers()
            && size <= LARGEST_GATHERED_COPY
            && !blocking
            && placed.would_gather()
            && locate()? == (Location::Device(gpu.ordinal), Location::Device(gpu.ordinal))
        {
            return placed.launch_helper(&helpers.copy(to, from, size));
        }
        let staged = match (size >= Staging::SMALLEST_COPY).then(locate).transpose()? {
            Some((Location::Device(_), Location::Pageable)) => {
                Some((Direction::ToDevice, (from, to, size)))
            }
            Some((Location::Pageable, Location::Device(_))) => {
                Some((Direction::ToHost, (to, from, size)))
            }
            _ => None,
        };
        // SAFETY: `direct` makes the device current, and the caller vouches for the ranges.
        placed.direct(|stream| unsafe {
            if let Some((direction, ranges)) = staged {
                let may_wait =
                    blocking || direction == Direction::ToHost || size >= SMALLEST_WAITING_UPLOAD;
                // Earlier work may use the host memory, and must not hold the stages up either.
                if may_wait {
                    driver.synchronize_stream(stream)?;
                }
                if (may_wait || driver.query_stream(stream)?)
                    && gpu.staging.copy(gpu, stream, direction, ranges)?
                {
                    return Ok(());
                }
            }
            driver.copy(stream, to, from, size)
        })
    }

    /// # Safety
    /// The range stays valid until the fill completes.
    pub(super) unsafe fn fill(
        &self,
        placed: Placed<'_>,
        to: usize,
        pattern: &[u8],
        size: usize,
    ) -> Result<Ticket> {
        let (gpu, driver) = (self.gpu, self.gpu.driver);
        // A kernel that faults would end the context, where the driver gives an error.
        // SAFETY: the device is current.
        let reachable = match gpu.with(|driver| unsafe { driver.locate(to) })? {
            Location::Pinned | Location::Managed => true,
            Location::Device(ordinal) => ordinal == gpu.ordinal,
            Location::Pageable => false,
        };
        let driver_can = matches!(pattern.len(), 1 | 2 | 4) && to.is_multiple_of(pattern.len());
        if driver_can && (!reachable || gpu.loaded_helpers().is_none()) {
            // SAFETY: `direct` makes the device current, and the caller vouches for the range.
            return placed.direct(|stream| unsafe { driver.set(stream, to, pattern, size) });
        }
        ensure!(
            reachable,
            ERROR_INVALID_MEM_OBJECT,
            "{to:#x} is not memory that the queue's device can fill"
        );
        let helpers = gpu.helpers()?;
        if let Some(call) = helpers.fill(to, pattern, size) {
            return placed.launch_helper(&call);
        }
        // The caller's pattern may be pinned, and then the driver would read it too late.
        let pattern = pattern.to_vec();
        // SAFETY: as above, and a pageable source has been read when the copy returns.
        placed.direct(|stream| unsafe {
            driver.copy(stream, to, pattern.as_ptr() as usize, pattern.len())?;
            if size == pattern.len() {
                return Ok(());
            }
            let call = helpers.repeat(to, pattern.len(), size);
            let arguments: SmallVec<[*const c_void; 4]> =
                call.arguments().map(|bytes| bytes.as_ptr().cast()).collect();
            driver.launch(
                stream,
                &Call {
                    function: call.function.handle,
                    geometry: call.geometry,
                    arguments: &arguments,
                },
            )
        })
    }
}
