//! Falx beside other OpenCL code, on every OpenCL device.

mod adoption;
#[path = "../alone/mod.rs"]
mod alone;
#[path = "../devices/mod.rs"]
mod devices;
mod library;
#[path = "../native_tasks/mod.rs"]
mod native_tasks;

fn on_each(test: impl Fn(&falx::Queue) -> falx::Result<()>) {
    devices::on_every_device(|queue| if queue.device().info().backend == "opencl" { test(queue) } else { Ok(()) });
}

mod ordering {
    use falx::opencl::native_task;

    use crate::on_each;

    crate::native_tasks::tests!();
}
