//! A Level Zero driver for tests, on [`ur_simulator`]. The real loader takes it from
//! `ZE_ENABLE_ALT_DRIVERS`. It is never shipped. `docs/backends/level-zero.md` lists its settings.
//!
//! A pointer that the specification requires is a reference here, and the loader's validation
//! layer refuses null ones.

#![allow(non_snake_case, clippy::too_many_arguments)]

/// Counts a call, and fails it if the test has asked for that. Destructors and waits fail after
/// their work, as on a lost device, which holds on to nothing and writes no more.
macro_rules! enter {
    ($function:ident) => {
        if let Some(code) = ur_simulator::control::enter(stringify!($function)) {
            return code;
        }
    };
}

/// Returns an error unless a condition holds.
macro_rules! ensure {
    ($holds:expr, $code:expr) => {
        if !$holds {
            return $code;
        }
    };
}

mod device;
mod event;
mod image;
mod kernel;
mod list;
mod memory;
mod module;
mod tables;

use std::ffi::{c_char, c_void};
use std::sync::LazyLock;

use level_zero_sys::*;
use ur_simulator::{require, violation};

struct Settings {
    devices: usize,
    version: ze_api_version_t,
    peers: bool,
}

static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let number = |name, default: u32| match std::env::var(name) {
        Ok(text) => text.parse().unwrap_or_else(|_| violation!("{name} is {text:?}")),
        Err(_) => default,
    };
    Settings {
        devices: number("UR_TEST_ZE_DEVICES", 2) as usize,
        version: ZE_API_VERSION_1_0 + number("UR_TEST_ZE_VERSION", 13),
        peers: number("UR_TEST_ZE_PEERS", 1) != 0,
    }
});

fn is_modern() -> bool {
    SETTINGS.version >= ZE_API_VERSION_1_10
}

fn base<T: Structure>(value: &T) -> ze_base_desc_t {
    // SAFETY: every structure opens so.
    unsafe { std::ptr::from_ref(value).cast::<ze_base_desc_t>().read() }
}

/// Checks a structure's `stype`, and that nothing extends it.
fn check<T: Structure>(value: &T) {
    let ze_base_desc_t { stype, pNext } = base(value);
    let name = std::any::type_name::<T>();
    require!(stype == T::TYPE, "a {name} has the stype {stype:#x}");
    require!(pNext.is_null(), "a {name} has an extension that the driver lacks");
}

/// Checks a structure's `stype`, and gives its extension if that is an `E`.
fn extension<E: Structure>(value: &impl Structure) -> Option<*mut E> {
    fn stype<T: Structure>(_: &T) -> ze_structure_type_t {
        T::TYPE
    }
    require!(base(value).stype == stype(value), "a structure has the wrong stype");
    let next = base(value).pNext.cast::<ze_base_desc_t>();
    // SAFETY: `pNext` is null or points to a structure.
    (unsafe { next.as_ref() }?.stype == E::TYPE).then(|| next.cast_mut().cast())
}

/// Overwrites all of a structure but its `pNext`.
fn answer<T: Structure>(out: &mut T, value: T) -> ze_result_t {
    let ze_base_desc_t { stype, pNext } = base(out);
    require!(stype == T::TYPE, "a {} has the stype {stype:#x}", std::any::type_name::<T>());
    *out = value;
    // SAFETY: every structure opens so.
    unsafe { (*std::ptr::from_mut(out).cast::<ze_base_desc_t>()).pNext = pNext };
    ZE_RESULT_SUCCESS
}

/// Answers a call that is asked first for a count, then for that many items.
///
/// # Safety
/// `out` is null, or has room for `count` items.
unsafe fn enumerate<T: Copy, Count: Copy + TryFrom<usize> + TryInto<usize>>(
    items: &[T],
    count: &mut Count,
    out: *mut T,
) -> ze_result_t {
    let mut given = items.len();
    if let room @ 1.. = (*count).try_into().unwrap_or(0)
        && !out.is_null()
    {
        given = given.min(room);
        // SAFETY: the caller vouches for the room.
        unsafe { out.copy_from_nonoverlapping(items.as_ptr(), given) };
    }
    *count = given.try_into().unwrap_or(*count);
    ZE_RESULT_SUCCESS
}

/// # Safety
/// `first` points to `count` items, unless that is zero.
unsafe fn slice<'a, T>(first: *const T, count: usize) -> &'a [T] {
    require!(count == 0 || !first.is_null(), "a list of {count} is null");
    // SAFETY: the caller vouches for the items.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(first, count) } }
}

/// # Safety
/// `text` is null or terminated.
unsafe fn string(text: *const c_char) -> String {
    // SAFETY: the caller vouches for the string.
    let text = (!text.is_null()).then(|| unsafe { std::ffi::CStr::from_ptr(text) });
    text.unwrap_or_default().to_string_lossy().into()
}

fn name_field(name: &[u8]) -> [c_char; 256] {
    std::array::from_fn(|index| name.get(index).map_or(0, |&byte| byte as c_char))
}

type Address = *mut c_void;
