//! Finding the wheels and the artefacts, and compiling C against them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use xshell::{Cmd, Shell, TempDir, cmd};
use xtask::api::{Api, Release};
use xtask::{dist, wheels};

pub static API: LazyLock<Api> = LazyLock::new(|| Api::load(&xtask::root().join("api")).unwrap());

/// Intel's `include/` and `lib/` for `release`.
pub fn intel(release: &Release) -> PathBuf {
    existing(wheels::prefix(release))
}

/// Our `include/` and `lib/` for `release`.
pub fn ours(release: &Release) -> PathBuf {
    existing(dist::prefix(release))
}

fn existing(prefix: PathBuf) -> PathBuf {
    assert!(prefix.join("include").is_dir(), "{prefix:?} is missing: run `cargo xtask test`");
    prefix
}

/// The output of a command that must succeed.
pub fn stdout(command: Cmd) -> String {
    let command = command.ignore_status();
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success(), "`{command}`: {}\n{stdout}\n{stderr}", output.status);
    stdout.into_owned()
}

/// The identifiers and numbers in C source.
pub fn words(source: &str) -> impl Iterator<Item = &str> {
    source.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Fails with the items that only one side has.
pub fn assert_same(what: &str, ours: &BTreeSet<String>, intel: &BTreeSet<String>) {
    assert!(!intel.is_empty(), "{what}: found none of Intel's");
    let only_ours: Vec<_> = ours.difference(intel).collect();
    let only_intel: Vec<_> = intel.difference(ours).collect();
    assert!(ours == intel, "{what}\nonly ours: {only_ours:#?}\nonly Intel's: {only_intel:#?}");
}

/// A scratch folder in which C is compiled against one release's headers, ours or Intel's.
pub struct Compiler {
    pub sh: Shell,
    folder: TempDir,
    include: PathBuf,
    header: String,
}

impl Compiler {
    pub fn new(prefix: &Path, release: &Release) -> Self {
        let sh = Shell::new().unwrap();
        let folder = sh.create_temp_dir().unwrap();
        sh.change_dir(folder.path());
        let name = if release.ddi_header { "ur_ddi.h" } else { "ur_api.h" };
        let header = format!("{}{name}", release.header_folder);
        Self { sh, folder, include: prefix.join("include"), header }
    }

    /// `cc` on `source`, with the headers already included.
    pub fn cc(&self, source: &str) -> Cmd<'_> {
        let Self { sh, include, header, .. } = self;
        sh.write_file("source.c", source).unwrap();
        // Intel's header is not quite C: it uses `bool` undeclared.
        cmd!(sh, "cc -w -I{include} -include stdbool.h -include {header} source.c")
    }

    /// Compiles and links `source` to the file `name`.
    pub fn build(&self, source: &str, name: &str, flags: &[&str]) -> PathBuf {
        stdout(self.cc(source).args(["-o", name]).args(flags));
        self.folder.path().join(name)
    }

    /// The headers' declarations, without comments or macros.
    pub fn declarations(&self) -> String {
        stdout(self.cc("").args(["-E", "-P"]))
    }

    /// The names of the enumerators and of the macros that stand for a value.
    pub fn constants(&self) -> (BTreeSet<String>, BTreeSet<String>) {
        let declarations = self.declarations();
        let enumerators = words(&declarations).filter(|word| word.starts_with("UR_"));
        let definitions = stdout(self.cc("").args(["-E", "-dM"]));
        let macros = definitions.lines().filter_map(|line| {
            let (name, value) = line.strip_prefix("#define ")?.split_once(' ')?;
            (name.starts_with("UR_") && value.starts_with(['"', '0'])).then_some(name)
        });
        (enumerators.map(str::to_owned).collect(), macros.map(str::to_owned).collect())
    }
}
