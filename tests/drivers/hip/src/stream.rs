//! Streams and events.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use hip_sys::*;
use parking_lot::Mutex;
use ur_simulator::{Handles, Task, require};

use crate::{Outcome, device};

pub struct Stream {
    pub device: usize,
    kind: Kind,
    last: Mutex<Option<Task>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Default,
    /// Ordered with the default stream.
    Blocking,
    NonBlocking,
}

pub struct Event {
    device: usize,
    timed: bool,
    recorded: Mutex<Option<Task>>,
    /// Since it was recorded.
    queries: AtomicUsize,
}

static STREAMS: Handles<Stream> = Handles::new("stream");
pub static EVENTS: Handles<Event> = Handles::new("event");
static ALL_STREAMS: Mutex<Vec<Weak<Stream>>> = Mutex::new(Vec::new());
static DEFAULT_STREAMS: LazyLock<Vec<Arc<Stream>>> = LazyLock::new(|| {
    let new = |device| listed(Arc::new(Stream { device, kind: Kind::Default, last: None.into() }));
    (0..device::ARCHITECTURES.len()).map(new).collect()
});

fn listed(stream: Arc<Stream>) -> Arc<Stream> {
    let mut all = ALL_STREAMS.lock();
    all.retain(|stream| stream.strong_count() > 0);
    all.push(Arc::downgrade(&stream));
    stream
}

/// The last command of each of the current device's streams whose kind is wanted.
fn ends(wanted: impl Fn(Kind) -> bool) -> Vec<Task> {
    let all: Vec<_> = ALL_STREAMS.lock().iter().filter_map(Weak::upgrade).collect();
    let chosen =
        all.iter().filter(|stream| stream.device == device::current() && wanted(stream.kind));
    chosen.filter_map(|stream| stream.last.lock().clone()).collect()
}

impl Stream {
    /// Finds a stream, which must be the current device's, as `ur-stream` promises.
    pub fn get(handle: hipStream_t) -> Arc<Self> {
        if handle.is_null() {
            return Arc::clone(&DEFAULT_STREAMS[device::current()]);
        }
        let stream = STREAMS.get(handle);
        require!(stream.device == device::current(), "a stream's device is not current");
        stream
    }

    /// The work of other streams that this one is ordered behind without being told.
    fn implied(&self) -> Vec<Task> {
        match self.kind {
            Kind::Default => ends(|kind| kind == Kind::Blocking),
            Kind::Blocking => ends(|kind| kind == Kind::Default),
            Kind::NonBlocking => Vec::new(),
        }
    }

    pub fn submit(&self, after: Option<Task>, work: impl FnOnce() + Send + 'static) -> Task {
        let mut earlier = self.implied();
        let mut last = self.last.lock();
        earlier.extend(last.take().into_iter().chain(after));
        last.insert(Task::submit(&earlier, work)).clone()
    }

    fn work(&self) -> Vec<Task> {
        let mut work = if self.kind == Kind::Default { self.implied() } else { Vec::new() };
        work.extend(self.last.lock().clone());
        work
    }
}

impl Event {
    pub fn record(&self, stream: &Stream) -> Outcome {
        ensure!(self.device == stream.device, hipErrorInvalidHandle);
        *self.recorded.lock() = Some(stream.submit(None, || ()));
        self.queries.store(0, Relaxed);
        Ok(())
    }

    fn task(&self) -> Option<Task> {
        self.recorded.lock().clone()
    }

    fn time(&self) -> Outcome<i64> {
        let task = self.task().filter(|_| self.timed).ok_or(hipErrorInvalidHandle)?;
        Ok(task.times().ok_or(hipErrorNotReady)?[1] as i64)
    }
}

entry_points! { Runtime:
    fn hipDeviceSynchronize() {
        ends(|_| true).iter().for_each(Task::wait);
    }

    fn hipDeviceGetStreamPriorityRange(least: *mut i32, greatest: *mut i32) {
        (*least, *greatest) = (1, -1);
    }

    fn hipStreamCreateWithPriority(out: *mut hipStream_t, flags: u32, _priority: i32) {
        ensure!(matches!(flags, hipStreamDefault | hipStreamNonBlocking), hipErrorInvalidValue);
        let kind = if flags == hipStreamDefault { Kind::Blocking } else { Kind::NonBlocking };
        *out = STREAMS.add(Stream { device: device::current(), kind, last: None.into() });
        listed(STREAMS.get(*out));
    }

    fn hipStreamDestroy(stream: hipStream_t) {
        ensure!(!stream.is_null(), hipErrorInvalidHandle);
        STREAMS.remove(stream).work().iter().for_each(Task::wait);
    }

    fn hipStreamSynchronize(stream: hipStream_t) {
        Stream::get(stream).work().iter().for_each(Task::wait);
    }

    fn hipStreamQuery(stream: hipStream_t) {
        ensure!(Stream::get(stream).work().iter().all(Task::is_complete), hipErrorNotReady);
    }

    fn hipStreamWaitEvent(stream: hipStream_t, event: hipEvent_t, flags: u32) {
        ensure!(flags == 0, hipErrorInvalidValue);
        Stream::get(stream).submit(EVENTS.get(event).task(), || ());
    }

    fn hipEventCreateWithFlags(out: *mut hipEvent_t, flags: u32) {
        ensure!(matches!(flags, hipEventDefault | hipEventDisableTiming), hipErrorInvalidValue);
        let timed = flags == hipEventDefault;
        *out = EVENTS.add(Event { device: device::current(), timed, recorded: None.into(), queries: 0.into() });
    }

    fn hipEventDestroy(event: hipEvent_t) {
        EVENTS.remove(event);
    }

    fn hipEventRecord(event: hipEvent_t, stream: hipStream_t) {
        EVENTS.get(event).record(&Stream::get(stream))?;
    }

    fn hipEventSynchronize(event: hipEvent_t) {
        EVENTS.get(event).task().iter().for_each(Task::wait);
    }

    fn hipEventQuery(event: hipEvent_t) {
        let event = EVENTS.get(event);
        // A caller that keeps asking is as good as waiting.
        let patience = Duration::from_nanos((event.queries.fetch_add(1, Relaxed) == 3).into());
        ensure!(event.task().iter().all(|task| task.wait_for(patience)), hipErrorNotReady);
    }

    fn hipEventElapsedTime(milliseconds: *mut f32, start: hipEvent_t, end: hipEvent_t) {
        let (start, end) = (EVENTS.get(start), EVENTS.get(end));
        ensure!(start.device == end.device, hipErrorInvalidHandle);
        *milliseconds = (end.time()? - start.time()?) as f32 / 1e6;
    }
}
