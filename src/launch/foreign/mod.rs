//! Kernels from SPIR-V that Falx did not make.

mod offsets;
mod signature;

use std::fmt;
use std::sync::Arc;

use falx_hal as hal;
use falx_runtime::{LaunchList, Requirement, invalid};

use self::signature::{Parameter, Signature};
use super::geometry::{self, Coarsening, Role};
use super::range::{NdRange, Space};
use super::raw::{RawArgument, RawKernel};
use crate::kernel::trace::Packed;
use crate::{AccessMode, Accessor, Device, Element, Error, ErrorKind, Result, Scalar};

/// An entry point of a SPIR-V module for OpenCL, such as clang and `llvm-spirv` make, built for one device.
///
/// ```no_run
/// use falx::{Buffer, NdRange, Queue, SpirvArgument, SpirvKernel};
///
/// # let words: Vec<u32> = Vec::new();
/// // kernel void scale(global float *data, float factor) { data[get_global_id(0)] *= factor; }
/// let (queue, data) = (Queue::new()?, Buffer::from(vec![1.0f32; 256]));
/// let arguments = [SpirvArgument::buffer(data.read_write()), SpirvArgument::scalar(2.0f32)];
/// // SAFETY: clang made the module, and each work-item touches its own element of `data` alone.
/// unsafe {
///     let scale = SpirvKernel::new(queue.device(), &words, "scale")?;
///     queue.launch_spirv(NdRange::new(256, 64), &scale, &arguments)?;
/// }
/// # falx::Result::<()>::Ok(())
/// ```
#[derive(Clone)]
pub struct SpirvKernel {
    raw: RawKernel,
    signature: Signature,
}

impl SpirvKernel {
    /// Builds the entry point of this name.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](ErrorKind::Unsupported) if the device lacks
    /// [`FOREIGN_SPIRV`](crate::Capabilities::FOREIGN_SPIRV) or something that the module uses, or if Falx does not
    /// know one of its instructions or cannot pass one of its parameters. [`Build`](ErrorKind::Build) if the module is
    /// malformed or has no such entry point.
    ///
    /// # Safety
    ///
    /// Falx checks the module's structure and types, but not every rule of SPIR-V, and a driver may do anything with
    /// a module that breaks one. So the module is valid, or the device is a reference device.
    pub unsafe fn new(device: &Device, words: &[u32], entry_point: &str) -> Result<Self> {
        let info = device.info();
        let refusal = |(kind, why)| Error::new(kind, format!("cannot run `{entry_point}` on {}: {why}", info.name));
        let signature = Signature::read(words, entry_point, info).map_err(refusal)?;
        let outer = format!("falx_{entry_point}");
        let words = offsets::wrap(words, entry_point, &outer)
            .ok_or_else(|| refusal((ErrorKind::Build, "malformed SPIR-V: its entry point is incomplete".into())))?;
        // SAFETY: the caller vouches for the module, wrapping keeps it valid, and its needs have been checked.
        Ok(Self { raw: unsafe { RawKernel::build(device, &words, &outer, entry_point) }?, signature })
    }

    /// The name of its entry point.
    pub fn name(&self) -> &str {
        self.raw.name
    }

    /// The device that it was built for.
    pub fn device(&self) -> &Device {
        &self.raw.device
    }

    /// Validates a launch on `device`, and returns it with its operands.
    pub(crate) fn launch_list<'a, const D: usize>(
        &self,
        device: &Device,
        range: NdRange<D>,
        arguments: &[SpirvArgument<'a>],
    ) -> Result<(Arc<LaunchList>, Vec<Requirement<'a>>)> {
        if device != self.device() {
            let (name, built) = (self.name(), self.device());
            return Err(invalid(format!("`{name}` was built for another device, {built}; build it for {device}")));
        }
        let groups = self.groups(&Space {
            global: range.global()[..].into(),
            local: Some(range.local()[..].into()),
            section: None,
        })?;
        let (operands, arguments) = self.bind(arguments)?;
        Ok((self.raw.launch_list(groups, &arguments), operands))
    }

