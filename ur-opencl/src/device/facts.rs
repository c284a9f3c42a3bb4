//! What the capability rules test. A query that the device defines and fails is an error.

use ur_core::Result;
use ur_core::capabilities::Facts;

use super::{Device, Version};
use crate::driver::cl;
use crate::platform::names;

impl Device {
    pub(super) fn gather_facts(&mut self) -> Result<()> {
        self.kind = self.ask(cl::CL_DEVICE_TYPE)?;
        self.facts = Facts {
            name: self.ask(cl::CL_DEVICE_NAME)?,
            vendor: self.ask(cl::CL_DEVICE_VENDOR)?,
            vendor_id: self.ask(cl::CL_DEVICE_VENDOR_ID)?,
            device_version: self.ask(cl::CL_DEVICE_VERSION)?,
            platform_version: self.driver.version.clone(),
            driver_version: self.ask(cl::CL_DRIVER_VERSION)?,
            device_extensions: names(&self.ask::<String>(cl::CL_DEVICE_EXTENSIONS)?),
            platform_extensions: self.driver.extension_names.clone(),
            ..Facts::default()
        };
        self.version = self.version.min(Version::supported(&self.facts.device_version)?);
        let attributes = self.attributes()?.into_iter();
        self.facts.attributes = attributes.map(|(name, value)| (name.into(), value)).collect();
        Ok(())
    }

    pub(super) fn il_version(&self) -> Result<String> {
        let defined = self.version >= Version(2, 1) || self.lists("cl_khr_il_program");
        self.ask_if(defined, cl::CL_DEVICE_IL_VERSION)
    }

    pub(super) fn usm_access(&self, name: cl::cl_device_info) -> Result<cl::cl_bitfield> {
        self.ask_if(self.lists("cl_intel_unified_shared_memory"), name)
    }

    fn attributes(&self) -> Result<Vec<(&'static str, i64)>> {
        let since_2_1 = self.version >= Version(2, 1);
        let number = |name| self.ask::<u32>(name).map(i64::from);
        let bit = |bits: cl::cl_bitfield, bit: cl::cl_bitfield| i64::from(bits & bit != 0);
        let usm = |name| {
            self.usm_access(name).map(|bits| bit(bits, cl::CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL))
        };
        let shared = self.usm_access(cl::CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL)?;
        let queues = self.ask(cl::CL_DEVICE_QUEUE_PROPERTIES)?;
        let kernels = self.ask(cl::CL_DEVICE_EXECUTION_CAPABILITIES)?;
        let clocks = self.ask_if(
            self.lists("cl_khr_kernel_clock"),
            cl::CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR,
        )?;
        let sub_groups: u32 = self.ask_if(since_2_1, cl::CL_DEVICE_MAX_NUM_SUB_GROUPS)?;
        let timer: u64 =
            if since_2_1 { self.driver.ask(cl::CL_PLATFORM_HOST_TIMER_RESOLUTION)? } else { 0 };
        let il = self.il_version()?;
        let spirv = il.split_whitespace().filter(|name| name.starts_with("SPIR-V"));
        let variables = self.driver.extensions.clGetDeviceGlobalVariablePointerINTEL;
        Ok(vec![
            ("cpu", self.is(cl::CL_DEVICE_TYPE_CPU).into()),
            ("gpu", self.is(cl::CL_DEVICE_TYPE_GPU).into()),
            ("il_versions", spirv.count() as i64),
            ("linker_available", number(cl::CL_DEVICE_LINKER_AVAILABLE)?),
            ("native_kernels", bit(kernels, cl::CL_EXEC_NATIVE_KERNEL)),
            ("global_variable_pointer", variables.is_some().into()),
            ("out_of_order_queue", bit(queues, cl::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)),
            ("host_timer_resolution", timer.try_into().unwrap_or(i64::MAX)),
            ("max_num_sub_groups", sub_groups.into()),
            ("max_sub_devices", number(cl::CL_DEVICE_PARTITION_MAX_SUB_DEVICES)?),
            ("image_support", number(cl::CL_DEVICE_IMAGE_SUPPORT)?),
            ("clock_sub_group", bit(clocks, cl::CL_DEVICE_KERNEL_CLOCK_SCOPE_SUB_GROUP_KHR)),
            ("clock_work_group", bit(clocks, cl::CL_DEVICE_KERNEL_CLOCK_SCOPE_WORK_GROUP_KHR)),
            ("clock_device", bit(clocks, cl::CL_DEVICE_KERNEL_CLOCK_SCOPE_DEVICE_KHR)),
            ("usm_host", usm(cl::CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL)?),
            ("usm_device", usm(cl::CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL)?),
            ("usm_shared", bit(shared, cl::CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL)),
            (
                "usm_shared_concurrent",
                bit(shared, cl::CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ACCESS_INTEL),
            ),
            ("usm_cross_shared", usm(cl::CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL)?),
            ("usm_system_shared", usm(cl::CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL)?),
        ])
    }
}
