//! What holds for any device, version or file.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use semver::Version;
use ur_capabilities::{
    Facts, Feature, FeatureSet, Recording, RuleFile, UserRules, parse_version, resolve_with, rules,
};

#[test]
fn vendors_version_strings() {
    for (text, expected) in [
        ("OpenCL 3.0 PoCL 3.1+debian  Linux, None+Asserts, LLVM 15.0.6", Some((3, 0, 0))),
        ("OpenCL 2.1 AMD-APP (3614.0)", Some((2, 1, 0))),
        ("OpenCL 3.0 CUDA 13.0.84", Some((3, 0, 0))),
        ("CUDA 13.0", Some((13, 0, 0))),
        ("580.65.06", Some((580, 65, 6))),
        ("3.1+debian", Some((3, 1, 0))),
        ("2025.20.10.0.23_160000", Some((2025, 20, 10))),
        ("3614.0 (HSA1.1,LC)", Some((3614, 0, 0))),
        ("HIP 6.3.42134-a9a80e791", Some((6, 3, 42134))),
        ("x86_64 v1.3.24595.", Some((1, 3, 24595))),
        ("ROCm 7", Some((7, 0, 0))),
        ("gfx90a", None),
        ("", None),
        ("99999999999999999999.1", None),
    ] {
        let expected = expected.map(|(major, minor, patch)| Version::new(major, minor, patch));
        assert_eq!(parse_version(text), expected, "{text}");
    }
}

fn feature_set() -> impl Strategy<Value = FeatureSet> {
    any::<u128>()
        .prop_map(|bits| FeatureSet::ALL.iter().filter(|&f| bits >> f as u32 & 1 == 1).collect())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn ranges_order_versions_by_number(
        version in (0..12u64, 0..12u64, 0..12u64),
        least in (0..12u64, 0..12u64, 0..12u64),
    ) {
        const RULES: RuleFile = RuleFile::new("b", "format = 1\n[[rule]]\nallow='fp64'\nreason='r'");
        let spell = |(major, minor, patch): (u64, u64, u64)| format!("{major}.{minor:02}.{patch:03}");
        let rule = format!("format=1\n[[rule]]\ndeny='fp64'\nreason='r'\nwhen.driver_version='<{}'", spell(least));
        let facts = Facts { driver_version: format!("Acme {} (7.7)", spell(version)), ..Facts::default() };
        let user = UserRules::parse("user", &rule).unwrap();
        let device = resolve_with(&RULES, &user, FeatureSet::ALL, &facts).unwrap();
        prop_assert_eq!(device.has(Feature::Fp64), version >= least);
    }

    #[test]
    fn no_rule_switches_on_what_is_not_there(
        backend in select(&["cuda", "hip", "level_zero", "native_cpu", "opencl"][..]),
        lacking in prop::collection::vec(select(Feature::ALL), 0..20),
        allowed in feature_set(),
        denied in select(Feature::ALL),
    ) {
        let implemented = lacking.into_iter().fold(FeatureSet::ALL, FeatureSet::without);
        let allowed: Vec<_> = allowed.iter().map(Feature::name).collect();
        let text = format!("format=1\n[[rule]]\nallow={allowed:?}\nreason='a'\n[[rule]]\ndeny='{denied}'\nreason='d'");
        let mut facts = Facts { backend: backend.into(), ..Facts::default() };
        facts.attributes.insert("image_support".into(), 1);
        let recording = Recording { implemented, unanswered: Default::default(), facts };
        let (rules, user) = (rules::for_backend(backend).unwrap(), UserRules::parse("user", &text).unwrap());
        let device = recording.resolve(&rules, &user, implemented).unwrap();

        prop_assert!(!device.has(denied));
        for &feature in Feature::ALL {
            let could = implemented.contains(feature) && feature.builds_on().iter().all(|&f| device.has(f));
            prop_assert!(could || !device.has(feature), "{feature}");
            prop_assert_eq!(device.why(feature).reason().starts_with("allowed by"), device.has(feature));
        }
    }

    #[test]
    fn any_text_of_a_driver_survives_recording(
        text in any::<Vec<char>>().prop_map(String::from_iter),
        value: i64,
        implemented in feature_set(),
    ) {
        let facts = Facts {
            backend: "acme".into(),
            name: format!("\"\n{text}"),
            device_extensions: [text.clone()].into(),
            attributes: [(text, value)].into(),
            ..Facts::default()
        };
        let recording = Recording { implemented, unanswered: Default::default(), facts };
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, recording.to_toml()).unwrap();
        prop_assert_eq!(Recording::load(file.path()).unwrap(), recording);
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_with_a_line(at: prop::sample::Index, cut in 0..9usize, put: char) {
        let mut text: Vec<char> = include_str!("../rules/opencl.toml").chars().collect();
        let at = at.index(text.len() - cut);
        text.splice(at..at + cut, [put]);
        let text = String::from_iter(text).leak();
        if let Err(error) = RuleFile::new("damaged", text).check() {
            prop_assert!(error.line.is_some_and(|line| line <= text.lines().count() + 1), "{error}");
        }
    }
}
