//! The types of the Unified Runtime's C API.
