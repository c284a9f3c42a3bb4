//! What the tools make of a changed description.

use std::fs;
use std::path::Path;

use anyhow::Result;
use tempfile::TempDir;
use xtask::api::Api;
use xtask::{generate, root};

const NEW_FUNCTION: &str = r#"
[[function]]
name = "urQueuePause"
doc = "Holds a queue's commands back."
since = "2026.2"
slot = { table = "Queue", order = 15 }
params = [
  { in = "ur_queue_handle_t hQueue" },
  { in = "uint32_t count" },
  { in = "const ur_event_handle_t* phEvents", len = "count", doc = "What ends the pause." },
]
checks = [{ code = "INVALID_SIZE", when = "events.is_empty()", doc = "no event is given" }]
"#;

/// The description with `addition` at the end of `queue.toml`.
fn with_addition(addition: &str) -> Result<Api> {
    let folder = TempDir::new().unwrap();
    for entry in fs::read_dir(root().join("api")).unwrap() {
        let entry = entry.unwrap();
        let addition = if entry.file_name() == "queue.toml" { addition } else { "" };
        let text = fs::read_to_string(entry.path()).unwrap() + addition;
        fs::write(folder.path().join(entry.file_name()), text).unwrap();
    }
    Api::load(folder.path())
}

#[test]
fn one_entry_yields_the_method_checks_slot_export_header_and_reference() {
    let files = generate::files(&with_addition(NEW_FUNCTION).unwrap());
    let has = |path: &str, text: &str| files[Path::new(path)].contains(text);
    let expected = [
        (
            "ur-abi/src/generated/traits/queue.rs",
            "\nfn queue_pause(queue: &Queue, events: &[Event])",
        ),
        ("ur-abi/src/generated/entries/queue.rs", r#"non_null(events, "phEvents")?"#),
        ("ur-abi/src/generated/entries/queue.rs", r#""no event is given""#),
        ("ur-abi/src/generated/tables/oneapi_2026_2.rs", "urQueueGetInfo,\n        urQueuePause,"),
        ("ur-abi/exports/generated/oneapi-2026.2/functions.ld", "urQueuePause = "),
        ("include/generated/oneapi-2026.2/unified-runtime/ur_api.h", " urQueuePause("),
        ("include/generated/oneapi-2026.2/unified-runtime/ur_ddi.h", " pfnPause;"),
        ("docs/api/queue.md", "Holds a queue's commands back. Since 2026.2."),
    ];
    for (path, text) in expected {
        assert!(has(path, text), "{path} lacks {text}");
    }
    for path in files.keys().map(|path| path.to_str().unwrap()) {
        let is_older = path.contains("2026.1") || path.contains("2026_1");
        assert!(!(is_older && has(path, "urQueuePause")), "{path} has a later release's function");
    }
}

#[test]
fn mistakes_are_reported_with_their_place_and_cause() {
    let mistakes = [
        ("params =", "parms =", "queue.toml", "unknown field `parms`"),
        ("len =", "length =", "queue.toml", "unknown field `length`"),
        ("uint32_t count", "uint32 count", "urQueuePause", "unknown type uint32"),
        ("uint32_t count", "uint32_t", "queue.toml", "not a type followed by a name"),
        ("uint32_t count", "uint32_t tally", "urQueuePause", "tally has no `doc`"),
        (r#"len = "count""#, r#"len = "n""#, "urQueuePause", "phEvents refers to n"),
        (r#"in = "uint32_t count""#, r#"out = "uint32_t count""#, "urQueuePause", "not a pointer"),
        (r#"in = "uint32_t count""#, r#"group = "none""#, "queue.toml", "no group is named none"),
        ("2026.2", "2026.9", "urQueuePause", "unknown release 2026.9"),
        ("INVALID_SIZE", "TOO_BIG", "urQueuePause", "no value ERROR_TOO_BIG"),
        ("order = 15", "order = 10", "2026.2", "two slots of Queue have the order 10"),
        (r#""Queue""#, r#""Line""#, "2026.2", "no table Line"),
        ("urQueuePause", "urQueueFlush", "2026.2", "urQueueFlush is described twice"),
    ];
    for (right, wrong, place, cause) in mistakes {
        let error = with_addition(&NEW_FUNCTION.replace(right, wrong)).err().expect(wrong);
        let message = format!("{error:#}");
        assert!(message.contains(place) && message.contains(cause), "{wrong}: {message}");
    }
}

#[test]
fn a_release_with_other_numbers_gets_an_entry_point_that_translates_them() {
    let files = generate::files(&with_addition("").unwrap());
    let has = |path: &str, text: &str| files[Path::new(path)].contains(text);
    assert!(has("ur-abi/src/generated/entries/device.rs", "133 => DeviceInfo::XE_STACK_COUNT,"));
    assert!(has("ur-abi/src/generated/tables/oneapi_2026_1.rs", "urDeviceGetInfo_2026_1,"));
    assert!(has("ur-abi/src/generated/tables/oneapi_2026_2.rs", "urDeviceGetInfo,"));
}
