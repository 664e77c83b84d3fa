//! `FALX_TRACE=native`: shows the tools the calls that the OpenCL backend makes to its driver.

use falx_runtime::trace::warn;

#[cfg(not(feature = "opencl"))]
pub(super) fn watch(_: &dyn falx_hal::Device, name: String) {
    warn(format_args!("`native` shows nothing for {name}: Falx was built without OpenCL"));
}

/// A driver's tracer sees all of that driver's devices, so each driver gets one. It lasts until the process ends,
/// because OpenCL may not be called at exit.
#[cfg(feature = "opencl")]
pub(super) fn watch(device: &dyn falx_hal::Device, name: String) {
    use falx_hal::trace::Site;
    use falx_opencl::tracing::{Call, Tracer, TracerError};
    use falx_runtime::trace::{DriverCall, tools};

    static DRIVERS: parking_lot::Mutex<Vec<(String, Option<Tracer>)>> = parking_lot::Mutex::new(Vec::new());
    let (info, mut drivers) = (device.info(), DRIVERS.lock());
    if drivers.iter().any(|(platform, _)| *platform == info.platform) {
        return;
    }
    let show = move |call: &mut Call<'_>| {
        let entered = *call.cell();
        let details = || match call.site() {
            Site::Enter => call.arguments().map(|(name, it)| format!("{name}: {it}")).collect::<Vec<_>>().join(", "),
            _ => call.status().map(|status| format!(" = {status}")).unwrap_or_default(),
        };
        let shown = DriverCall { name: call.name(), site: call.site(), details: &details };
        *call.cell() = tools().on_driver_call(&name, &shown, entered);
    };
    let tracer = Tracer::new(device, Box::new(show)).and_then(|tracer| {
        tracer.set_all_tracing_points(true)?;
        tracer.enable().map(|()| tracer)
    });
    match &tracer {
        Err(TracerError::Device(error)) => warn(format_args!("`native` shows nothing for {}: {error}", info.name)),
        Err(error) => warn(format_args!("`native` shows nothing for {error}")),
        Ok(_) => {}
    }
    drivers.push((info.platform.clone(), tracer.ok()));
}
