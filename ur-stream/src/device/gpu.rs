//! What the process keeps for each device: its context, and objects to reuse.

use std::sync::OnceLock;

use parking_lot::Mutex;
use ur_core::Result;

use super::clock::Clock;
use super::staging::Staging;
use crate::driver::{Attribute, Context, Driver, Event, Stream, StreamKind};
use crate::helpers::Helpers;

const SPARE_STREAMS: usize = 256;
const SPARE_EVENTS: usize = 4096;

pub(crate) struct Gpu {
    pub driver: &'static dyn Driver,
    pub ordinal: usize,
    pub limits: Limits,
    pub clock: Clock,
    pub staging: Staging,
    context: OnceLock<Context>,
    helpers: OnceLock<Helpers>,
    opening: Mutex<()>,
    spare_streams: Mutex<Vec<(StreamKind, Stream)>>,
    /// Those without a time, and those with one.
    spare_events: Mutex<[Vec<Event>; 2]>,
}

/// What launches are checked against.
pub(crate) struct Limits {
    pub warp: usize,
    pub block: [usize; 3],
    pub grid: [usize; 3],
    pub range_side: usize,
    pub shared_memory: usize,
    pub parameter_bytes: usize,
}

/// Puts back the context that the thread had, which belongs to an interop caller or another device.
pub(crate) struct Current(&'static dyn Driver, Option<Context>);

impl Drop for Current {
    #[inline]
    fn drop(&mut self) {
        if let Some(displaced) = self.1 {
            _ = self.0.activate(displaced);
        }
    }
}

impl Gpu {
    pub fn new(driver: &'static dyn Driver, ordinal: usize) -> Result<Self> {
        let number = |attribute| driver.attribute(ordinal, attribute).map(|value| value as usize);
        let sides = |side: fn(usize) -> Attribute| -> Result<_> {
            Ok([number(side(0))?, number(side(1))?, number(side(2))?])
        };
        Ok(Self {
            driver,
            ordinal,
            limits: Limits {
                warp: number(Attribute::WarpSize)?,
                block: sides(Attribute::LargestBlockSide)?,
                grid: sides(Attribute::LargestGridSide)?,
                range_side: driver.largest_range_side(),
                shared_memory: number(Attribute::SharedMemory)?,
                parameter_bytes: number(Attribute::ParameterBytes)?,
            },
            clock: Clock::default(),
            staging: Staging::default(),
            context: OnceLock::new(),
            helpers: OnceLock::new(),
            opening: Mutex::new(()),
            spare_streams: Mutex::default(),
            spare_events: Mutex::default(),
        })
    }

    /// The primary context. It is made on first use, since it takes device memory.
    #[inline]
    pub fn context(&self) -> Result<Context> {
        self.context.get().copied().map_or_else(|| self.open(), Ok)
    }

    #[cold]
    fn open(&self) -> Result<Context> {
        let _opening = self.opening.lock();
        let context =
            self.context.get().copied().map_or_else(|| self.driver.open(self.ordinal), Ok)?;
        Ok(*self.context.get_or_init(|| context))
    }

    /// Makes the device current until the result is dropped.
    #[inline]
    pub fn enter(&self) -> Result<Current> {
        Ok(Current(self.driver, self.driver.activate(self.context()?)?))
    }

    /// Runs `calls` with the device current.
    #[inline]
    pub fn with<T>(&self, calls: impl FnOnce(&'static dyn Driver) -> Result<T>) -> Result<T> {
        let _current = self.enter()?;
        calls(self.driver)
    }

    /// The same for calls that free something, whose failure nobody can act on.
    pub fn clean_up(&self, calls: impl FnOnce(&'static dyn Driver) -> Result<()>) {
        if let Err(error) = self.with(calls) {
            log::debug!("could not free an object of the driver: {error}");
        }
    }

    pub fn helpers(&'static self) -> Result<&'static Helpers> {
        if let Some(helpers) = self.helpers.get() {
            return Ok(helpers);
        }
        let loaded = Helpers::load(self)?;
        Ok(self.helpers.get_or_init(|| loaded))
    }

    #[inline]
    pub fn loaded_helpers(&self) -> Option<&Helpers> {
        self.helpers.get()
    }

    pub fn take_stream(&self, kind: StreamKind) -> Result<Stream> {
        let mut spares = self.spare_streams.lock();
        if let Some(position) = spares.iter().rposition(|spare| spare.0 == kind) {
            return Ok(spares.remove(position).1);
        }
        drop(spares);
        // SAFETY: the device is current.
        self.with(|driver| unsafe { driver.create_stream(kind) })
    }

    /// Takes an idle stream back. With no `kind` it is not reused.
    pub fn return_stream(&self, stream: Stream, kind: Option<StreamKind>) {
        let mut spares = self.spare_streams.lock();
        match kind.filter(|_| spares.len() < SPARE_STREAMS) {
            Some(kind) => spares.push((kind, stream)),
            // SAFETY: the stream's last owner gave it up.
            None => self.clean_up(|driver| unsafe { driver.destroy_stream(stream) }),
        }
    }

    pub fn take_event(&self, timed: bool) -> Result<Event> {
        let spare = self.spare_events.lock()[usize::from(timed)].pop();
        // SAFETY: the device is current.
        spare.map_or_else(|| self.with(|driver| unsafe { driver.create_event(timed) }), Ok)
    }

    pub fn return_events(&self, timed: bool, events: impl IntoIterator<Item = Event>) {
        let spares = &mut self.spare_events.lock()[usize::from(timed)];
        spares.extend(events);
        for event in spares.drain(spares.len().min(SPARE_EVENTS)..) {
            // SAFETY: the event's last owner gave it up.
            self.clean_up(|driver| unsafe { driver.destroy_event(event) });
        }
    }
}
