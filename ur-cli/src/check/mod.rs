//! `ur check`: runs a kernel and copies on each device, and verifies the results.

use std::io::{self, Write};

use anyhow::{Context as _, Result, ensure};
use ur_runtime::{
    Arg, Buffer, Context, Device, Feature, Kernel, NdRange, Queue, QueueFlags, Slice, Usm, UsmKind,
};

use crate::images::Images;
use crate::{devices, table};

const COUNT: usize = 1 << 20;
const FACTOR: u32 = 3;
const ADDEND: u32 = 7;

const IMAGES: Images = Images {
    source: include_str!("kernel.c"),
    spirv: include_bytes!("generated/kernel.spv"),
    ptx: include_bytes!("generated/kernel.ptx"),
    #[cfg(feature = "cpu")]
    cpu: cpu_module,
};

/// Answers whether there is a device, and all give the right results.
pub fn run(out: &mut impl Write) -> Result<bool> {
    let devices = devices::visible(|_| true)?;
    if devices.is_empty() {
        writeln!(io::stderr(), "ur: there is no device; `ur doctor` says why")?;
        return Ok(false);
    }
    let outcomes: Vec<_> = devices.iter().map(check).collect();
    let row = |(device, outcome): (&Device, &Result<String>)| {
        let (verdict, detail) = outcome
            .as_ref()
            .map_or_else(|error| ("FAIL", format!("{error:#}")), |what| ("ok", what.clone()));
        vec![verdict.into(), devices::label(device), device.name().into(), detail]
    };
    table::print(out, devices.iter().zip(&outcomes).map(row))?;
    Ok(outcomes.iter().all(Result::is_ok))
}

/// Says what was checked.
fn check(device: &Device) -> Result<String> {
    let context = Context::new(std::slice::from_ref(device))?;
    let queue = Queue::new(&context, device, QueueFlags::empty())?;
    let kernel = IMAGES
        .program(&context, device)?
        .map(|program| program.build("").and_then(|()| program.kernel("scale")));
    let kernel = kernel.transpose().context("building the kernel")?;

    let buffer = Buffer::new(&context, COUNT * size_of::<u32>())?;
    exercise(&queue, kernel.as_ref(), buffer.all(), buffer.arg()).context("on a buffer")?;
    let mut memories = vec!["a buffer"];
    for (feature, kind, name) in [
        (Feature::UsmDevice, UsmKind::Device, "device USM"),
        (Feature::UsmHost, UsmKind::Host, "host USM"),
        (Feature::UsmShared, UsmKind::Shared, "shared USM"),
    ] {
        if device.has(feature) {
            let usm = Usm::new(&context, device, kind, COUNT)?;
            exercise(&queue, kernel.as_ref(), usm.all(), usm.arg())
                .with_context(|| format!("on {name}"))?;
            memories.push(name);
        }
    }
    let work = if kernel.is_some() {
        "kernel, copies and fill"
    } else {
        "copies and fill (no kernel for its target)"
    };
    Ok(format!("{work} on {}", memories.join(", ")))
}

#[cfg(feature = "cpu")]
fn cpu_module() -> ur_runtime::cpu::Module {
    ur_runtime::cpu::Module::new("ur check").kernel("scale", 3, |group| {
        let (data, factor, addend) = (group.pointer::<u32>(0), group.value(1), group.value(2));
        for item in group.items() {
            // SAFETY: the launch has one work-item for each value.
            let value = unsafe { &mut *data.add(item.global[0]) };
            *value = value.wrapping_mul(factor).wrapping_add(addend);
        }
    })
}

/// Uploads values, copies the first quarter over the second, fills the third, and scales them all.
fn exercise(
    queue: &Queue,
    kernel: Option<&Kernel>,
    memory: Slice<'_, u32>,
    arg: Arg<'_>,
) -> Result<()> {
    const QUARTER: usize = COUNT / 4;
    let mut expected: Vec<u32> = (0..COUNT as u32).map(|at| at.wrapping_mul(0x9e37_79b1)).collect();
    queue.write(memory, &expected)?;
    queue.copy(memory.slice(QUARTER..2 * QUARTER)?, memory.slice(..QUARTER)?, &[])?;
    expected.copy_within(..QUARTER, QUARTER);
    queue.fill(memory.slice(2 * QUARTER..3 * QUARTER)?, 0x0102_0304, &[])?;
    expected[2 * QUARTER..3 * QUARTER].fill(0x0102_0304);
    if let Some(kernel) = kernel {
        // SAFETY: these are the kernel's arguments, and there is a value for each work-item.
        unsafe {
            queue.launch(
                kernel,
                &NdRange::new(&[COUNT]),
                &[arg, Arg::value(&FACTOR), Arg::value(&ADDEND)],
                &[],
            )
        }?;
        expected
            .iter_mut()
            .for_each(|value| *value = value.wrapping_mul(FACTOR).wrapping_add(ADDEND));
    }
    compare(&queue.read(memory)?, &expected)
}

fn compare(seen: &[u32], expected: &[u32]) -> Result<()> {
    for (at, (seen, expected)) in seen.iter().zip(expected).enumerate() {
        ensure!(seen == expected, "value {at} is {seen}, not {expected}");
    }
    Ok(())
}

#[cfg(all(test, feature = "cpu"))]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_that_does_nothing_is_caught() -> Result<()> {
        let device = "native_cpu:0".parse::<ur_runtime::Selector>()?.devices().remove(0);
        let context = Context::new(std::slice::from_ref(&device))?;
        let idle = ur_runtime::cpu::Module::new("idle").kernel("scale", 3, |_| ()).register();
        let program = ur_runtime::Program::from_binary(&context, &device, &idle)?;
        program.build("")?;
        let queue = Queue::new(&context, &device, QueueFlags::empty())?;
        let buffer = Buffer::new(&context, COUNT * size_of::<u32>())?;
        let outcome = exercise(&queue, Some(&program.kernel("scale")?), buffer.all(), buffer.arg());
        assert_eq!(outcome.unwrap_err().to_string(), "value 0 is 0, not 7");
        Ok(())
    }
}
