//! Our C headers against Intel's. What to compare is taken from the headers, not from `api/`.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use xshell::cmd;

use crate::support::{API, Compiler, assert_same, intel, ours, stdout, words};

/// Each of the API's declarations without white space. Enumerations keep only their names.
fn declarations(compiler: &Compiler) -> BTreeSet<String> {
    let mut depth = 0;
    let ends_declaration = |c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ';' && depth == 0
    };
    let source = compiler.declarations().replace("[[deprecated]]", "");
    let declarations: Vec<_> = source.split(ends_declaration).collect();
    let own = declarations.into_iter().filter(|text| text.contains("ur_"));
    own.map(|text| match text.contains("typedef enum") {
        true => {
            let names =
                words(text).filter(|word| word.starts_with("ur_") || word.starts_with("UR_"));
            Vec::from_iter(BTreeSet::from_iter(names)).join(" ")
        }
        false => text.split_whitespace().collect(),
    })
    .collect()
}

/// `NAME value` for each enumerator and constant macro, as a compiled program prints it.
fn values(compiler: &Compiler) -> BTreeSet<String> {
    let (enumerators, macros) = compiler.constants();
    let samples =
        ["UR_MAKE_VERSION(3, 7)", "UR_MAJOR_VERSION(0x30007)", "UR_MINOR_VERSION(0x30007)"];
    let names = enumerators.iter().chain(&macros).map(String::as_str).chain(samples);
    let prints: String = names.map(|name| format!("PRINT({name});\n")).collect();
    let source = format!(
        r#"#include <stdio.h>
        #define PRINT(x) printf(_Generic(x, char *: "%s %s\n", default: "%s %u\n"), #x, x)
        int main(void) {{ {prints} }}"#
    );
    let program = compiler.build(&source, "values", &[]);
    stdout(cmd!(compiler.sh, "{program}")).lines().map(str::to_owned).collect()
}

#[test]
fn structs_signatures_and_tables_are_declared_as_intel_does() {
    for release in API.releases() {
        let [ours, intel] =
            [ours, intel].map(|side| declarations(&Compiler::new(&side(release), release)));
        assert_same(&format!("declarations of {}", release.name), &ours, &intel);
    }
}

#[test]
fn constants_have_intels_values() {
    for release in API.releases() {
        let [ours, intel] =
            [ours, intel].map(|side| values(&Compiler::new(&side(release), release)));
        assert_same(&format!("values of {}", release.name), &ours, &intel);
    }
}

#[test]
fn functions_are_listed_in_intels_order() {
    for release in API.releases() {
        let list = |prefix: PathBuf| {
            let path = prefix.join("include").join(&release.header_folder).join("ur_api_funcs.def");
            let text = fs::read_to_string(path).unwrap();
            Vec::from_iter(
                text.lines().filter(|line| line.starts_with("_UR_API")).map(str::to_owned),
            )
        };
        assert_eq!(list(ours(release)), list(intel(release)), "in {}", release.name);
    }
}

#[test]
fn each_header_stands_alone_in_strict_c() {
    for release in API.releases() {
        let sh = xshell::Shell::new().unwrap();
        let include = ours(release).join("include");
        for header in sh.read_dir(include.join(&release.header_folder)).unwrap() {
            if header.extension().is_some_and(|extension| extension == "h") {
                stdout(cmd!(
                    sh,
                    "cc -std=c99 -pedantic -Wall -Wextra -Werror -fsyntax-only -I{include} {header}"
                ));
            }
        }
    }
}
