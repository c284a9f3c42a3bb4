//! The one error type.

use std::borrow::Cow;
use std::fmt;

use ur_sys::ResultCode;

/// The result of every fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong: the API's code, the driver's own code, and a message that names the cause.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, PartialEq, Eq)]
struct Details {
    code: ResultCode,
    driver_code: Option<i32>,
    message: Cow<'static, str>,
}

impl Error {
    /// An error that the runtime itself found.
    #[cold]
    pub fn new(code: ResultCode, message: impl Into<Cow<'static, str>>) -> Self {
        Self(Box::new(Details { code, driver_code: None, message: message.into() }))
    }

    /// An error that a driver returned. The message should give the driver's name for it.
    #[cold]
    pub fn driver(
        code: ResultCode,
        driver_code: i32,
        message: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self(Box::new(Details { code, driver_code: Some(driver_code), message: message.into() }))
    }

    /// The answer of a backend that cannot do `what`.
    #[cold]
    pub fn unsupported(what: &str) -> Self {
        Self::new(ResultCode::ERROR_UNSUPPORTED_FEATURE, format!("this backend has no {what}"))
    }

    /// The same error under another code, for callers who know better what it means.
    #[must_use]
    pub fn with_code(mut self, code: ResultCode) -> Self {
        self.0.code = code;
        self
    }

    /// The same error, with `context` put before its message.
    #[must_use]
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message).into();
        self
    }

    /// The code that a C caller gets.
    pub fn code(&self) -> ResultCode {
        self.0.code
    }

    /// The driver's own code, if the error came from a driver.
    pub fn driver_code(&self) -> Option<i32> {
        self.0.driver_code
    }

    /// The cause, in words.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub(crate) fn is_out_of_memory(&self) -> bool {
        matches!(
            self.code(),
            ResultCode::ERROR_OUT_OF_DEVICE_MEMORY
                | ResultCode::ERROR_OUT_OF_HOST_MEMORY
                | ResultCode::ERROR_OUT_OF_RESOURCES
                | ResultCode::ERROR_MEM_OBJECT_ALLOCATION_FAILURE
        )
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({:?})", self.message(), self.code())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Makes an [`Error`] from the name of a [`ResultCode`] and a format string.
#[macro_export]
macro_rules! error {
    ($code:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ResultCode::$code, ::std::format!($($message)+))
    };
}

/// Returns an [`error!`] unless a condition holds.
#[macro_export]
macro_rules! ensure {
    ($holds:expr, $($error:tt)+) => {
        if !$holds {
            return ::std::result::Result::Err($crate::error!($($error)+));
        }
    };
}
