//! The edge of the library, where errors and panics become result codes.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use ur_core::{Error, Result};
use ur_sys::ResultCode;

use crate::calls::record_error;

/// Runs the body of an entry point.
#[inline(always)]
pub(crate) fn guard(body: impl FnOnce() -> Result<()>) -> ResultCode {
    let call = || body().map_or_else(record_error, |()| ResultCode::SUCCESS);
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(record_panic)
}

#[cold]
fn record_panic(payload: Box<dyn Any + Send>) -> ResultCode {
    let literal = payload.downcast_ref::<&str>().copied();
    let cause = literal.or_else(|| payload.downcast_ref::<String>().map(String::as_str));
    let message = format!("internal error: {}", cause.unwrap_or("a panic"));
    // The panic may have come from recording an error.
    catch_unwind(|| record_error(Error::new(ResultCode::ERROR_UNKNOWN, message)))
        .unwrap_or(ResultCode::ERROR_UNKNOWN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_and_panics_become_codes() {
        assert_eq!(guard(|| Ok(())), ResultCode::SUCCESS);
        assert_eq!(
            guard(|| Err(Error::unsupported("this"))),
            ResultCode::ERROR_UNSUPPORTED_FEATURE
        );
        assert_eq!(guard(|| panic!("on purpose")), ResultCode::ERROR_UNKNOWN);
    }
}
