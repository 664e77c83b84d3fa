//! Falx beside other OpenCL code, on every OpenCL device.

mod adoption;
mod library;

use falx_test_harness::on_every_device;

fn on_each(test: impl Fn(&falx::Queue) -> falx::Result<()>) {
    on_every_device(|queue| if queue.device().info().backend == "opencl" { test(queue) } else { Ok(()) });
}

mod ordering {
    use falx::opencl::native_task;

    use super::on_each;

    crate::ordering::tests!();
}
