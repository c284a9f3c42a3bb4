//! A queue is a thread that runs jobs in order. A ticket is a job's position.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex, MutexGuard};
use ur_core::backend::{self, Command, Ticket, downcast};
use ur_core::sys::EventStatus;
use ur_core::{Error, Event, QueueFlags, Result, Times, Timestamps, error};

use crate::job::Job;

/// How many finished entries a queue keeps for reuse.
const SPARE_LIMIT: usize = 4096;

pub struct Queue {
    shared: Arc<Shared>,
    profiling: bool,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    has_work: Condvar,
    progressed: Condvar,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Entry>,
    spare: Vec<Entry>,
    submitted: u64,
    started: u64,
    completed: u64,
    /// What is known of each job whose ticket is out.
    records: HashMap<u64, Record>,
    /// The first failure since the last `finish`.
    unreported: Option<Error>,
    closed: bool,
}

#[derive(Default)]
struct Entry {
    job: Job,
    /// Positions in other queues to wait for.
    after: Vec<(Arc<Shared>, u64)>,
    timed: bool,
}

#[derive(Clone, Default)]
struct Record {
    times: Times,
    failure: Option<Error>,
}

impl Shared {
    fn reach(&self, position: u64) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        self.progressed.wait_while(&mut state, |state| state.completed < position);
        state
    }

    fn work(&self) {
        let mut state = self.state.lock();
        loop {
            self.has_work.wait_while(&mut state, |state| state.waiting.is_empty() && !state.closed);
            let Some(mut entry) = state.waiting.pop_front() else { return };
            if !entry.after.is_empty() {
                let wait = |(other, position): (Arc<Self>, _)| drop(other.reach(position));
                MutexGuard::unlocked(&mut state, || entry.after.drain(..).for_each(wait));
            }
            state.started += 1;
            let (start, outcome, end) = MutexGuard::unlocked(&mut state, || {
                let now = || if entry.timed { Timestamps::host_now() } else { 0 };
                // SAFETY: the submitter keeps the job's memory valid until it is complete.
                (now(), unsafe { entry.job.run() }, now())
            });
            state.completed += 1;
            let (position, failure) = (state.completed, outcome.err());
            if let Some(record) = state.records.get_mut(&position) {
                *record = Record {
                    times: Times { start, end, ..record.times },
                    failure: failure.clone(),
                };
            }
            state.unreported = state.unreported.take().or(failure);
            if state.spare.len() < SPARE_LIMIT {
                state.spare.push(entry);
            }
            self.progressed.notify_all();
        }
    }
}

impl Queue {
    pub fn new(flags: QueueFlags) -> Result<Self> {
        let shared = Arc::<Shared>::default();
        let worker = Arc::clone(&shared);
        let thread =
            std::thread::Builder::new().name("ur-cpu queue".into()).spawn(move || worker.work());
        thread.map_err(|error| {
            error!(ERROR_OUT_OF_RESOURCES, "cannot start a queue's thread: {error}")
        })?;
        Ok(Self { shared, profiling: flags.contains(QueueFlags::PROFILING_ENABLE) })
    }

    fn record(&self, ticket: Ticket) -> Record {
        self.shared.state.lock().records.get(&ticket.0).cloned().unwrap_or_default()
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.shared.state.lock().closed = true;
        self.shared.has_work.notify_one();
    }
}

impl backend::Queue for Queue {
    unsafe fn submit(
        &self,
        command: &Command<'_>,
        after: &[Event],
        signal: bool,
    ) -> Result<Ticket> {
        let mut state = self.shared.state.lock();
        let mut entry = state.spare.pop().unwrap_or_default();
        entry.job.capture(command)?;
        for (queue, ticket) in after.iter().map(Event::ticket) {
            let other = &downcast::<Self>(queue)?.shared;
            if !Arc::ptr_eq(other, &self.shared) {
                entry.after.push((Arc::clone(other), ticket.0));
            }
        }
        entry.timed = signal && (self.profiling || matches!(command, Command::Timestamp));
        state.submitted += 1;
        let position = state.submitted;
        if signal {
            let now = if entry.timed { Timestamps::host_now() } else { 0 };
            let times = Times { queued: now, submit: now, ..Times::default() };
            state.records.insert(position, Record { times, failure: None });
        }
        state.waiting.push_back(entry);
        drop(state);
        self.shared.has_work.notify_one();
        Ok(Ticket(position))
    }

    fn finish(&self) -> Result<()> {
        let position = self.shared.state.lock().submitted;
        self.shared.reach(position).unreported.take().map_or(Ok(()), Err)
    }

    fn is_empty(&self) -> Result<bool> {
        let state = self.shared.state.lock();
        Ok(state.completed == state.submitted)
    }

    unsafe fn status(&self, ticket: Ticket) -> Result<EventStatus> {
        let state = self.shared.state.lock();
        Ok(match state.records.get(&ticket.0) {
            Some(Record { failure: Some(_), .. }) => EventStatus::ERROR,
            _ if ticket.0 <= state.completed => EventStatus::COMPLETE,
            _ if ticket.0 <= state.started => EventStatus::RUNNING,
            _ => EventStatus::SUBMITTED,
        })
    }

    unsafe fn wait(&self, ticket: Ticket) -> Result<()> {
        let state = self.shared.reach(ticket.0);
        state.records.get(&ticket.0).and_then(|record| record.failure.clone()).map_or(Ok(()), Err)
    }

    unsafe fn times(&self, ticket: Ticket) -> Result<Times> {
        Ok(self.record(ticket).times)
    }

    unsafe fn submit_time(&self, ticket: Ticket) -> Result<u64> {
        Ok(self.record(ticket).times.submit)
    }

    unsafe fn release(&self, ticket: Ticket) {
        self.shared.state.lock().records.remove(&ticket.0);
    }
}
