//! Programs: building them, and launching them with only the arguments that changed.

use std::collections::HashSet;
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

use falx_hal::{Argument, Build, Built, Code, Error, Launch, Program, Result};
use falx_spirv_to_c::{Dialect, function_name, stamp, translate, unstamp};
use opencl3::context::Context;
use opencl3::error_codes::CL_SUCCESS;
use opencl3::event::{CL_EVENT_COMMAND_EXECUTION_STATUS, CL_RUNNING};
use opencl3::kernel::Kernel;
use opencl3::program::Program as NativeProgram;
use opencl3::types::{cl_command_queue, cl_event};
use parking_lot::Mutex;

use crate::compiler::Compiler;
use crate::cost::Cost;
use crate::encoder::Encoder;
use crate::error::{describe, failed};
use crate::handle::boxed_handle;
use crate::memory::Buffer;

/// What a parameter was last set to.
#[derive(Clone, Copy, PartialEq)]
enum Setting {
    Buffer { serial: u64 },
    Value(Argument),
}

/// OpenCL keeps arguments in the kernel object, so one lock covers setting them and enqueueing.
struct Entry {
    kernel: Kernel,
    settings: Vec<Option<Setting>>,
    /// On PoCL, the shapes launched so far: the group's size, and whether the range is large.
    shapes: Option<HashSet<([usize; 3], bool)>>,
}

pub(crate) struct Executable {
    entry: Mutex<Entry>,
    program: NativeProgram,
    cost: Cost,
    is_optimised: bool,
}

/// Waits while PoCL compiles for a launch, since a process that exits meanwhile crashes. The wait is bounded, as the
/// launch may be queued behind a long kernel.
fn wait_for_start(queue: cl_command_queue, launch: cl_event) {
    const TIMEOUT: Duration = Duration::from_secs(10);
    let (start, status) = (Instant::now(), || cl3::event::get_event_info(launch, CL_EVENT_COMMAND_EXECUTION_STATUS));
    let is_flushed = cl3::command_queue::flush(queue).is_ok();
    while is_flushed && status().is_ok_and(|it| i32::from(it) > CL_RUNNING) && start.elapsed() < TIMEOUT {
        std::thread::sleep(Duration::from_micros(200));
    }
    crate::exit::register_handler();
}

boxed_handle!(Executable, Program);

impl Executable {
    pub fn build(context: &Context, request: &Build<'_>, compiler: Compiler, optimises: bool) -> Result<Built> {
        let rejected = |call: &str, code: i32, log: &str| match failed("building a program")(code) {
            error @ Error::OutOfMemory(_) => error,
            _ => Error::Build(format!("`{}`: {}\n{log}", request.entry_point, describe(call, code)).trim().to_owned()),
        };
        if request.entry_point.contains('\0') {
            return Err(Error::Build(format!("{:?} cannot name an entry point", request.entry_point)));
        }
        let device = context.default_device();
        let (cost, mut program) = match request.code {
            Code::Spirv(words) if !compiler.takes_spirv => {
                let source =
                    translate(words, request.entry_point, Dialect::OpenCl { one_barrier: compiler.is_pocl })?.text;
                let program = NativeProgram::create_from_source(context, &source);
                (Cost::of(words), program.map_err(|status| rejected("clCreateProgramWithSource", status.0, ""))?)
            }
            Code::Spirv(words) => {
                let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
                let program = NativeProgram::create_from_il(context, &bytes);
                (Cost::of(words), program.map_err(|status| rejected("clCreateProgramWithIL", status.0, ""))?)
            }
            Code::Binary(bytes) => {
                let (cost, binary) = Cost::detach(bytes);
                // SAFETY: the device belongs to the context.
                let program = unsafe { NativeProgram::create_from_binary(context, &[device], &[unstamp(binary)?]) };
                (cost, program.map_err(|status| rejected("clCreateProgramWithBinary", status.0, ""))?)
            }
            _ => return Err(Error::Unsupported("OpenCL takes SPIR-V and its own binaries".into())),
        };
        let options = compiler.options(request.fast_math) + if optimises { "" } else { " -cl-opt-disable" };
        if let Err(status) = program.build(&[device], &options) {
            return Err(rejected("clBuildProgram", status.0, &program.get_build_log(device).unwrap_or_default()));
        }
        crate::stack_guard::expect_spills(cost.spill_bytes());
        let name = if compiler.takes_spirv { request.entry_point.into() } else { function_name(request.entry_point) };
        let kernel = Kernel::create(&program, &name).map_err(|status| rejected("clCreateKernel", status.0, ""))?;
        let mut max_group_size = kernel.get_work_group_size(device).map_err(failed("clGetKernelWorkGroupInfo"))?;
        if compiler.understates_groups {
            let required = kernel.get_compile_work_group_size(device).map_err(failed("clGetKernelWorkGroupInfo"))?;
            max_group_size = max_group_size.max(required.iter().product());
        }
        let settings = vec![None; kernel.num_args().map_err(failed("clGetKernelInfo"))? as usize];
        let executable = Self {
            entry: Mutex::new(Entry { kernel, settings, shapes: compiler.is_pocl.then(HashSet::new) }),
            program,
            cost,
            is_optimised: optimises,
        };
        Ok(Built::new(executable.into_handle(), max_group_size))
    }

