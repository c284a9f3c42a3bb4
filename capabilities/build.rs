//! Checks every data file with the library's own parser, and lists them for embedding.

#[allow(dead_code, reason = "only the parsers are needed here")]
#[path = "src/schema/mod.rs"]
mod schema;

use std::path::PathBuf;
use std::{env, fs, io};

use schema::document::{self, Document};
use schema::error::Error;
use schema::{recording::Recording, rule::Rules, workload::Workload};

fn main() -> io::Result<()> {
    embed("rules", |file| Rules::of_backend(file).map(drop))?;
    embed("workloads", |file| Workload::parse(file).map(drop))?;
    embed("devices", |file| Recording::parse(file).map(drop))
}

/// Writes `$OUT_DIR/FOLDER.rs`, an array of the folder's documents.
fn embed(folder: &str, check: fn(Document) -> Result<(), Error>) -> io::Result<()> {
    println!("cargo::rerun-if-changed={folder}");
    let mut paths: Vec<_> = fs::read_dir(folder)?
        .map(|entry| entry.map(|entry| entry.path()))
        .collect::<io::Result<_>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
    paths.sort();

    let mut documents = String::new();
    for path in paths {
        let name = format!("capabilities/{}", path.display());
        let text = document::read(&path).map_err(io::Error::other)?;
        if let Err(error) = check(Document { name: &name, text: &text }) {
            println!("cargo::error={error}");
        }
        documents += &format!("Document {{ name: {name:?}, text: {text:?} }},\n");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join(format!("{folder}.rs")), format!("[{documents}]"))
}
