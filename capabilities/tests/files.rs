//! Files as people save them, and as they get them wrong.

use std::fs;

use ur_capabilities::{
    Error, Facts, Feature, FeatureSet, Recording, RuleFile, UserRules, resolve_with,
};

const CLEAN: &str = "# Zoë's rules\nformat = 1\n\n[[rule]]\ndeny = [\"fp64\"]\n\
                     when.driver_version = \">=1.2, <2\"\nreason = \"\"\"too\nslow\"\"\"\n";

fn load(bytes: &[u8]) -> Result<UserRules, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    UserRules::load(file.path())
}

#[test]
fn ordinary_variations_read_as_the_clean_file() {
    const RULES: RuleFile = RuleFile::new("b", "format = 1\n[[rule]]\nallow='fp64'\nreason='r'");
    let crlf = CLEAN.replace('\n', "\r\n");
    let marked = format!("\u{feff}{crlf}");
    let variants: [(&str, Vec<u8>); 10] = [
        ("clean", CLEAN.into()),
        ("BOM", format!("\u{feff}{CLEAN}").into()),
        ("CRLF", crlf.into()),
        ("UTF-16LE", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16BE", marked.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("Latin-1", CLEAN.chars().map(|c| c as u8).collect()),
        ("no final newline", CLEAN.trim_end().into()),
        ("padding", CLEAN.replace('\n', " \t\n\t").into()),
        ("single quotes", CLEAN.replace('"', "'").into()),
        ("lone name", CLEAN.replace("[\"fp64\"]", "\"fp64\"").into()),
    ];
    let facts = Facts { driver_version: "1.5".into(), ..Facts::default() };
    for (name, bytes) in variants {
        let user = load(&bytes).unwrap_or_else(|error| panic!("{name}: {error}"));
        let device = resolve_with(&RULES, &user, FeatureSet::ALL, &facts).unwrap();
        let reason = device.why(Feature::Fp64).reason();
        assert!(
            reason.ends_with(":4: too slow (saw: driver_version \"1.5\" is >=1.2, <2)"),
            "{name}: {reason}"
        );
    }
}

#[test]
fn a_mistake_gives_its_line_and_the_nearest_name() {
    for (from, to, line, expected) in [
        ("format = 1", "", 1, "must begin with `format = 1`"),
        ("format = 1", "format = 2\nnew = 1", 2, "reads `format = 1`, not `format = 2`"),
        ("[[rule]]", "[[rules]]", 4, "unknown key `rules`; the nearest valid name is `rule`"),
        ("deny", "denny", 5, "unknown key `denny`; the nearest valid name is `deny`"),
        ("deny = [\"fp64\"]", "", 4, "either `allow` or `deny`"),
        ("deny", "allow = 'fp16'\ndeny", 4, "either `allow` or `deny`"),
        ("[\"fp64\"]", "[]", 5, "at least one"),
        ("[\"fp64\"]", "'IL-program'", 5, "the nearest valid name is `il_program`"),
        ("\"fp64\"", "\n'fp64',\n'usm_shard',\n", 7, "the nearest valid name is `usm_shared`"),
        ("driver_version", "driver_verison", 6, "the nearest valid name is `driver_version`"),
        (">=1.2, <2", "1.2", 6, "write `=1.2` or `>=1.2`"),
        (">=1.2, <2", "=>1.2", 6, "bad version range `=>1.2`"),
        (">=1.2, <2", "", 6, "bad version range"),
        ("when.", "when.backend = 'cdua'\nwhen.", 6, "the nearest valid name is `cuda`"),
        ("when.", "when.device_extensions = 'a b'\nwhen.", 6, "not one extension's whole name"),
        ("when.", "when.features = 'fp64'\nwhen.", 6, "a rule for `fp64` cannot test `fp64`"),
        ("when.", "when.attributes.a = { min = 2, max = 1 }\nwhen.", 6, "min 2 exceeds max 1"),
        ("when.", "when.attributes.a = { mn = 2 }\nwhen.", 6, "the nearest valid name is `min`"),
        ("when.", "when.attributes.nvrtc = 1\nwhen.", 6, "with `when.backend`"),
        ("when.", "when.backend = 'cuda'\nwhen.attributes.nvrt = 1\nwhen.", 7, "is `nvrtc`"),
        ("[[rule]]", "[attributes]\n[[rule]]", 4, "only a backend declares attributes"),
        ("when.", "when.name = ''\nwhen.", 6, "the pattern is empty"),
        ("deny =", "deny\u{a0}=", 5, r#"invalid TOML in "deny\u{a0}="#),
        ("too\nslow", " ", 4, "`reason` is empty"),
        ("reason = \"\"\"too\nslow\"\"\"", "", 4, "missing field `reason`"),
    ] {
        let error = UserRules::parse("mine.toml", &CLEAN.replacen(from, to, 1)).unwrap_err();
        let error = error.to_string();
        assert!(error.starts_with(&format!("mine.toml:{line}: ")), "{to}: {error}");
        assert!(error.contains(expected), "{to}: {error}");
    }
}

#[test]
fn an_outside_backend_can_be_named_once_declared() {
    let rule = "[[rule]]\ndeny = 'fp64'\nwhen.backend = 'acme'\nreason = 'slow'";
    assert!(UserRules::parse("a", &format!("format = 1\n{rule}")).is_err());
    UserRules::parse("a", &format!("format = 1\nother_backends = ['acme']\n{rule}")).unwrap();
}

#[test]
fn a_pattern_in_another_encoding_is_refused() {
    let text = CLEAN.replace("when.", "when.name = 'Acme®'\nwhen.");
    let error = load(&text.chars().map(|c| c as u8).collect::<Vec<_>>()).unwrap_err();
    assert_eq!(error.line, Some(6));
    assert!(error.message.ends_with("save the file as UTF-8"), "{error}");
}

#[test]
fn files_are_read_up_to_the_size_limit() {
    let mut text = CLEAN.to_owned();
    text += &"#".repeat((1 << 20) - text.len());
    load(text.as_bytes()).unwrap();
    let error = load((text + "#").as_bytes()).unwrap_err();
    assert_eq!(error.message, "is larger than the limit of 1 MiB");
}

#[test]
fn a_misspelt_fact_in_a_recording_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = "format = 1\nimplemented = []\nunanswered = []\n[facts]\nvendr = 'Acme'";
    fs::write(&file, text).unwrap();
    let error = Recording::load(file.path()).unwrap_err();
    assert_eq!(error.line, Some(5));
    assert_eq!(error.message, "unknown key `vendr`; the nearest valid name is `vendor`");
}
