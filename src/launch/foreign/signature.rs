//! What a foreign entry point takes, and what it needs of its device.

use std::fmt;

use falx_spirv_decode::{self as decode, Capability, Module, Space, Type, ValueKind};

use crate::{Capabilities, DeviceInfo, ErrorKind};

/// The kind of an error, and its reason.
type Refused = (ErrorKind, String);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Parameter {
    Buffer,
    Local,
    /// A scalar of this many bytes.
    Scalar(u8),
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Buffer => f.write_str("a buffer"),
            Self::Local => f.write_str("local memory"),
            Self::Scalar(bytes) => write!(f, "a scalar of {} bits", 8 * bytes),
        }
    }
}

#[derive(Clone)]
pub(super) struct Signature {
    pub parameters: Vec<Parameter>,
    /// The work-group size that the kernel requires, if any, with the fastest dimension first.
    pub group_size: Option<[usize; 3]>,
    /// The bytes of local memory that the kernel is known to declare.
    pub local_bytes: usize,
}

impl Signature {
    pub fn read(words: &[u32], entry_point: &str, device: &DeviceInfo) -> Result<Self, Refused> {
        if !device.capabilities.contains(Capabilities::FOREIGN_SPIRV) {
            return Err(unsupported("it lacks FOREIGN_SPIRV, and takes only the kernels that Falx compiles"));
        }
        let module = decode::decode(words).map_err(|error| match error {
            decode::Error::Malformed(_) => (ErrorKind::Build, error.to_string()),
            decode::Error::Unsupported(what) => unsupported(format!("not supported: {what}")),
        })?;
        let Some(entry) = module.entry_points.iter().find(|entry| entry.name == entry_point) else {
            let names: Vec<&str> = module.entry_points.iter().map(|entry| entry.name.as_str()).collect();
            return Err((ErrorKind::Build, format!("the module has no such kernel; it has {names:?}")));
        };
        check_needs(&module, device)?;

        let parameter = |(index, &value): (usize, &decode::ValueId)| match module.types[module[value].ty] {
            Type::Pointer(Space::Global | Space::Constant, _) => Ok(Parameter::Buffer),
            Type::Pointer(Space::Local, _) => Ok(Parameter::Local),
            Type::Int(bits) | Type::Float(bits) => Ok(Parameter::Scalar(bits / 8)),
            _ => Err(unsupported(format!("parameter {index} is neither a number nor a pointer to memory"))),
        };
        let parameters = module.functions[entry.function.0].parameters.iter().enumerate().map(parameter);
        let parameters: Vec<Parameter> = parameters.collect::<Result<_, _>>()?;
        let size = |parameter: &Parameter| match *parameter {
            Parameter::Buffer => 16,
            Parameter::Local => 8,
            Parameter::Scalar(bytes) => usize::from(bytes),
        };
        let (bytes, limit) = (parameters.iter().map(size).sum::<usize>(), device.limits.max_argument_bytes);
        if bytes > limit {
            return Err((ErrorKind::Limit, format!("its arguments take {bytes} bytes, and the limit is {limit}")));
        }
        // In a module with several kernels a variable may belong to another, so the driver must check the total.
        let local_bytes = if module.entry_points.len() == 1 { local_bytes(&module) } else { 0 };
        Ok(Self { parameters, group_size: entry.group_size.map(|size| size.map(|n| n as usize)), local_bytes })
    }
}

fn unsupported(why: impl Into<String>) -> Refused {
    (ErrorKind::Unsupported, why.into())
}

fn local_bytes(module: &Module) -> usize {
    let bytes = module.values.iter().map(|value| match value.kind {
        ValueKind::Variable(it) if it.space == Space::Local => module.types.layout(it.ty).bytes as usize,
        _ => 0,
    });
    bytes.sum()
}

fn check_needs(module: &Module, device: &DeviceInfo) -> Result<(), Refused> {
    let ((major, minor), newest) = (module.version, device.spirv_version);
    if (major, minor) > (newest.major, newest.minor) {
        let (a, b) = (newest.major, newest.minor);
        return Err(unsupported(format!("it is SPIR-V {major}.{minor}, and this device takes up to {a}.{b}")));
    }
    let lacks = |capability: &&Capability| {
        let needed = match capability {
            Capability::Float64 => Capabilities::F64,
            Capability::Int64Atomics => Capabilities::ATOMIC_64,
            Capability::AtomicFloat32AddEXT => Capabilities::ATOMIC_F32_ADD,
            Capability::AtomicFloat64AddEXT => Capabilities::ATOMIC_F64_ADD,
            Capability::GroupNonUniformShuffle => Capabilities::SUB_GROUPS,
            Capability::SubgroupShuffleINTEL => Capabilities::INTEL_SUB_GROUPS,
            _ => Capabilities::empty(),
        };
        !device.capabilities.contains(needed)
    };
    match module.capabilities.iter().find(lacks) {
        Some(capability) => {
            Err(unsupported(format!("it needs the capability {capability:?}, which this device lacks")))
        }
        None => Ok(()),
    }
}
