//! The data that `build.rs` checked and embedded.

use crate::schema::document::Document;
use crate::{Error, Recording, Workload};

pub(crate) const RULES: &[Document] = &include!(concat!(env!("OUT_DIR"), "/rules.rs"));
const WORKLOADS: &[Document] = &include!(concat!(env!("OUT_DIR"), "/workloads.rs"));
const DEVICES: &[Document] = &include!(concat!(env!("OUT_DIR"), "/devices.rs"));

impl Workload {
    /// The workloads in the database.
    pub fn all() -> Vec<Self> {
        parse_all(WORKLOADS, Self::parse)
    }
}

impl Recording {
    /// The recorded devices in the database.
    pub fn all() -> Vec<Self> {
        parse_all(DEVICES, Self::parse)
    }
}

fn parse_all<T>(documents: &[Document], parse: fn(Document) -> Result<T, Error>) -> Vec<T> {
    documents.iter().map(|&document| parse(document).expect("build.rs parsed it")).collect()
}
