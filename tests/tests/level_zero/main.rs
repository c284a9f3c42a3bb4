//! The Level Zero backend under real loaders: on `tests/drivers/level_zero`, and on Intel's driver
//! with no GPU. `docs/backends/level-zero.md` lists the packages that these tests need.

mod calls;
mod devices;
mod doctor;
mod faults;
mod header;
mod intel;
mod ordering;
mod programs;
mod setup;

use setup::{Loader, Setup};
use ur_runtime::{
    Adapter, Arg, Context, Device, Event, Kernel, NdRange, Queue, QueueFlags, Result, Usm, UsmKind,
};
use ur_tests::isolation::{succeed, suite};

const OUT_OF_ORDER: QueueFlags = QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE;

fn adapter() -> &'static Adapter {
    ur_runtime::adapters().iter().find(|adapter| adapter.name() == "level_zero").unwrap()
}

fn devices() -> Vec<Device> {
    let devices: Vec<_> = adapter().devices().cloned().collect();
    assert!(!devices.is_empty(), "there is no device: {:?}", adapter().diagnose());
    devices
}

/// A queue on the first device, in a new context of that device alone.
fn new_queue(flags: QueueFlags) -> Result<Queue> {
    let devices = devices();
    Queue::new(&Context::new(&devices[..1])?, &devices[0], flags)
}

fn array(queue: &Queue, kind: UsmKind, values: &[u32]) -> Result<Usm<u32>> {
    let array = Usm::new(queue.context(), queue.device(), kind, values.len())?;
    queue.write(array.all(), values).map(|()| array)
}

fn kernel(context: &Context, name: &str) -> Result<Kernel> {
    ur_tests::kernels::MAIN.build(context)?.kernel(name)
}

fn launch(
    queue: &Queue,
    kernel: &Kernel,
    items: usize,
    args: &[Arg],
    after: &[Event],
) -> Result<Event> {
    // SAFETY: the tests give each kernel what it declares, or something that is refused.
    unsafe { queue.launch(kernel, &NdRange::new(&[items]), args, after) }
}

/// Launches `stir` with no event, to triple each value and add to it.
fn stir(queue: &Queue, kernel: &Kernel, data: &Usm<u32>, addend: u32) -> Result<()> {
    let (range, args) =
        (NdRange::new(&[data.len()]), [data.arg(), Arg::value(&3u32), Arg::value(&addend)]);
    // SAFETY: these are the arguments of `stir`.
    unsafe { queue.submit().launch(kernel, &range, &args, &Default::default()) }.map(drop)
}

#[track_caller]
fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} are not all in: {text}");
}

fn pass_the_suite(setup: Setup) {
    let mut command = suite();
    setup.apply(command.arg("level_zero:0::").env("ONEAPI_DEVICE_SELECTOR", "level_zero:*"));
    let printed = succeed(&mut command);
    assert_says(&printed, &["a_buffer_follows_its_commands_between_devices"]);
    setup.check(&printed);
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn the_suite_passes_with_counter_based_events() {
    pass_the_suite(Setup::NEW);
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn the_suite_passes_with_pooled_events() {
    pass_the_suite(Setup::OLD);
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn the_suite_passes_on_devices_that_are_no_peers() {
    pass_the_suite(Setup::STRANGERS);
}

#[test]
#[cfg_attr(not(feature = "all-drivers"), ignore = "needs --all-drivers")]
fn the_suite_passes_under_a_loader_older_than_the_driver() {
    pass_the_suite(Setup { loader: Loader::Debian, ..Setup::NEW });
}
