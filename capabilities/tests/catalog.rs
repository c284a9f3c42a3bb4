//! The list of features against the API.

use ur_capabilities::{Feature, Report};
use ur_sys::{DeviceInfo, Function};

#[test]
fn every_support_query_has_a_feature() {
    for &query in DeviceInfo::VALUES {
        let name = query.name().unwrap();
        // Error correction is a property of the memory, not something that a caller can use.
        let is_support = name.ends_with("_SUPPORT") || name.ends_with("_SUPPORT_EXP");
        if is_support && query != DeviceInfo::ERROR_CORRECTION_SUPPORT {
            assert!(Feature::for_query(query).next().is_some(), "{name}");
        }
    }
}

#[test]
fn reports_have_their_querys_type() {
    for report in Feature::ALL.iter().flat_map(|feature| feature.reports()) {
        match *report {
            Report::Bool(query) => {
                assert_eq!(query.format(&[1]).as_deref(), Some("true"), "{query:?}");
                assert_eq!(Feature::for_query(query).count(), 1, "{query:?}");
            }
            Report::Flags(query, _) | Report::ZeroWithout(query) => {
                assert!(
                    query.format(&[0; 4]).is_some() && query.format(&[0; 8]).is_none(),
                    "{query:?}"
                );
            }
            Report::Context(query) => assert_eq!(query.format(&[1]).as_deref(), Some("true")),
            Report::Extension(name) => assert!(name.starts_with("cl_"), "{name}"),
        }
    }
}

#[test]
fn every_gate_names_an_entry_point() {
    let functions = Function::VALUES.iter().filter_map(|function| function.name());
    let functions: Vec<_> =
        functions.map(|name| name.replace("_FUNCTION", "").replace('_', "")).collect();
    for pattern in Feature::ALL.iter().flat_map(|feature| feature.entry_points()) {
        let glob = wildmatch::WildMatch::new_case_insensitive(pattern);
        assert!(functions.iter().any(|function| glob.matches(function)), "{pattern}");
    }
    for entry_point in ["urEnqueueDeviceGlobalVariableRead", "urEnqueueDeviceGlobalVariableWrite"] {
        assert_eq!(Feature::gating(entry_point).collect::<Vec<_>>(), [Feature::GlobalVariables]);
    }
    assert_eq!(Feature::gating("urQueueCreate").count(), 0);
}
