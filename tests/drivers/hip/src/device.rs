//! The devices, and which one each thread has current.

use std::cell::Cell;
use std::env;
use std::ffi::c_char;
use std::sync::LazyLock;

use hip_sys::*;
use ur_simulator::{memory, violation};

use crate::Outcome;

pub const COMPUTE_UNITS: u32 = 4;
pub const LARGEST_BLOCK: u32 = 1024;
pub const LARGEST_GRID: [u32; 3] = [i32::MAX as u32, 1 << 16, 1 << 16];
pub const SHARED_MEMORY: usize = 64 << 10;

pub static ARCHITECTURES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let all = env::var("UR_TEST_HIP_DEVICES").unwrap_or("gfx90a:sramecc+:xnack-,gfx1100".into());
    let visible = env::var("HIP_VISIBLE_DEVICES").ok();
    let is_visible = |index: usize| {
        visible.as_ref().is_none_or(|list| list.split(',').any(|item| item.parse() == Ok(index)))
    };
    let names = all.split_terminator(',').enumerate().filter(|&(index, _)| is_visible(index));
    names.map(|(_, name)| name.into()).collect()
});

thread_local! {
    static CURRENT: Cell<usize> = const { Cell::new(0) };
}

pub fn current() -> usize {
    CURRENT.get()
}

pub fn checked(device: i32) -> Outcome<usize> {
    ensure!(!ARCHITECTURES.is_empty(), hipErrorNoDevice);
    ensure!((0..ARCHITECTURES.len() as i32).contains(&device), hipErrorInvalidDevice);
    Ok(device as usize)
}

pub fn wavefront(architecture: &str) -> u32 {
    if architecture.starts_with("gfx9") { 64 } else { 32 }
}

fn write(to: &mut [c_char], text: &str) {
    to.fill(0);
    to[..text.len()].copy_from_slice(bytemuck::cast_slice(text.as_bytes()));
}

fn properties(device: usize) -> hipDeviceProp_tR0600 {
    let architecture = &ARCHITECTURES[device];
    let mut properties = hipDeviceProp_tR0600 {
        uuid: hipUUID { bytes: [b'0' as c_char + device as c_char; 16] },
        totalGlobalMem: memory::CAPACITY,
        totalConstMem: i32::MAX as usize,
        sharedMemPerBlock: SHARED_MEMORY,
        regsPerBlock: 1 << 16,
        warpSize: wavefront(architecture) as i32,
        maxThreadsPerBlock: LARGEST_BLOCK as i32,
        maxThreadsDim: [LARGEST_BLOCK as i32; 3],
        maxGridSize: LARGEST_GRID.map(|side| side as i32),
        multiProcessorCount: COMPUTE_UNITS as i32,
        clockRate: 1_700_000,
        memoryClockRate: 1_600_000,
        memoryBusWidth: 4096,
        l2CacheSize: 8 << 20,
        major: if wavefront(architecture) == 64 { 9 } else { 11 },
        hostNativeAtomicSupported: 1,
        managedMemory: 1,
        concurrentManagedAccess: 1,
        cooperativeLaunch: 1,
        // SAFETY: it is integers and raw pointers.
        ..unsafe { std::mem::zeroed() }
    };
    // Real boards may have no name, and so has any third one here.
    let names = ["HIP test device", "Second HIP test device"];
    write(&mut properties.name, names.get(device).unwrap_or(&""));
    write(&mut properties.gcnArchName, architecture);
    properties
}

entry_points! { Runtime:
    fn hipInit(flags: u32) {
        checked(0)?;
        ensure!(flags == 0, hipErrorInvalidValue);
    }

    fn hipRuntimeGetVersion(version: *mut i32) {
        let text = env::var("UR_TEST_HIP_VERSION").unwrap_or("70051831".into());
        *version = text.parse().unwrap_or_else(|_| violation!("{text:?} is no version"));
    }

    fn hipGetDeviceCount(count: *mut i32) {
        *count = ARCHITECTURES.len() as i32;
        checked(0)?;
    }

    fn hipGetDevicePropertiesR0600(out: *mut hipDeviceProp_tR0600, device: i32) {
        *out = properties(checked(device)?);
    }

    fn hipDeviceGetPCIBusId(out: *mut c_char, room: i32, device: i32) {
        let address = format!("0000:{:02x}:00.0", 0xc1 + checked(device)?);
        ensure!(room > address.len() as i32, hipErrorInvalidValue);
        write(std::slice::from_raw_parts_mut(out, room as usize), &address);
    }

    fn hipDevicePrimaryCtxRetain(context: *mut hipCtx_t, device: hipDevice_t) {
        *context = (0xC000 + checked(device)?) as _;
    }

    fn hipGetDevice(device: *mut i32) {
        checked(0)?;
        *device = current() as i32;
    }

    fn hipSetDevice(device: i32) {
        CURRENT.set(checked(device)?);
    }
}
