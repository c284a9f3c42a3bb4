//! The Unified Runtime's built-in CPU device.
