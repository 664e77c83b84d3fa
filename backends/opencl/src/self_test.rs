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
use spirv::{AddressingModel, Capability, ExecutionModel, MemoryModel, Op, OpenclStd100Op, StorageClass, Word};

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
    let bytes: Vec<u8> = module().iter().flat_map(|word| word.to_ne_bytes()).collect();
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
fn module() -> Vec<Word> {
    let mut bound: Word = 1;
    let [library, void, word, pointer, one, two, signature, function, block] = ids(&mut bound);
    let [first, second, third, a, b, least, complement] = ids(&mut bound);
    let instructions: [(Op, &[Word]); _] = [
        (Op::Capability, &[Capability::Addresses as Word]),
        (Op::Capability, &[Capability::Kernel as Word]),
        (Op::Capability, &[Capability::Int64 as Word]),
        (Op::ExtInstImport, &then_string(&[library], "OpenCL.std")),
        (Op::MemoryModel, &[AddressingModel::Physical64 as Word, MemoryModel::OpenCL as Word]),
        (Op::EntryPoint, &then_string(&[ExecutionModel::Kernel as Word, function], ENTRY_POINT)),
        (Op::TypeVoid, &[void]),
        (Op::TypeInt, &[word, 64, 0]),
        (Op::TypePointer, &[pointer, StorageClass::CrossWorkgroup as Word, word]),
        (Op::Constant, &[word, one, 1, 0]),
        (Op::Constant, &[word, two, 2, 0]),
        (Op::TypeFunction, &[signature, void, pointer]),
        (Op::Function, &[void, function, 0, signature]),
        (Op::FunctionParameter, &[pointer, first]),
        (Op::Label, &[block]),
        (Op::InBoundsPtrAccessChain, &[pointer, second, first, one]),
        (Op::InBoundsPtrAccessChain, &[pointer, third, first, two]),
        (Op::Load, &[word, a, first]),
        (Op::Load, &[word, b, second]),
        (Op::ExtInst, &[word, least, library, OpenclStd100Op::u_min as Word, a, b]),
        (Op::Not, &[word, complement, least]),
        (Op::Store, &[third, complement]),
        (Op::Return, &[]),
        (Op::FunctionEnd, &[]),
    ];
    let mut words: Vec<Word> = vec![spirv::MAGIC_NUMBER, 0x0001_0000, 0, bound, 0];
    for (op, operands) in instructions {
        words.push((operands.len() as Word + 1) << 16 | op as Word);
        words.extend(operands);
    }
    words
}

fn ids<const N: usize>(bound: &mut Word) -> [Word; N] {
    std::array::from_fn(|_| std::mem::replace(bound, *bound + 1))
}

/// The operands, and after them a string with the NUL that ends it.
fn then_string(operands: &[Word], text: &str) -> Vec<Word> {
    let bytes: Vec<u8> = [text.as_bytes(), &[0; 4]].concat();
    operands.iter().copied().chain(bytes.as_chunks().0.iter().copied().map(Word::from_le_bytes)).collect()
}
