use std::ffi::{CStr, c_char};

use ur_core::{Adapter, Platform, Result};
use ur_sys::{ApiVersion, NativeHandle, PlatformInfo};

use super::{Runtime, record_error, text};
use crate::PlatformCalls;
use crate::marshal::{InfoOut, Out, OutList};

impl PlatformCalls for Runtime {
    fn platform_get(adapter: &Adapter, out: OutList<'_, Platform>) -> Result<()> {
        // A missing driver must not stop a caller's search; `urAdapterGetLastError` has the cause.
        let platforms = adapter.platforms().map_err(record_error).unwrap_or_default();
        out.write(platforms.iter().cloned());
        Ok(())
    }

    fn platform_get_info(platform: &Platform, query: PlatformInfo, out: InfoOut<'_>) -> Result<()> {
        out.bytes(platform.info_bytes(query)?)
    }

    fn platform_get_api_version(_: &Platform, out: Out<'_, ApiVersion>) -> Result<()> {
        out.write(ApiVersion::CURRENT);
        Ok(())
    }

    fn platform_get_native_handle(platform: &Platform, out: Out<'_, NativeHandle>) -> Result<()> {
        platform.native_handle().map(|handle| out.write(handle))
    }

    fn platform_get_backend_option(
        platform: &Platform,
        option: &CStr,
        out: Out<'_, *const c_char>,
    ) -> Result<()> {
        platform.compiler_option(text(option)?).map(|option| out.write(option.as_ptr()))
    }
}
