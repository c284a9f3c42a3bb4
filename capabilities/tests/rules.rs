//! The backends' rules against devices, invented here after real drivers' strings.

use ur_capabilities::Feature::{self, *};
use ur_capabilities::{
    Answer, Capabilities, Facts, FeatureSet, Need, Recording, RuleFile, UserRules, Workload,
    resolve_with, rules,
};
use ur_sys::DeviceInfo;

/// Resolves as a recording does, so a test gives only the attributes that it is about.
fn resolve(facts: Facts, implemented: FeatureSet, user_rules: &str) -> Capabilities {
    let rules = rules::for_backend(&facts.backend).unwrap();
    let user = UserRules::parse("user.toml", &format!("format = 1\n{user_rules}")).unwrap();
    let recording = Recording { implemented, unanswered: Default::default(), facts };
    recording.resolve(&rules, &user, implemented).unwrap()
}

fn facts(backend: &str, attributes: &[(&str, i64)]) -> Facts {
    let attributes = attributes.iter().map(|&(name, value)| (name.to_owned(), value)).collect();
    Facts { backend: backend.into(), attributes, ..Facts::default() }
}

fn opencl(platform: &str, device: &str, extensions: &str, il_versions: i64) -> Facts {
    Facts {
        platform_version: format!("OpenCL {platform} Acme 22.4"),
        device_version: format!("OpenCL {device} Acme"),
        driver_version: "580.65.06".into(),
        device_extensions: extensions.split_whitespace().map(String::from).collect(),
        ..facts("opencl", &[("il_versions", il_versions)])
    }
}

fn il_routes(facts: Facts) -> [bool; 3] {
    let device = resolve(facts, FeatureSet::ALL, "");
    [IlProgram, IlProgramCore, IlProgramKhr].map(|feature| device.has(feature))
}

#[test]
fn the_device_decides_the_il_route() {
    assert_eq!(il_routes(opencl("3.0", "3.0", "", 1)), [true, true, false]);
    assert_eq!(il_routes(opencl("2.1", "2.1", "cl_khr_il_program", 1)), [true, true, true]);
    assert_eq!(il_routes(opencl("3.0", "3.0", "", 0)), [false; 3], "3.0 makes IL optional");
    assert_eq!(il_routes(opencl("3.0", "1.2", "", 1)), [false; 3]);
    assert_eq!(il_routes(opencl("3.0", "1.2", "cl_khr_il_program", 1)), [true, false, true]);
    assert_eq!(il_routes(opencl("1.2", "3.0", "cl_khr_il_program", 1)), [true, false, true]);
    assert_eq!(il_routes(opencl("1.2", "1.2", "cl_khr_il_program_2", 1)), [false; 3]);

    let mut platform_only = opencl("1.2", "1.2", "", 1);
    platform_only.platform_extensions.insert("cl_khr_il_program".into());
    assert_eq!(il_routes(platform_only), [false; 3]);
}

#[test]
fn a_refusal_names_the_rules_and_what_the_device_lacks() {
    let device = resolve(opencl("3.0", "1.2", "", 1), FeatureSet::ALL, "");
    let why = device.why(IlProgram).to_string();
    for part in [
        "il_program is not supported",
        "capabilities/rules/opencl.toml:",
        "device_version \"OpenCL 1.2 Acme\" is not >=2.1",
        "the device lacks cl_khr_il_program",
    ] {
        assert!(why.contains(part), "{why}");
    }
    let met = "saw: platform_version \"OpenCL 3.0 Acme 22.4\" is >=2.1";
    assert!(format!("{:#}", device.why(IlProgram)).contains(met) && !why.contains("Acme 22.4"));
}

#[test]
fn an_unreadable_version_allows_nothing_and_says_so() {
    let facts = Facts { device_version: "unknown".into(), ..opencl("3.0", "3.0", "", 1) };
    let device = resolve(facts, FeatureSet::ALL, "");
    assert!(!device.has(IlProgram));
    assert!(device.why(IlProgram).reason().contains("\"unknown\" holds no version"));
}

#[test]
fn bindless_aspects_follow_each_vendor() {
    let cuda = resolve(facts("cuda", &[("managed_memory", 1)]), FeatureSet::ALL, "");
    let aspects = Feature::ALL.iter().copied().filter(|&feature| feature >= BindlessImages);
    let lacking: Vec<_> = aspects.filter(|&feature| !cuda.has(feature)).collect();
    assert_eq!(lacking, [BindlessSample1dUsm, BindlessSampledFetch1d]);

    for (image_support, expected) in [(0, false), (1, true)] {
        let hip = resolve(facts("hip", &[("image_support", image_support)]), FeatureSet::ALL, "");
        assert_eq!([hip.has(BindlessImages), hip.has(BindlessSample2dUsm)], [expected; 2]);
        assert!(!hip.has(MipmapAnisotropy));
    }

    let mut intel = facts("level_zero", &[("max_image_dims_1d", 16), ("max_image_dims_2d", 16)]);
    assert!(!resolve(intel.clone(), FeatureSet::ALL, "").has(BindlessSampledFetch3d));
    intel.platform_extensions.insert("ZE_experimental_bindless_image".into());
    let intel = resolve(intel, FeatureSet::ALL, "");
    assert!(intel.has(BindlessSampledFetch3d) && !intel.has(Cubemaps));
}

