//! Holds the bindings against the installed `<level_zero/ze_api.h>`, by way of the C compiler.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::io::Write as _;
use std::process::{Command, Stdio};

use level_zero_sys::*;
use regex::Regex;

/// The claims in C, each with the name that a header must have for it to apply.
#[derive(Default)]
struct Claims(Vec<(String, String)>);

impl Claims {
    fn add(&mut self, name: &str, condition: String) {
        self.0.push((name.into(), condition));
    }

    fn add_layouts(&mut self) {
        fn field_size<T, F>(_: fn(&T) -> &F) -> usize {
            size_of::<F>()
        }
        macro_rules! layouts {
            ($($name:ident { $($field:ident)* })*) => {{$(
                let (name, size, align) = (stringify!($name), size_of::<$name>(), align_of::<$name>());
                self.add(name, format!("sizeof({name}) == {size} && alignof({name}) == {align}"));
                $(
                    let field = stringify!($field).trim_end_matches('_');
                    let offset = std::mem::offset_of!($name, $field);
                    let size = field_size(|value: &$name| &value.$field);
                    self.add(name, format!("offsetof({name}, {field}) == {offset}"));
                    self.add(name, format!("sizeof((({name} *)0)->{field}) == {size}"));
                )*
            )*}};
        }
        include!("generated/layouts.rs");
    }

    fn add_declarations(&mut self, source: &str) {
        let all = |pattern| Regex::new(pattern).unwrap().captures_iter(source).collect::<Vec<_>>();
        for constant in all(r"pub const (\w+): \w+ =\s+(\w+);") {
            self.add(&constant[1], format!("{} == {}", &constant[1], &constant[2]));
        }
        for name in all(r#"pub const (\w+): &CStr =\s+c(".*");"#) {
            self.add(&name[1], format!("__builtin_strcmp({}, {}) == 0", &name[1], &name[2]));
        }
        for function in all(r"(?m)^ +(ze[A-Z]\w+)\(([^)]*)\);") {
            let parameters = function[2].split(',').filter_map(|text| text.split_once(": "));
            let types: Vec<_> = parameters.map(|(_, rust)| c_type(rust.trim())).collect();
            let (name, types) = (&function[1], types.join(", "));
            self.add(
                name,
                format!("__builtin_types_compatible_p(typeof({name}), ze_result_t({types}))"),
            );
        }
    }
}

fn c_type(rust: &str) -> String {
    match rust.split_once(' ').unwrap_or((rust, "")) {
        ("*mut", target) => c_type(target) + " *",
        ("*const", target) => c_type(target) + " const *",
        ("usize", _) => "size_t".into(),
        ("u8" | "u32" | "u64", _) => format!("uint{}_t", &rust[1..]),
        _ => rust.trim_start_matches("c_").into(),
    }
}

fn cc(options: &[&str], body: &str) -> String {
    let mut command = Command::new("cc");
    command.args(options).args(["-x", "c", "-"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let source = format!("#include <stdalign.h>\n#include <level_zero/ze_api.h>\n{body}");
    child.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "the C compiler's complaint is above");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn layouts_values_and_signatures_match_the_header() {
    let mut claims = Claims::default();
    claims.add_layouts();
    for file in std::fs::read_dir(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../ur-level-zero/sys/src/generated"
    ))
    .unwrap()
    {
        claims.add_declarations(&std::fs::read_to_string(file.unwrap().path()).unwrap());
    }
    // An older header lacks the newer items.
    let header = cc(&["-E", "-dD"], "");
    let names: BTreeSet<_> = header.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let applicable: Vec<_> = claims.0.iter().filter(|(name, _)| names.contains(&**name)).collect();
    println!("{} of {} claims apply to this header", applicable.len(), claims.0.len());
    assert!(applicable.len() > 600);
    let mut program = String::new();
    for (_, condition) in applicable {
        writeln!(program, "_Static_assert({condition}, {condition:?});").unwrap();
    }
    cc(&["-fsyntax-only"], &program);
}
