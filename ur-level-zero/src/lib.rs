//! The Level Zero backend.
