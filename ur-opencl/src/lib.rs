//! The Unified Runtime's OpenCL backend.
