//! The little that the backend reads of SPIR-V itself.

use std::collections::HashSet;

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;
const OP_TYPE_BOOL: u32 = 20;
const OP_TYPE_INT: u32 = 21;
const OP_TYPE_FLOAT: u32 = 22;
const OP_SPEC_CONSTANT_TRUE: u32 = 48;
const OP_SPEC_CONSTANT: u32 = 50;
const OP_VARIABLE: u32 = 59;
const OP_DECORATE: u32 = 71;
const SPEC_ID: u32 = 1;
const LINKAGE_ATTRIBUTES: u32 = 41;
const EXPORT: u32 = 0;
const CROSS_WORKGROUP: u32 = 5;

pub fn is_spirv(code: &[u8]) -> bool {
    code.starts_with(&MAGIC.to_ne_bytes())
}

/// The words of a module; none for any other binary.
fn words(code: &[u8]) -> Vec<u32> {
    if is_spirv(code) { bytemuck::pod_collect_to_vec(code) } else { Vec::new() }
}

/// Whether the module exports a variable in global memory.
pub fn exports_variables(code: &[u8]) -> bool {
    let mut exported = HashSet::new();
    instructions(&words(code)).any(|instruction| match instruction {
        (OP_DECORATE, &[target, LINKAGE_ATTRIBUTES, .., EXPORT]) => {
            exported.insert(target);
            false
        }
        (OP_VARIABLE, &[_, result, CROSS_WORKGROUP, ..]) => exported.contains(&result),
        _ => false,
    })
}

/// The bytes in a specialization constant, at most eight, if the module has it.
pub fn constant_size(code: &[u8], id: u32) -> Option<usize> {
    let words = words(code);
    let constant = instructions(&words).find_map(|instruction| match instruction {
        (OP_DECORATE, &[target, SPEC_ID, found]) if found == id => Some(target),
        _ => None,
    })?;
    let its_type = instructions(&words).find_map(|instruction| match instruction {
        (OP_SPEC_CONSTANT_TRUE..=OP_SPEC_CONSTANT, &[its_type, result, ..])
            if result == constant =>
        {
            Some(its_type)
        }
        _ => None,
    })?;
    instructions(&words).find_map(|instruction| match instruction {
        (OP_TYPE_BOOL, &[result]) if result == its_type => Some(1),
        (OP_TYPE_INT | OP_TYPE_FLOAT, &[result, bits @ ..=64, ..]) if result == its_type => {
            Some(bits.div_ceil(8) as usize)
        }
        _ => None,
    })
}

/// Each opcode with its operands, up to any damage.
fn instructions(words: &[u32]) -> impl Iterator<Item = (u32, &[u32])> {
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    std::iter::from_fn(move || {
        let length = (rest.first()? >> 16) as usize;
        let (first, operands) = rest.split_off(..length)?.split_first()?;
        Some((first & 0xFFFF, operands))
    })
}
