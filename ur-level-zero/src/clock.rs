//! The device's clock. Its counter wraps within hours, and an event's copy of it within minutes.

use level_zero_sys::ze_device_properties_t;
use parking_lot::Mutex;
use ur_core::Result;

const NANOSECONDS: u128 = 1_000_000_000;

pub struct Clock {
    /// Ticks a second.
    frequency: u128,
    /// The ticks after which the counter wraps.
    period: i128,
    /// The same for the timestamps in events.
    event_period: i128,
    /// The last reading: the host's time, and ticks.
    last: Mutex<Option<(u64, u64)>>,
}

impl Clock {
    pub fn new(properties: &ze_device_properties_t) -> Self {
        let period = |bits: u32| 1 << if bits == 0 { 64 } else { bits.min(64) };
        let counter: i128 = period(properties.timestampValidBits);
        Self {
            frequency: properties.timerResolution.max(1).into(),
            period: counter,
            event_period: counter.min(period(properties.kernelTimestampValidBits)),
            last: Mutex::new(None),
        }
    }

    pub fn nanoseconds(&self, ticks: u64) -> u64 {
        (u128::from(ticks) * NANOSECONDS / self.frequency) as u64
    }

    /// The host's time and the device's ticks, with the wraps put back that the host's time shows.
    pub fn read(
        &self,
        sample: impl FnOnce(&mut u64, &mut u64) -> Result<()>,
    ) -> Result<(u64, u64)> {
        let mut last = self.last.lock();
        let (mut host, mut counter) = (0, 0);
        sample(&mut host, &mut counter)?;
        let ticks = last.map_or((i128::from(counter) % self.period) as u64, |(then, ticks)| {
            let elapsed = u128::from(host.saturating_sub(then)) * self.frequency / NANOSECONDS;
            let earliest = i128::from(ticks) + elapsed as i128 - self.period / 2;
            first_from(earliest, counter, self.period).max(ticks.into()) as u64
        });
        Ok(*last.insert((host, ticks)))
    }

    /// The ticks at a command's start and end, from the event's copies of them and from readings
    /// before it was submitted and after it was complete.
    pub fn place(&self, [start, end]: [u64; 2], submitted: u64, now: u64) -> [u64; 2] {
        let (submitted, period) = (i128::from(submitted), self.event_period);
        let mut start = first_from(submitted, start, period);
        // A driver may estimate a reading, so that a command seems to start just before it.
        if start > i128::from(now) && start - submitted > period / 2 {
            start -= period;
        }
        [start, first_from(start, end, period)].map(|ticks| ticks.max(submitted) as u64)
    }
}

/// The first moment from `earliest` on at which a counter of that period shows `shown`.
fn first_from(earliest: i128, shown: u64, period: i128) -> i128 {
    earliest + (i128::from(shown) - earliest).rem_euclid(period)
}

#[cfg(test)]
mod tests {
    use level_zero_sys::Structure;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const FREQUENCY: u64 = 19_200_000;

    fn clock() -> Clock {
        Clock::new(&ze_device_properties_t {
            timerResolution: FREQUENCY,
            timestampValidBits: 36,
            kernelTimestampValidBits: 32,
            ..Structure::new()
        })
    }

    #[test]
    fn a_start_just_before_its_submission_is_not_a_wrap_later() {
        assert_eq!(clock().place([995, 1020], 1000, 2000), [1000, 1020]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), ..Default::default() })]

        #[test]
        fn readings_count_every_wrap(
            mut ticks in 0u64..1 << 36,
            steps in prop::collection::vec(0u64..1 << 40, 1..20),
            drift_per_million in 999_800u128..1_000_200,
        ) {
            let clock = clock();
            for step in steps {
                let host = (u128::from(clock.nanoseconds(ticks)) * drift_per_million / 1_000_000) as u64;
                let reading = clock.read(|shown_host, counter| {
                    (*shown_host, *counter) = (host, ticks % (1 << 36));
                    Ok(())
                });
                prop_assert_eq!(reading, Ok((host, ticks)));
                ticks += step;
            }
        }

        #[test]
        fn commands_are_placed_across_wraps(
            submitted in 0u64..1 << 50,
            [wait, run] in [0u64..1 << 32, 0u64..1 << 32],
            later in 0u64..1 << 40,
        ) {
            let truth = [submitted + wait, submitted + wait + run];
            let shown = truth.map(|ticks| ticks % (1 << 32));
            prop_assert_eq!(clock().place(shown, submitted, truth[1] + later), truth);
        }
    }
}
