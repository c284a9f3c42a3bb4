//! `ur caps`.

mod record;
mod subject;
mod workload;

use std::io::{self, Write};
use std::iter::once;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Map, Value, json};
use ur_runtime::Feature;
use ur_runtime::capabilities::{Workload, rules, unknown_name};

use self::subject::Subject;
use crate::table;

#[derive(clap::Args)]
pub struct Options {
    /// Show only these features
    #[arg(short, long, value_name = "NAME", value_delimiter = ',', value_parser = feature)]
    #[arg(conflicts_with = "question")]
    feature: Vec<Feature>,

    /// Show only these backends' devices
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    backend: Vec<String>,

    /// Show only the device with this label (such as cuda:0), or those whose name, vendor or
    /// platform version holds this text
    #[arg(short, long, value_name = "TEXT")]
    device: Vec<String>,

    /// Ask about the devices recorded in these files, or else in the database, not the live ones
    #[arg(long, value_name = "FILE", num_args = 0.., conflicts_with = "record")]
    recorded: Option<Vec<PathBuf>>,

    /// Print JSON
    #[arg(long, conflicts_with = "record")]
    json: bool,

    /// Print the rule that decided a feature, and the facts that it saw
    #[arg(long, value_name = "FEATURE", value_parser = feature, group = "question")]
    why: Option<Feature>,

    /// Print each need of a workload; succeed if some device meets all that are required
    #[arg(long, value_name = "NAME", value_parser = workload::named, group = "question")]
    workload: Option<Workload>,

    /// Write each device's facts to a file in this folder [default: the current one]
    #[arg(long, value_name = "FOLDER", num_args = 0..=1, default_missing_value = ".")]
    #[arg(group = "question")]
    record: Option<PathBuf>,
}

fn feature(name: &str) -> Result<Feature, String> {
    Feature::named(name.trim())
}

pub fn run(out: &mut impl Write, options: &Options) -> Result<bool> {
    let subjects = options.subjects()?;
    if subjects.is_empty() {
        let hint =
            if options.recorded.is_some() { "" } else { "; `ur doctor` says what is missing" };
        writeln!(io::stderr(), "ur: no device matches{hint}")?;
        if options.json {
            writeln!(out, "[]")?;
        }
        return Ok(false);
    }
    if let Some(workload) = &options.workload {
        return workload::report(out, workload, &subjects, options.json);
    }
    let features = match (&options.why, &options.feature[..]) {
        (Some(feature), _) => std::slice::from_ref(feature),
        (None, []) => Feature::ALL,
        (None, chosen) => chosen,
    };
    if let Some(folder) = &options.record {
        for subject in &subjects {
            writeln!(out, "{}", record::write(folder, &subject.recording())?.display())?;
        }
    } else if options.json {
        let devices = subjects.iter().map(|subject| features_json(subject, features));
        writeln!(out, "{:#}", Value::from_iter(devices))?;
    } else if let Some(feature) = options.why {
        let explain = |subject: &Subject| {
            format!("{} {}\n{:#}", subject.label, subject.name(), subject.capabilities.why(feature))
        };
        writeln!(out, "{}", subjects.iter().map(explain).collect::<Vec<_>>().join("\n\n"))?;
    } else {
        let rows = features.iter().map(|&feature| {
            (
                feature.name().to_owned(),
                subjects.iter().map(|one| one.capabilities.has(feature)).collect(),
            )
        });
        print_matrix(out, "Feature", &subjects, rows)?;
    }
    Ok(true)
}

impl Options {
    fn subjects(&self) -> Result<Vec<Subject>> {
        let backends: Vec<_> = self.backend.iter().map(|name| name.trim().to_lowercase()).collect();
        let wanted = |name: &str| backends.is_empty() || backends.iter().any(|one| one == name);
        let mut subjects = match &self.recorded {
            Some(files) => Subject::recorded(files)?,
            None => Subject::live(wanted)?,
        };

        let linked = ur_runtime::adapters().iter().map(|adapter| adapter.name());
        let mut known: Vec<_> = rules::BACKENDS.iter().copied().chain(linked).collect();
        known.extend(subjects.iter().map(Subject::backend));
        if let Some(name) = backends.iter().find(|name| !known.contains(&name.as_str())) {
            anyhow::bail!(unknown_name("backend", name, known));
        }

        subjects.retain(|subject| {
            let is_chosen =
                self.device.is_empty() || self.device.iter().any(|text| subject.matches(text));
            wanted(subject.backend()) && is_chosen
        });
        Ok(subjects)
    }
}

fn features_json(subject: &Subject, features: &[Feature]) -> Value {
    let verdicts = features.iter().map(|&feature| {
        let why = subject.capabilities.why(feature);
        (feature.to_string(), json!({ "supported": why.supported(), "reason": why.reason() }))
    });
    json!({
        "backend": subject.backend(),
        "name": subject.name(),
        "features": Map::from_iter(verdicts),
    })
}

/// Prints the devices, then a row of yes and no for each named thing.
fn print_matrix(
    out: &mut impl Write,
    heading: &str,
    subjects: &[Subject],
    rows: impl Iterator<Item = (String, Vec<bool>)>,
) -> io::Result<()> {
    table::print(out, subjects.iter().map(|one| one.legend()))?;
    writeln!(out)?;
    let header = once(heading.to_owned()).chain(subjects.iter().map(|one| one.label.clone()));
    let rows = rows.map(|(name, verdicts)| {
        let words = verdicts.into_iter().map(|yes| if yes { "yes" } else { "no" }.to_owned());
        once(name).chain(words).collect()
    });
    table::print(out, once(header.collect()).chain(rows))
}