    /// Returns `None` for an unoptimised program, so that no cache hands it to a process that could optimise.
    pub fn binary(&self) -> Result<Option<Vec<u8>>> {
        if !self.is_optimised {
            return Ok(None);
        }
        let binaries = self.program.get_binaries().map_err(failed("clGetProgramInfo"))?;
        Ok(binaries.into_iter().find(|binary| !binary.is_empty()).map(|binary| self.cost.attach(&stamp(&binary))))
    }

    /// # Safety
    ///
    /// As for [`falx_hal::Device::launch`].
    pub unsafe fn launch(&self, encoder: &mut Encoder, launch: &Launch) -> Result<()> {
        let mut entry = match self.entry.try_lock() {
            Some(entry) => entry,
            // This thread may already hold the lock, further up its stack.
            None if crate::reentry::IN_DRIVER.get() => {
                return Err(Error::Driver(
                    "a callback of Intel's tracer cannot launch a kernel that is being launched".into(),
                ));
            }
            None => self.entry.lock(),
        };
        let (kernel, settings) = (entry.kernel.get(), &mut entry.settings);
        if settings.len() != launch.arguments.len() {
            let (wanted, given) = (settings.len(), launch.arguments.len());
            return Err(Error::Driver(format!("the kernel takes {wanted} arguments, not {given}")));
        }
        for (index, (argument, last)) in launch.arguments.iter().zip(settings).enumerate() {
            let scalar;
            let (setting, size, value) = match *argument {
                Argument::Memory(memory) => {
                    // SAFETY: the caller keeps its memories alive until the launch has ended.
                    let buffer = unsafe { Buffer::of(memory) };
                    (
                        Setting::Buffer { serial: buffer.serial },
                        size_of_val(&buffer.raw),
                        (&raw const buffer.raw).cast(),
                    )
                }
                // A driver aligns local memory only for the parameter's type, which may be a byte. Rounding each size
                // up to 16 keeps the next allocation aligned.
                Argument::Local(bytes) => (Setting::Value(*argument), bytes.next_multiple_of(16), null()),
                Argument::Scalar { bits, bytes } => {
                    scalar = bits.to_le();
                    (Setting::Value(*argument), usize::from(bytes), (&raw const scalar).cast())
                }
            };
            if *last != Some(setting) {
                *last = None;
                // SAFETY: `value` is null or points at `size` bytes, which the driver copies during the call.
                unsafe { cl3::kernel::set_kernel_arg(kernel, index as u32, size, value) }
                    .map_err(failed("clSetKernelArg"))?;
                *last = Some(setting);
            }
        }
        let global: [usize; 3] =
            std::array::from_fn(|axis| launch.group_count[axis] * launch.group_size[axis] - launch.omitted[axis]);
        let shape = (launch.group_size, global.iter().any(|&extent| extent >= u16::MAX.into()));
        let compiles = entry.shapes.as_mut().is_some_and(|shapes| shapes.insert(shape));
        encoder.is_brief = self.cost.is_brief(launch);
        encoder.add("clEnqueueNDRangeKernel", |api, queue, wanted| {
            let (global, local, mut own) = (global.as_ptr(), launch.group_size.as_ptr(), null_mut());
            let event = if compiles && wanted.is_null() { &raw mut own } else { wanted };
            let status = api.clEnqueueNDRangeKernel(queue, kernel, 3, null(), global, local, 0, null(), event);
            if compiles && status == Some(CL_SUCCESS) {
                // SAFETY: the driver has just put an event there.
                wait_for_start(queue, unsafe { *event });
                drop((!own.is_null()).then(|| opencl3::event::Event::new(own)));
            }
            status
        })
    }
}
