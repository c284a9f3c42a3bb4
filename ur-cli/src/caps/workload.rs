//! `ur caps --workload`.

use std::io::Write;

use anyhow::Result;
use serde_json::{Map, Value, json};
use ur_runtime::capabilities::{Need, Workload, unknown_name};

use super::print_matrix;
use super::subject::Subject;

pub fn named(name: &str) -> Result<Workload, String> {
    let all = Workload::all();
    let found = all.iter().find(|workload| workload.name == name).cloned();
    found.ok_or_else(|| unknown_name("workload", name, all.iter().map(|one| one.name.as_str())))
}

/// One need held against one device.
struct Outcome<'a> {
    need: &'a Need,
    required: bool,
    unmet_because: Option<String>,
}

/// Answers whether some device meets every required need.
pub fn report(
    out: &mut impl Write,
    workload: &Workload,
    subjects: &[Subject],
    json: bool,
) -> Result<bool> {
    let devices: Vec<_> = subjects.iter().map(|subject| outcomes(workload, subject)).collect();
    if json {
        let devices = subjects.iter().zip(&devices).map(|(one, outcomes)| to_json(one, outcomes));
        writeln!(out, "{:#}", Value::from_iter(devices))?;
    } else {
        let rows = needs(workload).enumerate().map(|(row, (need, required))| {
            let met = devices.iter().map(|outcomes| outcomes[row].unmet_because.is_none());
            (title(need, required), met.collect())
        });
        print_matrix(out, "Need", subjects, rows)?;
        for (subject, outcomes) in subjects.iter().zip(&devices) {
            let verdict = if suffices(outcomes) { "meets" } else { "does not meet" };
            writeln!(out, "\n{} {verdict} all that {} requires", subject.label, workload.name)?;
            for Outcome { need, required, unmet_because } in outcomes {
                if let Some(reason) = unmet_because {
                    writeln!(out, "  {}: {reason}", title(need, *required))?;
                }
            }
        }
    }
    Ok(devices.iter().any(|outcomes| suffices(outcomes)))
}

fn needs(workload: &Workload) -> impl Iterator<Item = (&Need, bool)> {
    let required = workload.required.iter().map(|need| (need, true));
    required.chain(workload.optional.iter().map(|need| (need, false)))
}

fn outcomes<'a>(workload: &'a Workload, subject: &Subject) -> Vec<Outcome<'a>> {
    let unanswered = subject.unanswered();
    let outcome = |(need, required): (&'a Need, bool)| Outcome {
        need,
        required,
        unmet_because: need.unmet_because(&subject.capabilities, &unanswered),
    };
    needs(workload).map(outcome).collect()
}

fn suffices(outcomes: &[Outcome]) -> bool {
    outcomes.iter().all(|outcome| !outcome.required || outcome.unmet_because.is_none())
}

fn title(need: &Need, required: bool) -> String {
    format!("{}{}", need.name(), if required { "" } else { " (optional)" })
}

fn to_json(subject: &Subject, outcomes: &[Outcome]) -> Value {
    let needs = outcomes.iter().map(|Outcome { need, required, unmet_because }| {
        let status = json!({ "required": required, "met": unmet_because.is_none(), "reason": unmet_because });
        (need.name().to_owned(), status)
    });
    json!({
        "backend": subject.backend(),
        "name": subject.name(),
        "met": suffices(outcomes),
        "needs": Map::from_iter(needs),
    })
}
