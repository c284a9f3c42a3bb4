//! The oneAPI Unified Runtime, with a Cargo feature per backend.
