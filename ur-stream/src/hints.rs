//! Advice about managed memory, in the words that the drivers have.

use ur_core::sys::UsmAdviceFlags as Advice;

/// A property of managed memory that a driver can set or clear.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    /// Readers get copies of their own.
    ReadMostly,
    /// It stays in one place.
    PreferredLocation,
    /// It stays mapped for one place, wherever it is.
    AccessedBy,
    /// It is coherent only between commands.
    NonCoherent,
}

/// What `advice` comes to for a device: each hint, whether it is set, and the place that it is
/// about, with `None` for the host.
pub fn hints(advice: Advice, device: usize) -> impl Iterator<Item = (Hint, bool, Option<usize>)> {
    use Hint::*;
    let (device, host) = (Some(device), None);
    // The default undoes all other advice, so it comes first.
    [
        (Advice::CLEAR_READ_MOSTLY | Advice::DEFAULT, (ReadMostly, false, device)),
        (Advice::CLEAR_PREFERRED_LOCATION | Advice::DEFAULT, (PreferredLocation, false, device)),
        (Advice::CLEAR_PREFERRED_LOCATION_HOST, (PreferredLocation, false, host)),
        (Advice::CLEAR_ACCESSED_BY_DEVICE | Advice::DEFAULT, (AccessedBy, false, device)),
        (Advice::CLEAR_ACCESSED_BY_HOST | Advice::DEFAULT, (AccessedBy, false, host)),
        (Advice::CLEAR_NON_COHERENT_MEMORY | Advice::DEFAULT, (NonCoherent, false, device)),
        (Advice::SET_READ_MOSTLY, (ReadMostly, true, device)),
        (Advice::SET_PREFERRED_LOCATION, (PreferredLocation, true, device)),
        (Advice::SET_PREFERRED_LOCATION_HOST, (PreferredLocation, true, host)),
        (Advice::SET_ACCESSED_BY_DEVICE, (AccessedBy, true, device)),
        (Advice::SET_ACCESSED_BY_HOST, (AccessedBy, true, host)),
        (Advice::SET_NON_COHERENT_MEMORY, (NonCoherent, true, device)),
    ]
    .into_iter()
    .filter_map(move |(flags, hint)| advice.intersects(flags).then_some(hint))
}
