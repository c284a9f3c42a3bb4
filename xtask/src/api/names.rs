//! How C names and types are spelt in Rust.

use heck::{ToSnakeCase, ToUpperCamelCase};

use super::{CType, Extent};

const PRIMITIVES: [(&str, &str); 11] = [
    ("bool", "bool"),
    ("char", "c_char"),
    ("float", "f32"),
    ("int", "i32"),
    ("int32_t", "i32"),
    ("size_t", "usize"),
    ("uint8_t", "u8"),
    ("uint32_t", "u32"),
    ("uint64_t", "u64"),
    ("uintptr_t", "usize"),
    ("void", "c_void"),
];

/// The Rust name of one of C's own types.
pub fn primitive(name: &str) -> Option<&'static str> {
    PRIMITIVES.iter().find(|(c, _)| *c == name).map(|(_, rust)| *rust)
}

/// `ur_device_type_t` to `device_type`.
pub fn stem(name: &str) -> &str {
    name.trim_start_matches("ur_").trim_end_matches("_t")
}

/// `ur_device_type_t` to `DeviceType`.
pub fn type_name(name: &str) -> String {
    match name {
        "ur_result_t" => "ResultCode".to_owned(),
        _ => primitive(name).map_or_else(|| stem(name).to_upper_camel_case(), str::to_owned),
    }
}

/// The Rust type with the layout of `ty`.
pub fn rust_type(ty: &CType) -> String {
    match (ty.extent, ty.pointee()) {
        (Some(Extent::Fixed(len)), _) => format!("[{}; {len}]", rust_type(&ty.item())),
        (Some(Extent::Open), _) => format!("Vec<{}>", rust_type(&ty.item())),
        (None, Some(to)) if to.is_const && to.pointers == 0 => format!("*const {}", rust_type(&to)),
        (None, Some(to)) => format!("*mut {}", rust_type(&to)),
        (None, None) => type_name(&ty.base),
    }
}

/// The Rust type of an answer: like [`rust_type`], but with `bool` and `String`.
pub fn value_type(ty: &CType) -> String {
    match ty.to_string().as_str() {
        "ur_bool_t" => "bool".to_owned(),
        "char[]" => "String".to_owned(),
        _ => rust_type(ty),
    }
}

/// `USMFill2D` to `usm_fill_2d`.
pub fn snake(name: &str) -> String {
    name.replace("2D", "_2d").replace("P2P", "P2p").to_snake_case()
}

/// `urQueueCreate` to `queue_create`.
pub fn function_name(name: &str) -> String {
    snake(name.trim_start_matches("ur"))
}

/// `phEventWaitList` to `event_wait_list`.
pub fn member_name(name: &str) -> String {
    let bare = ["pfn", "pp", "ph", "p", "h"]
        .iter()
        .filter_map(|prefix| name.strip_prefix(prefix))
        .find(|rest| rest.starts_with(char::is_uppercase));
    match snake(bare.unwrap_or(name)) {
        keyword if keyword == "type" => "r#type".to_owned(),
        name => name,
    }
}

/// An enumerator's name as an associated constant.
pub fn constant_name(name: &str) -> String {
    if name.starts_with(|c: char| c.is_ascii_digit()) {
        format!("_{name}")
    } else {
        name.to_owned()
    }
}

/// What the C names of an enumeration's values start with: `UR_QUEUE_FLAG_` for `ur_queue_flags_t`.
pub fn enumerator_prefix(name: &str) -> String {
    format!("UR_{}_", stem(name).to_uppercase()).replace("_FLAGS_", "_FLAG_")
}

/// `ur_queue_dditable_t` for the table `Queue`.
pub fn table_type(table: &str) -> String {
    format!("ur_{}_dditable_t", snake(table))
}

/// The exported function that fills a table.
pub fn table_getter(table: &str) -> String {
    format!("urGet{table}ProcAddrTable")
}
