//! Outputs write exactly what the caller has room for, and chains are searched by `stype`.

use std::ptr::{from_ref, null, null_mut};
use std::rc::Rc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ur_abi::marshal::{InfoOut, OutList, find_in_chain};
use ur_sys::*;

const UNTOUCHED: u8 = 0xaa;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn an_answer_is_written_whole_or_not_at_all(text in "[a-z]{0,20}", capacity in 1..32usize) {
        let (mut buffer, mut size) = ([UNTOUCHED; 32], 0);
        // SAFETY: the buffer has room for `capacity` bytes.
        let out = unsafe { InfoOut::new(capacity, buffer.as_mut_ptr().cast(), &mut size) };
        let fits = out.is_ok_and(|out| out.answer(device_info::NAME, &text).is_ok());
        prop_assert_eq!(fits, capacity > text.len());
        let mut expected = if fits { [text.as_bytes(), &[0]].concat() } else { Vec::new() };
        prop_assert_eq!(size, expected.len());
        expected.resize(buffer.len(), UNTOUCHED);
        prop_assert_eq!(expected, buffer);
    }

    #[test]
    fn a_list_is_cut_to_fit_and_counted_whole(len in 0..8u8, capacity in 0..8u8) {
        let (mut array, mut total) = ([UNTOUCHED; 8], 0);
        // SAFETY: the array has room for `capacity` items.
        unsafe { OutList::new(capacity.into(), array.as_mut_ptr(), &mut total) }.write(0..len);
        let mut expected = Vec::from_iter(0..len.min(capacity));
        expected.resize(array.len(), UNTOUCHED);
        prop_assert_eq!((expected, total), (array.to_vec(), len.into()));
    }
}

#[test]
fn counting_a_list_hands_out_no_references() {
    let (object, mut total) = (Rc::new(()), 0);
    // SAFETY: there is no array, and `total` may be written.
    unsafe { OutList::new(4, null_mut(), &mut total) }.write([object.clone(), object.clone()]);
    assert_eq!((total, Rc::strong_count(&object)), (2, 1));
}

#[test]
fn a_chain_is_searched_past_unknown_structs() {
    let wanted = UsmAllocLocationDesc { location: 7, ..Default::default() };
    let unknown = BaseDesc { stype: StructureType(0x7777), next: from_ref(&wanted).cast() };
    let start = from_ref(&unknown).cast();
    // SAFETY: the chain is the two structs above.
    unsafe {
        assert_eq!(find_in_chain::<UsmAllocLocationDesc>(start).unwrap().location, 7);
        assert!(find_in_chain::<UsmHostDesc>(start).is_none());
        assert!(find_in_chain::<UsmHostDesc>(null()).is_none());
    }
}
