//! Takes a row's samples, and reports their median.

use std::io::Write;
use std::time::Instant;

use anyhow::{Context, Result};

const WARM_UPS: usize = 2;

pub struct Timer<'a> {
    out: &'a mut dyn Write,
    filter: &'a str,
}

impl<'a> Timer<'a> {
    pub fn new(out: &'a mut dyn Write, filter: &'a str) -> Self {
        Self { out, filter }
    }

    pub fn wants(&self, name: &str) -> bool {
        name.contains(self.filter)
    }

    /// For rows that take too long to run unasked.
    pub fn asks_for(&self, family: &str) -> bool {
        self.filter.contains(family)
    }

    pub fn report(&mut self, name: &str, value: f64) -> Result<()> {
        Ok(writeln!(self.out, "{}", serde_json::json!([name, value]))?)
    }

    /// Times `body`, which does that many operations. `untimed` follows each sample.
    pub fn time_and<S>(
        &mut self,
        name: &str,
        (samples, operations): (usize, usize),
        state: &mut S,
        mut body: impl FnMut(&mut S) -> Result<()>,
        mut untimed: impl FnMut(&mut S) -> Result<()>,
    ) -> Result<()> {
        if !self.wants(name) {
            return Ok(());
        }
        let mut sample = |_| {
            let start = Instant::now();
            body(state)?;
            let spent = start.elapsed();
            untimed(state).map(|()| spent)
        };
        let mut times = (0..WARM_UPS + samples)
            .map(&mut sample)
            .collect::<Result<Vec<_>>>()
            .context(name.to_owned())?;
        let (_, median, _) = times[WARM_UPS..].select_nth_unstable(samples / 2);
        self.report(name, median.as_secs_f64() * 1e6 / operations as f64)
    }

    pub fn time(
        &mut self,
        name: &str,
        counts: (usize, usize),
        mut body: impl FnMut() -> Result<()>,
    ) -> Result<()> {
        self.time_and(name, counts, &mut (), |()| body(), |()| Ok(()))
    }
}
