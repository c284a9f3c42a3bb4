//! Queries.

use ur_runtime::sys::{DeviceInfo, DeviceUsmAccessCapabilityFlags as Usm, PlatformHandle};
use ur_runtime::{Feature, Object, ResultCode, device_info};

use crate::rig::{Outcome, Rig, refused};

tests! {
    every_answer_has_its_declared_type,
    answers_agree_with_each_other,
    answers_follow_the_features,
    an_image_for_another_target_is_refused,
}

fn every_answer_has_its_declared_type(rig: &Rig) -> Outcome {
    for &query in DeviceInfo::VALUES {
        match rig.device.info_bytes(query) {
            Ok(bytes) => assert!(query.format(&bytes).is_some(), "{query:?} is {bytes:?}"),
            Err(error) => assert_eq!(
                error.code(),
                ResultCode::ERROR_UNSUPPORTED_ENUMERATION,
                "{query:?}: {error}"
            ),
        }
    }
    assert_eq!(
        rig.device.info_bytes(DeviceInfo::NAME)?,
        [rig.device.name().as_bytes(), &[0]].concat()
    );
    Ok(())
}

fn answers_agree_with_each_other(rig @ Rig { device, .. }: &Rig) -> Outcome {
    assert_eq!(device.info(device_info::PLATFORM)?, PlatformHandle(device.platform().as_raw()));
    assert!(device.info(device_info::PARENT_DEVICE)?.is_null());
    assert!(device.info(device_info::MAX_COMPUTE_UNITS)? >= 1);
    assert!(device.info(device_info::MAX_WORK_GROUP_SIZE)? >= 64 || !rig.runs_kernels());
    assert_eq!(device.info(device_info::MAX_WORK_ITEM_SIZES)?.len(), 3);
    assert!(!device.info(device_info::MAX_WORK_GROUPS_3D)?.contains(&0));
    let memory = device.info(device_info::GLOBAL_MEM_SIZE)?;
    assert!((1..=memory).contains(&device.info(device_info::MAX_MEM_ALLOC_SIZE)?));
    assert!(device.info(device_info::GLOBAL_MEM_FREE).unwrap_or(0) <= memory);
    Ok(())
}

fn answers_follow_the_features(Rig { device, .. }: &Rig) -> Outcome {
    assert_eq!(
        device.info(device_info::GLOBAL_VARIABLE_SUPPORT)?,
        device.has(Feature::GlobalVariables)
    );
    assert_eq!(
        device.info(device_info::USM_DEVICE_SUPPORT)?.contains(Usm::ACCESS),
        device.has(Feature::UsmDevice)
    );
    assert_eq!(!device.info(device_info::IL_VERSION)?.is_empty(), device.has(Feature::IlProgram));
    let extensions = device.info(device_info::EXTENSIONS)?;
    assert_eq!(extensions.split(' ').any(|name| name == "cl_khr_fp64"), device.has(Feature::Fp64));
    Ok(())
}

fn an_image_for_another_target_is_refused(rig: &Rig) -> Outcome {
    let error = refused(rig.device.select_binary(&["abacus"]), ResultCode::ERROR_INVALID_BINARY);
    assert!(error.message().contains("abacus"), "{error}");
    Ok(())
}
