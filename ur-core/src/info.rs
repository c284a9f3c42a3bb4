//! Answers to info queries, stored as the C API hands them out.

use std::collections::BTreeMap;
use std::fmt::Debug;

use ur_sys::{InfoValue, Query};

use crate::{Result, error};

/// The answers of one platform or device. A query that has none is reported as unsupported.
#[derive(Clone)]
pub struct InfoTable<Id>(BTreeMap<Id, Vec<u8>>);

impl<Id> Default for InfoTable<Id> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<Id: Copy + Debug + Ord> InfoTable<Id> {
    /// Sets or replaces an answer.
    pub fn set<T: InfoValue>(&mut self, query: Query<Id, T>, value: T) {
        self.set_bytes(query.id, value.with_bytes(<[u8]>::to_vec));
    }

    /// Sets an answer that is already laid out as the query's type.
    pub fn set_bytes(&mut self, id: Id, bytes: Vec<u8>) {
        self.0.insert(id, bytes);
    }

    /// An answer that was set earlier.
    pub fn get<T: InfoValue>(&self, query: Query<Id, T>) -> Result<T> {
        decode(query.id, self.bytes(query.id)?)
    }

    pub(crate) fn bytes(&self, id: Id) -> Result<&[u8]> {
        let answer = self.0.get(&id).map(Vec::as_slice);
        answer.ok_or_else(|| error!(ERROR_UNSUPPORTED_ENUMERATION, "the driver has no {id:?}"))
    }
}

pub(crate) fn decode<T: InfoValue>(id: impl Debug, bytes: &[u8]) -> Result<T> {
    T::from_bytes(bytes).ok_or_else(|| {
        error!(ERROR_INVALID_SIZE, "an answer of {} bytes does not fit {id:?}", bytes.len())
    })
}
