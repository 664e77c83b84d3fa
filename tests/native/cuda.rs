//! Falx beside other CUDA code, such as cuBLAS on its buffers. If there is a CUDA device, cuBLAS must be on
//! the library path.

use std::ffi::c_void;
use std::sync::LazyLock;

use falx::cuda::{Memory, Native, native_task};
use falx::prelude::*;
use falx_test_harness::on_every_device;
use libloading::{Library, Symbol};

fn on_each(test: impl Fn(&Queue) -> falx::Result<()>) {
    on_every_device(|queue| if queue.device().info().backend == "cuda" { test(queue) } else { Ok(()) });
}

mod ordering {
    use falx::cuda::native_task;

    use super::on_each;

    crate::ordering::tests!();
}

type Handle = *mut c_void;

/// # Safety
///
/// `F` is the function's prototype.
unsafe fn cublas<F>(name: &str) -> Symbol<'static, F> {
    static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
        let mut names = ["libcublas.so.13", "libcublas.so.12", "cublas64_13.dll", "cublas64_12.dll"].into_iter();
        // SAFETY: this loads NVIDIA's library.
        names.find_map(|name| unsafe { Library::new(name) }.ok()).expect("cuBLAS is not on the library path")
    });
    // SAFETY: the caller's promise.
    unsafe { LIBRARY.get(name) }.unwrap()
}

fn check(status: i32) -> falx::Result<()> {
    if status == 0 { Ok(()) } else { Err(falx::Error::other(format!("cuBLAS gave {status}"))) }
}

/// Enqueues `y += a * x` over the first column of two grids, and does not wait for it.
fn saxpy(cuda: &Native, a: f32, x: Memory, y: Memory) -> falx::Result<()> {
    type Saxpy = unsafe extern "C" fn(Handle, i32, *const f32, u64, i32, u64, i32) -> i32;
    // The handle is leaked, since destroying it waits for the GPU and would hide a missing wait in Falx.
    let mut handle: Handle = std::ptr::null_mut();
    let (rows, step) = (y.shape()[0] as i32, |side: Memory| (side.byte_strides()[0] / size_of::<f32>()) as i32);
    // SAFETY: these are cuBLAS's prototypes, the context is current, and both grids have that many rows.
    unsafe {
        check(cublas::<unsafe extern "C" fn(*mut Handle) -> i32>("cublasCreate_v2")(&raw mut handle))?;
        check(cublas::<unsafe extern "C" fn(Handle, *mut c_void) -> i32>("cublasSetStream_v2")(handle, cuda.stream()))?;
        check(cublas::<Saxpy>("cublasSaxpy_v2")(handle, rows, &raw const a, x.address(), step(x), y.address(), step(y)))
    }
}

#[kernel]
fn triple(it: Item, data: &mut [f32]) {
    data[it.index()] *= 3.0;
}

#[test]
fn saxpy_runs_between_two_kernels_on_views_with_offsets_and_strides() {
    const N: usize = 1 << 22;
    on_each(|queue| {
        let (x, y) = (Buffer::from_iter((0..2 * N).map(|k| (k % 1000) as f32)), Buffer::from(vec![1.0; N + 5]));
        queue.parallel_for(2 * N, triple(&x))?;
        let (odd, tail) = (x.reshape([N, 2])?.slice((.., 1..2))?, y.slice(5..)?.reshape([N, 1])?);
        let accessors = (odd.read_only(), tail.read_write());
        // SAFETY: cuBLAS reads the one and writes the other, on the task's stream.
        unsafe { native_task(queue.command_group(), accessors, |cuda, [x, y]| saxpy(cuda, 2.0, x, y)) }?;
        queue.parallel_for(N + 5, triple(&y))?;
        let sums = (0..N).map(|k| 3.0 * (1.0 + 6.0 * ((2 * k + 1) % 1000) as f32));
        assert!(y.into_vec()?.into_iter().eq([3.0; 5].into_iter().chain(sums)));
        Ok(())
    });
}

#[test]
fn an_accessor_with_no_elements_has_no_address() {
    on_each(|queue| {
        let (empty, data) = (Buffer::<u32>::new(0), Buffer::<u32>::new(8));
        let check = |cuda: &Native, [empty, whole, tail]: [Memory; 3]| {
            assert_eq!((empty.address(), tail.address() - whole.address()), (0, 12));
            assert!(!cuda.context().is_null() && !cuda.stream().is_null());
            Ok(())
        };
        let accessors = (empty.read_write(), data.read_only(), data.slice(3..)?.read_only());
        // SAFETY: it calls no driver.
        unsafe { native_task(queue.command_group(), accessors, check) }?.wait()
    });
}

/// # Safety
///
/// `F` is the function's prototype.
unsafe fn driver<F>(name: &str) -> Symbol<'static, F> {
    static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
        // SAFETY: this loads NVIDIA's library.
        unsafe { Library::new(if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" }) }.unwrap()
    });
    // SAFETY: the caller's promise.
    unsafe { LIBRARY.get(name) }.unwrap()
}

fn current_context() -> Handle {
    let mut context: Handle = std::ptr::null_mut();
    // SAFETY: this is the driver's prototype.
    assert_eq!(unsafe { driver::<unsafe extern "C" fn(*mut Handle) -> i32>("cuCtxGetCurrent")(&raw mut context) }, 0);
    context
}

#[test]
fn a_thread_keeps_the_context_that_it_had_even_if_that_is_none() {
    fn work_and_check(device: &Device, before: Handle) -> falx::Result<()> {
        let (queue, data) = (Queue::on(device)?, Buffer::from(vec![1.0f32; 64]));
        assert_eq!(current_context(), before);
        for _ in 0..3 {
            queue.parallel_for(64, triple(&data))?;
            assert_eq!(current_context(), before);
        }
        assert_eq!(data.into_vec()?, [27.0; 64]);
        drop(queue);
        assert_eq!(current_context(), before);
        Ok(())
    }
    on_each(|queue| {
        let on_a_new_thread = || {
            let mut own: Handle = std::ptr::null_mut();
            work_and_check(queue.device(), own)?;
            // SAFETY: these are the driver's prototypes, and GPU 0 exists. A new context becomes current.
            unsafe {
                let create = driver::<unsafe extern "C" fn(*mut Handle, u32, i32) -> i32>("cuCtxCreate_v2");
                assert_eq!(create(&raw mut own, 0, 0), 0);
                work_and_check(queue.device(), own)?;
                assert_eq!(driver::<unsafe extern "C" fn(Handle) -> i32>("cuCtxDestroy_v2")(own), 0);
            }
            Ok(())
        };
        std::thread::scope(|scope| scope.spawn(on_a_new_thread).join().unwrap())
    });
}
