//! What the driver says of a GPU, as the HAL's capabilities and limits.

use std::ffi::CStr;

use cudarc::driver::sys::CUdevice_attribute::{self, *};
use cudarc::driver::sys::{CUdevice, CUuuid};
use falx_hal::{Capabilities, DeviceInfo, DeviceKind, Error, Result, SpirvVersion};

use crate::Nvrtc;
use crate::error::call;

/// Sub-groups and `f64` atomics need this compute capability.
const OLDEST: i32 = 60;

pub(crate) struct Description {
    pub device: CUdevice,
    pub info: DeviceInfo,
    /// Its compute capability: 90 for 9.0.
    pub architecture: i32,
}

/// Describes a GPU and loads a compiler for it, or says why Falx cannot use it.
pub(crate) fn describe(ordinal: i32, driver: (i32, i32)) -> Result<(Description, Nvrtc)> {
    let (mut device, mut name, mut memory) = (0, [0u8; 256], 0);
    let mut uuid = CUuuid { bytes: [0; 16] };
    // SAFETY: the ordinal is below the device count, and `name` has room for 255 bytes and a terminator.
    unsafe {
        call!(cuDeviceGet(&mut device, ordinal))?;
        call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
        call!(cuDeviceTotalMem_v2(&mut memory, device))?;
        call!(cuDeviceGetUuid_v2(&mut uuid, device))?;
    }
    let get = |attribute: CUdevice_attribute| {
        let mut value = 0;
        // SAFETY: the driver gave this device.
        unsafe { call!(cuDeviceGetAttribute(&mut value, attribute, device)) }.map(|()| value)
    };
    let size = |attribute: CUdevice_attribute| get(attribute).map(|value| value.max(1) as usize);
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
    let (major, minor) =
        (get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?, get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?);
    let architecture = 10 * major + minor;
    if architecture < OLDEST {
        return Err(Error::Unsupported(format!("{name} has compute capability {major}.{minor}, and Falx needs 6.0")));
    }
    let nvrtc = Nvrtc::load(Some(driver.0), architecture)?;

    let mut info = DeviceInfo::new(crate::NAME, name, DeviceKind::Gpu);
    info.platform = "NVIDIA CUDA".into();
    info.vendor = "NVIDIA".into();
    info.uuid = Some(uuid.bytes.map(|byte| u8::from_ne_bytes(byte.to_ne_bytes())));
    info.is_integrated = get(CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0;
    info.driver_version = format!("CUDA {}.{}, {nvrtc}, sm_{architecture}", driver.0, driver.1);
    info.compute_units = size(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
    info.sub_group_size = Some(size(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?);
    info.spirv_version = SpirvVersion { major: 1, minor: 3 };
    info.capabilities = Capabilities::F64
        | Capabilities::ATOMIC_64
        | Capabilities::ATOMIC_F32_ADD
        | Capabilities::ATOMIC_F64_ADD
        | Capabilities::ATOMIC_ORDERS_AND_SCOPES
        | Capabilities::EXACT_F32
        | Capabilities::SUB_GROUPS
        | Capabilities::SUB_GROUP_BALLOT
        | Capabilities::TIMESTAMPS
        | Capabilities::SEQUENCES
        | Capabilities::F16_CONVERSIONS
        | Capabilities::VECTOR_ACCESS
        | Capabilities::CONCURRENT_MEMORY_ACCESS;
    info.capabilities.set(Capabilities::PACKED_DOT, architecture >= 61);
    let of_ampere = Capabilities::BF16_CONVERSIONS | Capabilities::COOPERATIVE_MATRIX | Capabilities::ASYNC_COPIES;
    info.capabilities.set(of_ampere, architecture >= 80);
    info.capabilities.set(Capabilities::LOCAL_PRODUCTS, architecture == 90);
    let limits = &mut info.limits;
    (limits.memory_bytes, limits.max_allocation_bytes) = (memory as u64, memory as u64);
    limits.local_memory_bytes = size(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?
        .max(size(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?);
    limits.max_group_size = size(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
    limits.max_group_extent = [
        size(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
        size(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
        size(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
    ];
    limits.max_group_count = [
        size(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
        size(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
        size(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
    ];
    Ok((Description { device, info, architecture }, nvrtc))
}
