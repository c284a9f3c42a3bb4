//! The Unified Runtime's CUDA backend.
