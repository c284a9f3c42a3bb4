//! The C layout of info answers, and the conveniences of the generated types.

use std::fmt::Debug;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ur_sys::*;

fn bytes(value: &impl InfoValue) -> Vec<u8> {
    value.with_bytes(<[u8]>::to_vec)
}

/// Reads `value` back from an odd address.
fn assert_round_trip<T: InfoValue + PartialEq + Debug>(value: T) {
    let shifted = [vec![0], bytes(&value)].concat();
    assert_eq!(T::from_bytes(&shifted[1..]), Some(value));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn answers_survive_a_round_trip(number: u64, sizes: Vec<usize>, flag: bool, text in "[^\0]*") {
        assert_round_trip(number);
        assert_round_trip(QueueFlags::from_bits_retain(number as u32));
        assert_round_trip(sizes);
        assert_round_trip(flag);
        assert_round_trip(text);
    }

    #[test]
    fn only_bytes_of_the_right_length_are_an_answer(bytes: Vec<u8>) {
        prop_assert_eq!(u32::from_bytes(&bytes).is_some(), bytes.len() == 4);
        prop_assert_eq!(bool::from_bytes(&bytes).is_some(), bytes.len() == 1);
        prop_assert_eq!(Vec::<u64>::from_bytes(&bytes).is_some(), bytes.len().is_multiple_of(8));
    }
}

#[test]
fn a_string_counts_its_terminator() {
    assert_eq!(bytes(&"cpu".to_owned()), b"cpu\0");
    assert_eq!(bytes(&String::new()), [0]);
}

#[test]
fn a_programs_il_is_bytes_and_not_a_string() {
    let _: Query<ProgramInfo, Vec<u8>> = program_info::IL;
    assert_eq!(ProgramInfo::IL.format(&[3, 0, 0xff]).unwrap(), "[3, 0, 255]");
}

#[test]
fn a_struct_answer_has_zeros_for_padding() {
    let desc = ExpCommandBufferDesc { is_in_order: 1, ..Default::default() };
    let mut expected = [0; 24];
    expected[..4].copy_from_slice(&ExpCommandBufferDesc::STYPE.0.to_ne_bytes());
    expected[17] = 1;
    assert_eq!(bytes(&desc), expected);
    let read = ExpCommandBufferDesc::from_bytes(&expected).unwrap();
    assert_eq!((read.stype, read.is_updatable, read.is_in_order), (desc.stype, 0, 1));
}

#[test]
fn an_answer_prints_in_its_declared_type() {
    assert_eq!(DeviceInfo::NAME.format(b"H100\0").unwrap(), "H100");
    assert_eq!(DeviceInfo::TYPE.format(&bytes(&DeviceType::GPU)).unwrap(), "UR_DEVICE_TYPE_GPU");
    assert_eq!(DeviceInfo::AVAILABLE.format(&[1]).unwrap(), "true");
    assert_eq!(DeviceInfo::FAN_SPEED.format(&bytes(&-1)).unwrap(), "-1");
    assert_eq!(DeviceInfo::MAX_WORK_GROUPS_3D.format(&bytes(&[1, 2, 3])).unwrap(), "[1, 2, 3]");
    assert_eq!(DeviceInfo::VENDOR_ID.format(&[0; 8]), None);
    assert_eq!(DeviceInfo(0x7777).format(&[0; 4]), None);
}

#[test]
fn values_have_their_c_names() {
    assert_eq!(ResultCode::ERROR_DEVICE_LOST.name(), Some("UR_RESULT_ERROR_DEVICE_LOST"));
    assert_eq!(ApiVersion::_0_11.name(), Some("UR_API_VERSION_0_11"));
    assert_eq!(format!("{:?}", Backend(99)), "Backend(99)");
}