    /// Returns the operands, and the arguments for the wrapper: those given, then the offset of each buffer.
    fn bind<'a>(&self, given: &[SpirvArgument<'a>]) -> Result<(Vec<Requirement<'a>>, Vec<RawArgument>)> {
        let (parameters, invalid) = (&self.signature.parameters, |why| self.raw.refusal(ErrorKind::Invalid, why));
        if parameters.len() != given.len() {
            return Err(invalid(format!("it takes {} arguments, and was given {}", parameters.len(), given.len())));
        }
        let (mut operands, mut arguments, mut local_bytes) = (Vec::new(), Vec::new(), self.signature.local_bytes);
        for (index, (&wanted, argument)) in parameters.iter().zip(given).enumerate() {
            if wanted != argument.parameter() {
                return Err(invalid(format!("argument {index} must be {wanted}, and is {}", argument.parameter())));
            }
            arguments.push(match argument.0 {
                Given::Buffer(requirement) if !is_contiguous(&requirement) => {
                    return Err(invalid(format!("argument {index} has gaps between its rows; pass whole rows")));
                }
                Given::Buffer(requirement) => {
                    operands.push(requirement);
                    RawArgument::Memory(operands.len() - 1)
                }
                Given::Local(bytes) => {
                    let bytes = bytes.max(1).checked_next_multiple_of(16).unwrap_or(usize::MAX);
                    local_bytes = local_bytes.saturating_add(bytes);
                    RawArgument::Plain(hal::Argument::Local(bytes))
                }
                Given::Scalar { bits, bytes, .. } => RawArgument::Plain(hal::Argument::Scalar { bits, bytes }),
            });
        }
        let limit = self.device().info().limits.local_memory_bytes;
        if local_bytes > limit {
            let why = format!("it needs {local_bytes} bytes of local memory, and this device has {limit}");
            return Err(self.raw.refusal(ErrorKind::Limit, why));
        }
        arguments.extend((0..operands.len()).map(RawArgument::Offset));
        Ok((operands, arguments))
    }

    /// The count and the size of the work-groups. A foreign kernel takes no group offset, so its range cannot be split.
    fn groups(&self, space: &Space) -> Result<([usize; 3], [usize; 3])> {
        if space.count().map_err(|why| self.raw.refusal(ErrorKind::Invalid, why))? == 0 {
            return Ok(([0; 3], [1; 3]));
        }
        let pieces =
            geometry::lay_out(space, Role::Map(Coarsening::None), self.raw.max_group_size(), self.device().info())
                .map(|it| it.1);
        let [piece] = pieces.map_err(|why| self.raw.refusal(ErrorKind::Limit, why))?[..] else {
            return Err(self.raw.refusal(ErrorKind::Limit, "its range is more than one launch can have"));
        };
        match self.signature.group_size.filter(|&required| required != piece.size) {
            Some([x, y, z]) => {
                let why = format!("it was compiled for work-groups of {:?}", [z, y, x]);
                Err(self.raw.refusal(ErrorKind::Invalid, why))
            }
            None => Ok((piece.groups, piece.size)),
        }
    }
}

fn is_contiguous(requirement: &Requirement<'_>) -> bool {
    let ([row, rows, planes], [row_pitch, plane_pitch]) = (requirement.extent(), requirement.pitch());
    (rows <= 1 || row_pitch == row) && (planes <= 1 || plane_pitch == row.saturating_mul(rows))
}

impl fmt::Debug for SpirvKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SpirvKernel").field("name", &self.name()).field("device", self.device()).finish()
    }
}

/// The value of one parameter of a [`SpirvKernel`].
#[derive(Clone, Copy)]
pub struct SpirvArgument<'a>(Given<'a>);

#[derive(Clone, Copy)]
enum Given<'a> {
    Buffer(Requirement<'a>),
    Local(usize),
    Scalar { bits: u64, bytes: u8 },
}

impl<'a> SpirvArgument<'a> {
    /// For a pointer to global or constant memory: the first element of a buffer, or of a view that has no gaps.
    pub fn buffer<T: Element, const D: usize, M: AccessMode>(accessor: Accessor<'a, T, D, M>) -> Self {
        Self(Given::Buffer(accessor.requirement()))
    }

    /// For a pointer to local memory: this many bytes for each work-group.
    pub fn local(bytes: usize) -> Self {
        Self(Given::Local(bytes))
    }

    /// For an integer or a float of this size: its bits.
    pub fn scalar<T: Scalar>(value: T) -> Self {
        Self(Given::Scalar { bits: Packed::of(&value).word(0), bytes: size_of::<T>() as u8 })
    }

    fn parameter(&self) -> Parameter {
        match self.0 {
            Given::Buffer(_) => Parameter::Buffer,
            Given::Local(_) => Parameter::Local,
            Given::Scalar { bytes, .. } => Parameter::Scalar(bytes),
        }
    }
}

impl fmt::Debug for SpirvArgument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SpirvArgument({})", self.parameter())
    }
}
