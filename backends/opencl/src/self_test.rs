//! Tests the live compiler of Intel's runtime for CPUs, before Falx trusts or caches its work.
//!
//! [`intel_options`](crate::intel_options) turns that runtime's faulty pass off only if Falx makes the process's first
//! context, and no query says whether that worked. So this builds and runs a kernel that the pass gets wrong.

use std::ptr::{null, null_mut};

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::error_codes::ClError;
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, ClMem};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;
use rspirv::binary::Assemble;
use rspirv::dr::{self, Builder, Operand};
use spirv::{AddressingModel, Capability, ExecutionModel, FunctionControl, MemoryModel, OpenclStd100Op, StorageClass};

const ENTRY_POINT: &str = "falx_self_test";

/// Whether the process has loaded OpenCL already, so that other code may have made a context.
pub(crate) fn loader_is_loaded() -> bool {
    cfg_select! {
        target_os = "linux" => {
            // SAFETY: the name is a C string, and `RTLD_NOLOAD` loads and runs nothing. The handle is never closed,
            // and the library stays for the life of the process in any case.
            !unsafe { libc::dlopen(c"libOpenCL.so.1".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_null()
        }
        _ => true,
    }
}

/// Whether the context's compiler, given `options`, gets `!a.min(b)` right. A test that cannot run counts as failed.
pub(crate) fn passes(context: &Context, options: &str) -> bool {
    const A: u64 = 5;
    const B: u64 = 9;
    let result = complement_of_least(context, options, [A, B]);
    result.inspect_err(|cause| log::warn!("the self-test of an OpenCL compiler did not run: {cause}")).ok()
        == Some(!A.min(B))
}

fn complement_of_least(context: &Context, options: &str, [a, b]: [u64; 2]) -> Result<u64, ClError> {
    let words = module().expect("the module is well formed").assemble();
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
    let mut program = Program::create_from_il(context, &bytes)?;
    program.build(&[context.default_device()], options)?;
    let (kernel, queue) = (Kernel::create(&program, ENTRY_POINT)?, CommandQueue::create_default(context, 0)?);
    let mut data: [u64; 3] = [a, b, 0];
    // SAFETY: the driver copies the three words into the buffer, the kernel touches only those, and the read blocks.
    unsafe {
        let buffer = Buffer::<u64>::create(context, CL_MEM_COPY_HOST_PTR, data.len(), data.as_mut_ptr().cast())?;
        kernel.set_arg(0, &buffer.get())?;
        queue.enqueue_nd_range_kernel(kernel.get(), 1, null(), &1, null_mut(), &[])?;
        queue.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut data, &[])?;
    }
    Ok(data[2])
}

/// A kernel that does `data[2] = !data[0].min(data[1])`.
fn module() -> Result<dr::Module, dr::Error> {
    let mut b = Builder::new();
    b.set_version(1, 0);
    [Capability::Addresses, Capability::Kernel, Capability::Int64].into_iter().for_each(|it| b.capability(it));
    b.memory_model(AddressingModel::Physical64, MemoryModel::OpenCL);
    let (library, void, word) = (b.ext_inst_import("OpenCL.std"), b.type_void(), b.type_int(64, 0));
    let pointer = b.type_pointer(None, StorageClass::CrossWorkgroup, word);
    let ([one, two], signature) = ([1, 2].map(|index| b.constant_bit64(word, index)), b.type_function(void, [pointer]));

    let function = b.begin_function(void, None, FunctionControl::NONE, signature)?;
    let first = b.function_parameter(pointer)?;
    b.begin_block(None)?;
    let second = b.in_bounds_ptr_access_chain(pointer, None, first, one, [])?;
    let third = b.in_bounds_ptr_access_chain(pointer, None, first, two, [])?;
    let operands = [b.load(word, None, first, None, [])?, b.load(word, None, second, None, [])?];
    let least = b.ext_inst(word, None, library, OpenclStd100Op::u_min as u32, operands.map(Operand::IdRef))?;
    let complement = b.not(word, None, least)?;
    b.store(third, complement, None, [])?;
    b.ret()?;
    b.end_function()?;
    b.entry_point(ExecutionModel::Kernel, function, ENTRY_POINT, []);
    Ok(b.module())
}
