//! The least that a backend does: one device that has memory, copies and fills, and runs no kernels.

#[cfg(feature = "adapter")]
use ur_abi as _;
use ur_core::backend::{
    self, ALIGNMENT, Command, InfoTable, MemoryKind, Registration, Source, Ticket, host_memory,
};
use ur_core::capabilities::{Facts, RuleFile};
use ur_core::sys::{self, DeviceInfo, EventStatus, PlatformInfo, device_info, platform_info};
use ur_core::{DeviceType, Error, Event, Feature, FeatureSet, QueueFlags, Result};

const RULES: RuleFile = RuleFile::new("acme.toml", include_str!("../acme.toml"));

ur_core::inventory::submit! {
    Registration {
        name: "acme",
        kind: sys::Backend::UNKNOWN,
        rules: &RULES,
        implemented: FeatureSet::of(&[Feature::UsmHost, Feature::UsmDevice, Feature::UsmShared]),
        backend: &Acme,
    }
}

/// With no driver there is no state, so one type plays every part.
struct Acme;

impl backend::Backend for Acme {
    fn platforms(&self) -> Result<Vec<Box<dyn backend::Platform>>> {
        Ok(vec![Box::new(Self)])
    }
}

impl backend::Platform for Acme {
    fn describe(&self, info: &mut InfoTable<PlatformInfo>) -> Result<()> {
        info.set(platform_info::NAME, "Acme".into());
        info.set(platform_info::VENDOR_NAME, "Acme".into());
        info.set(platform_info::VERSION, "1.0".into());
        Ok(())
    }

    fn devices(&self) -> Result<Vec<Box<dyn backend::Device>>> {
        Ok(vec![Box::new(Self)])
    }

    fn create_context(&self, _: &[ur_core::Device]) -> Result<Box<dyn backend::Context>> {
        Ok(Box::new(Self))
    }
}

impl backend::Device for Acme {
    fn facts(&self) -> Result<Facts> {
        let attributes = [("banks".into(), 1)].into();
        Ok(Facts {
            name: "Acme Copier".into(),
            vendor: "Acme".into(),
            attributes,
            ..Facts::default()
        })
    }

    fn describe(&self, info: &mut InfoTable<DeviceInfo>) -> Result<()> {
        info.set(device_info::TYPE, DeviceType::MCA);
        info.set(device_info::MAX_COMPUTE_UNITS, 1);
        info.set(device_info::GLOBAL_MEM_SIZE, host_memory::installed() as u64);
        info.set(device_info::MAX_MEM_ALLOC_SIZE, host_memory::installed() as u64);
        info.set(device_info::MEM_BASE_ADDR_ALIGN, ALIGNMENT as u32 * 8);
        Ok(())
    }

    fn binary_targets(&self) -> &[&str] {
        &[]
    }
}

impl backend::Context for Acme {
    fn allocate(&self, kind: MemoryKind, _device: usize, size: usize) -> Result<usize> {
        host_memory::allocate(kind, size)
    }

    unsafe fn free(&self, _: MemoryKind, _device: usize, block: usize, size: usize) -> Result<()> {
        // SAFETY: the core gives back what `allocate` returned.
        unsafe { host_memory::free(block, size) };
        Ok(())
    }

    fn create_queue(&self, _device: usize, _: QueueFlags) -> Result<Box<dyn backend::Queue>> {
        Ok(Box::new(Self))
    }

    fn create_program(&self, _: &Source) -> Result<Box<dyn backend::Program>> {
        Err(Error::unsupported("programs"))
    }
}

/// A command is complete when `submit` returns, so there is never anything to wait for.
impl backend::Queue for Acme {
    unsafe fn submit(&self, command: &Command<'_>, _after: &[Event], _: bool) -> Result<Ticket> {
        // SAFETY: the core's caller vouches for the memory.
        unsafe {
            match *command {
                Command::Copy { to, from, size } => host_memory::copy(to.raw(), from.raw(), size),
                Command::CopyRect { to, from, rect } => rect.rows().for_each(|(written, read)| {
                    host_memory::copy(to.raw() + written, from.raw() + read, rect.extent[0]);
                }),
                Command::Fill { to, pattern, size } => host_memory::fill(to.raw(), pattern, size),
                // Markers, barriers and hints. The rest need kernels or features that it lacks.
                _ => {}
            }
        }
        Ok(Ticket::default())
    }

    fn finish(&self) -> Result<()> {
        Ok(())
    }

    fn is_empty(&self) -> Result<bool> {
        Ok(true)
    }

    unsafe fn status(&self, _: Ticket) -> Result<EventStatus> {
        Ok(EventStatus::COMPLETE)
    }

    unsafe fn wait(&self, _: Ticket) -> Result<()> {
        Ok(())
    }

    unsafe fn release(&self, _: Ticket) {}
}