#[test]
fn a_user_denies_a_feature_on_one_driver() {
    let deny = |range| {
        let rule = format!(
            "[[rule]]\ndeny = 'il_program_core'\nreason = 'miscompiles'\n\
             when = {{ backend = 'opencl', platform = '*3.0\u{a0} ACME*', driver_version = '{range}' }}"
        );
        resolve(opencl("3.0", "3.0", "", 1), FeatureSet::ALL, &rule)
    };
    assert!(deny("<580.65.06").has(IlProgram));
    let denied = deny("=580.65.06");
    assert!(!denied.has(IlProgram), "its only route is gone");
    assert!(denied.why(IlProgram).reason().contains("denied by user.toml:2: miscompiles"));
}

#[test]
fn unless_exempts_a_device() {
    let rule = "[[rule]]\ndeny = 'fp64'\nunless.device_version = '>=3'\nreason = 'slow'";
    let has = |version| resolve(opencl("3.0", version, "cl_khr_fp64", 0), FeatureSet::ALL, rule);
    assert_eq!([has("3.0").has(Fp64), has("1.2").has(Fp64)], [true, false]);
}

#[test]
fn a_user_lifts_a_denial_but_waives_no_requirement() {
    let allow = "[[rule]]\nallow = ['mipmaps', 'fp16']\nreason = 'works for me'";
    let hip = |images, implemented| {
        resolve(facts("hip", &[("image_support", images)]), implemented, allow)
    };

    let lifted = hip(1, FeatureSet::ALL);
    assert!(lifted.has(Mipmaps));
    assert!(lifted.why(Mipmaps).reason().contains("overriding capabilities/rules/hip.toml"));
    assert!(!hip(0, FeatureSet::ALL).has(Mipmaps));
    assert!(!resolve(opencl("3.0", "3.0", "", 0), FeatureSet::ALL, allow).has(Fp16));
    let reason = hip(1, FeatureSet::ALL.without(Mipmaps)).why(Mipmaps).reason();
    assert!(reason.starts_with("the hip backend does not implement it; denied by"), "{reason}");
    assert!(reason.ends_with("; user.toml:2 cannot override this"), "{reason}");
}

#[test]
fn an_attribute_never_reads_as_absent() {
    const RULES: RuleFile = RuleFile::new(
        "acme.toml",
        "format = 1\n[attributes]\ndoubles = ''\n\
         [[rule]]\nallow = 'fp64'\nwhen.attributes.doubles = true\nreason = 'needs doubles'",
    );
    let fail = |reported, user: &str| {
        let user = UserRules::parse("user.toml", user).unwrap();
        let facts = facts("acme", &[(reported, 1)]);
        resolve_with(&RULES, &user, FeatureSet::ALL, &facts).unwrap_err().to_string()
    };
    let by_backend = fail("dubbles", "format = 1");
    assert!(
        by_backend.starts_with("acme.toml:6: the acme backend does not report"),
        "{by_backend}"
    );
    assert_eq!(
        fail(
            "doubles",
            "format = 1\nother_backends = ['acme']\n[[rule]]\ndeny = 'fp64'\nreason = 'x'\n\
             when = { backend = 'acme', attributes.double = 1 }"
        ),
        "user.toml:6: unknown attribute `double`; the nearest valid name is `doubles`"
    );
}

#[test]
fn queries_follow_the_verdicts() {
    let mut facts = opencl("3.0", "3.0", "cl_khr_fp64 cl_intel_unified_shared_memory", 0);
    facts.attributes.extend([("usm_shared".into(), 1), ("usm_host".into(), 0)]);
    let device = resolve(facts, FeatureSet::ALL, "");
    let flags = |query, from_backend| match device.answer(query) {
        Some(Answer::Flags(flags)) => flags.apply(from_backend),
        other => panic!("{query:?} gave {other:?}"),
    };
    assert_eq!(device.answer(DeviceInfo::GLOBAL_VARIABLE_SUPPORT), Some(Answer::Bool(false)));
    assert_eq!(device.answer(DeviceInfo::NAME), None);
    assert_eq!(flags(DeviceInfo::USM_HOST_SUPPORT, 0b1111), 0);
    assert_eq!(flags(DeviceInfo::USM_SINGLE_SHARED_SUPPORT, 0b0110), 0b0011);
    assert_eq!(flags(DeviceInfo::QUEUE_PROPERTIES, 0b01), 0b10);
    assert_eq!(flags(DeviceInfo::DOUBLE_FP_CONFIG, 63), 63);
    assert_eq!(flags(DeviceInfo::HALF_FP_CONFIG, 63), 0);
    assert_eq!(device.extensions("cl_khr_fp16  cl_khr_fp16x"), "cl_khr_fp16x cl_khr_fp64");
}

#[test]
fn a_workload_lists_what_a_device_lacks() {
    let workload = Workload::all().into_iter().find(|w| w.name == "compute-benchmarks").unwrap();
    assert_eq!((workload.required.len(), workload.optional.len()), (60, 6));

    let device = resolve(opencl("3.0", "3.0", "", 0), FeatureSet::ALL, "");
    let unanswered = ["UR_DEVICE_INFO_VENDOR".to_owned()].into();
    let is_unmet = |need: &&Need| need.unmet_because(&device, &unanswered).is_some();
    let unmet: Vec<_> = workload.required.iter().filter(is_unmet).map(Need::name).collect();
    assert_eq!(
        unmet,
        ["urProgramCreateWithIL", "urUSMDeviceAlloc", "urUSMHostAlloc", "UR_DEVICE_INFO_VENDOR"]
    );
}

#[test]
fn an_entry_point_without_an_implementation_is_never_met() {
    let device = resolve(opencl("3.0", "3.0", "", 0), FeatureSet::ALL, "");
    let unmet = |name: &str| Need::EntryPoint(name.into()).unmet_because(&device, &[].into());
    assert!(unmet("urQueueCreateWithNativeHandle").unwrap().contains("does not implement"));
    assert_eq!(unmet("urQueueCreate"), None);
}
