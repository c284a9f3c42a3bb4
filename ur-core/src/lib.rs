//! Backend traits and the safe objects of the Unified Runtime.
