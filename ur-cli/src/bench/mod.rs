//! `ur bench`: times the same work through the Rust API and through any loaders.
//!
//! Each subject runs in a process of its own, and they take turns, so that they share the machine's
//! moods but not a driver's state.

mod launches;
mod loader;
mod memory;
mod rust_api;
mod subject;
mod timer;

use std::env;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;
use subject::Subject;
use timer::Timer;
use ur_runtime::{DeviceType, Feature, Selector};

use crate::{devices, table};

#[derive(clap::Args)]
pub struct Options {
    /// Also time this libur_loader.so.0, of oneAPI 2026.0 or later. May be repeated
    #[arg(short, long = "loader", value_name = "PATH")]
    loaders: Vec<PathBuf>,
    /// The device's label, as `ur devices` prints it [default: the first GPU, or else the first device]
    #[arg(short, long, value_name = "LABEL")]
    device: Option<String>,
    /// Only the rows whose names hold this text. The `endurance` rows run only when named
    #[arg(short, long, value_name = "TEXT", default_value = "")]
    filter: String,
    /// How many turns each subject gets; a row's best counts
    #[arg(short, long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Take one turn in this process, for the loader if there is one, and print a line a row
    #[arg(long, hide = true)]
    turn: bool,
}

/// A row's name, and each subject's best value.
type Row = (String, Vec<Option<f64>>);

fn time_all(subject: &impl Subject, timer: &mut Timer<'_>) -> Result<()> {
    launches::time(subject, timer)?;
    memory::time(subject, timer)
}

pub fn run(out: &mut impl Write, options: &Options) -> Result<bool> {
    if options.turn {
        let timer = &mut Timer::new(out, &options.filter);
        match options.loaders.first() {
            Some(path) => time_all(&loader::Loader::open(path)?, timer)?,
            None => time_all(&rust_api::RustApi::open()?, timer)?,
        }
        return Ok(true);
    }
    let mut devices = devices::visible(|_| true)?;
    devices.retain(|device| match &options.device {
        Some(label) => devices::label(device) == *label,
        None => device.has(Feature::UsmDevice),
    });
    let gpu = devices.iter().find(|device| device.is_of_type(DeviceType::GPU));
    let device =
        gpu.or(devices.first()).context("there is no such device; `ur devices` lists them")?;
    device.require(Feature::UsmDevice)?;

    let subjects: Vec<_> =
        [None].into_iter().chain(options.loaders.iter().map(|path| Some(&**path))).collect();
    let bar = ProgressBar::new(u64::from(options.rounds) * subjects.len() as u64);
    bar.set_style(ProgressStyle::with_template("{bar:30} {pos}/{len} turns  {msg}")?);
    let mut rows: Vec<Row> = Vec::new();
    for (column, loader) in (0..options.rounds).flat_map(|_| subjects.iter().enumerate()) {
        take_turn(&devices::label(device), &options.filter, *loader, |name, value| {
            bar.set_message(name.to_owned());
            let at = rows.iter().position(|row| row.0 == name).unwrap_or_else(|| {
                rows.push((name.into(), vec![None; subjects.len()]));
                rows.len() - 1
            });
            let best = &mut rows[at].1[column];
            *best = Some(best.map_or(value, |best| best.min(value)));
        })?;
        bar.inc(1);
    }
    bar.finish_and_clear();
    ensure!(!rows.is_empty(), "no row's name holds {:?}", options.filter);

    let names: Vec<_> = subjects
        .iter()
        .map(|loader| loader.map_or("rust".into(), |path| path.display().to_string()))
        .collect();
    if options.json {
        let rows: Vec<_> =
            rows.iter().map(|(name, values)| json!({ "name": name, "values": values })).collect();
        writeln!(out, "{:#}", json!({ "device": device.name(), "subjects": names, "rows": rows }))?;
    } else {
        writeln!(
            out,
            "{}: microseconds an operation, and each loader's time over the Rust API's\n",
            device.name()
        )?;
        table::print(
            out,
            [[vec!["Row".into()], names].concat()].into_iter().chain(rows.iter().map(cells)),
        )?;
    }
    Ok(true)
}

fn cells((name, values): &Row) -> Vec<String> {
    let cell = |(column, value): (usize, &Option<f64>)| match (value, values[0]) {
        (Some(value), Some(own)) if column > 0 && own > 0.0 => {
            format!("{value:.3} ({:.2}x)", value / own)
        }
        (Some(value), _) => format!("{value:.3}"),
        (None, _) => "-".into(),
    };
    [name.clone()].into_iter().chain(values.iter().enumerate().map(cell)).collect()
}

fn take_turn(
    label: &str,
    filter: &str,
    loader: Option<&Path>,
    mut row: impl FnMut(&str, f64),
) -> Result<()> {
    let mut command = Command::new(env::current_exe()?);
    command.args(["bench", "--turn", &format!("--filter={filter}")]).env(Selector::VARIABLE, label);
    if let Some(loader) = loader {
        let loader = std::path::absolute(loader)?;
        // A loader's adapters, and the libraries that they need, lie beside it.
        let others = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let others = env::split_paths(&others).filter(|folder| !folder.as_os_str().is_empty());
        let folders = loader.parent().map(PathBuf::from).into_iter().chain(others);
        command.env("LD_LIBRARY_PATH", env::join_paths(folders)?).arg("--loader").arg(loader);
    }
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    for line in BufReader::new(child.stdout.take().context("the turn has no output")?).lines() {
        // Drivers print lines of their own.
        if let Ok((name, value)) = serde_json::from_str::<(String, f64)>(&line?) {
            row(&name, value);
        }
    }
    let status = child.wait()?;
    ensure!(
        status.success(),
        "timing {} ended with {status}",
        loader.unwrap_or("the Rust API".as_ref()).display()
    );
    Ok(())
}
