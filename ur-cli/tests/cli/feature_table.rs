//! Generates docs/generated/features.md, and fails if the committed page differs.

use std::path::Path;
use std::{env, fs};

use ur_runtime::Feature;
use ur_runtime::capabilities::Report;

use crate::{printed, row, ur};

const REGENERATE: &str = "UPDATE_DOCS=1 cargo test -p ur-cli feature_table";

fn table(header: Vec<String>, row: impl Fn(Feature) -> Vec<String>) -> String {
    let rule = vec!["---".to_owned(); header.len()];
    let rows = [header, rule].into_iter().chain(Feature::ALL.iter().map(|&feature| row(feature)));
    rows.map(|cells| format!("| {} |\n", cells.join(" | "))).collect()
}

fn code(names: impl IntoIterator<Item = impl ToString>) -> String {
    let mut names: Vec<_> =
        names.into_iter().map(|name| format!("`{}`", name.to_string())).collect();
    names.dedup();
    names.join(", ")
}

fn query(report: &Report) -> String {
    match (report, report.device_query()) {
        (Report::Context(query), _) => format!("{query:?}"),
        (_, query) => format!("{:?}", query.unwrap()).replace("UR_DEVICE_INFO_", ""),
    }
}

fn page() -> String {
    let text = printed(&mut ur("caps --recorded"), 0);
    let (legend, matrix) = text.split_once("\n\n").unwrap();
    let cells = |line: &str| line.split_whitespace().map(String::from).collect::<Vec<_>>();
    let verdicts = table(cells(matrix.lines().next().unwrap()), |feature| {
        let verdicts = row(matrix, feature.name()).into_iter().map(String::from);
        [code([feature])].into_iter().chain(verdicts).collect()
    });
    let header = ["Feature", "Meaning", "Builds on", "Shows in", "Gates"].map(String::from).into();
    let definitions = table(header, |feature| {
        vec![
            code([feature]),
            feature.description().to_owned(),
            code(feature.builds_on()),
            code(feature.reports().iter().map(query)),
            code(feature.entry_points()),
        ]
    });
    format!(
        "<!-- Generated from capabilities/ by `{REGENERATE}`. Do not edit. -->\n\n\
         # Features\n\n\
         ## On the recorded devices\n\n\
         `ur caps --recorded --why FEATURE` gives the reason for each answer.\n\n\
         ```\n{legend}\n```\n\n{verdicts}\n\
         ## Definitions\n\n\
         Device queries are named without `UR_DEVICE_INFO_`.\n\n{definitions}"
    )
}

#[test]
fn the_page_is_current() {
    let page = page();
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/generated/features.md");
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == page, "the page is stale: run `{REGENERATE}`");
}
