//! The Unified Runtime's C entry points.
