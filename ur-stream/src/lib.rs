//! The Unified Runtime's backend for drivers built on streams.
