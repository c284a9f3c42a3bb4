//! The parameters that PTX text declares.

use std::sync::LazyLock;

use regex::bytes::Regex;
use ur_core::{Result, ensure, error};

use super::{Parameter, Signatures};

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?s-u){text}")).expect("the patterns are valid")
}

static REMARK: LazyLock<Regex> = LazyLock::new(|| pattern(r#""[^"\n]*"|//[^\n]*|/\*.*?\*/"#));
static ENTRY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\.entry\s+([\w$%]+)\s*(?:\(([^)]*)\))?"));
/// An alignment after the type is that of what a pointer points to.
static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\.param\s*(?:\.align\s+(\d+)\s*)?\.[bsuf](8|16|32|64|128)\b[^\[]*(?:\[\s*(\d+)\s*\])?$",
    )
});

pub fn signatures(text: &[u8]) -> Result<Signatures> {
    let text = text.split(|&byte| byte == 0).next().unwrap_or_default();
    let text = REMARK.replace_all(text, b" ");
    ensure!(
        text.windows(8).any(|word| word == b".version"),
        ERROR_INVALID_BINARY,
        "the binary is not a cubin, a fatbin, or PTX text with a .version"
    );
    let kernels = ENTRY.captures_iter(&text).map(|entry| {
        let list = entry.get(2).map_or(&[][..], |list| list.as_bytes());
        (String::from_utf8_lossy(&entry[1]).into(), parameters(list))
    });
    Ok(kernels.collect())
}

fn parameters(list: &[u8]) -> Result<Vec<Parameter>> {
    let (mut parameters, mut end) = (Vec::new(), 0usize);
    let declarations = list.split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
    for declaration in declarations.filter(|text| !text.is_empty()) {
        let parameter = place(declaration, end).ok_or_else(|| {
            let text = String::from_utf8_lossy(declaration);
            error!(ERROR_INVALID_BINARY, "the size of its parameter `{text}` is unknown")
        })?;
        end = parameter.offset.saturating_add(parameter.size);
        parameters.push(parameter);
    }
    Ok(parameters)
}

/// Where a parameter goes if the one before ends at `end`.
fn place(declaration: &[u8], end: usize) -> Option<Parameter> {
    let parts = PARAMETER.captures(declaration)?;
    let number = |index, absent: usize| {
        parts
            .get(index)
            .map_or(Some(absent), |digits| str::from_utf8(digits.as_bytes()).ok()?.parse().ok())
    };
    let item = number(2, 0)? / 8;
    let offset = end.checked_next_multiple_of(number(1, item)?.max(item))?;
    Some(Parameter { offset, size: item.checked_mul(number(3, 1)?)? })
}
