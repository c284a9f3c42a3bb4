//! The capability database of the Unified Runtime.
