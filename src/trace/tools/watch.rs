//! The tracers through which the tools see a device.

use std::sync::Arc;
use std::time::Duration;

use falx_hal::Device;
use falx_hal::trace::__private::{Traced, Tracer};

use super::Tools;
use super::summary::Table;
use crate::trace::{Activity, ActivityKind, Arguments, Call, FunctionId, Site};

/// A device, as the tools name it.
struct Watched {
    id: u64,
    name: String,
    /// What each line of the log carries.
    tag: String,
}

impl Tools {
    /// Starts to watch a new device, for as long as the result lives.
    pub fn watch(&'static self, id: u64, device: &Traced) -> Vec<Tracer> {
        let is_timed = self.summary.is_some() || self.timeline.is_some();
        if !is_timed && self.calls.is_none() {
            return Vec::new();
        }
        let info = device.info();
        let (name, tag) = (format!("{} ({})", info.name, info.backend), format!("{}#{id}", info.backend));
        let watched = Arc::new(Watched { id, name, tag });
        if self.native {
            self.watch_driver(device, &watched.name);
        }
        let for_calls = Arc::clone(&watched);
        let mut tracers = vec![Tracer::new(device, move |call| self.on_call(&for_calls, call))];
        FunctionId::ALL.iter().for_each(|&function| tracers[0].set_tracing_point(function, true));
        if is_timed {
            tracers.push(Tracer::for_activity(device, move |activity| self.on_activity(&watched, activity)));
        }
        tracers.iter().for_each(|tracer| tracer.enable().expect("a new tracer is off"));
        tracers
    }

    fn on_call(&self, device: &Watched, call: &mut Call<'_>) {
        let (now, began) = (self.epoch.elapsed(), Duration::from_nanos(*call.cell()));
        let took = now.saturating_sub(began);
        if let Some(log) = &self.calls {
            log.call(now, &device.tag, call, took);
        }
        if call.site() == Site::Enter {
            *call.cell() = self.epoch.elapsed().as_nanos() as u64;
            if let (Some(timeline), Arguments::ReleaseStream(stream)) = (&self.timeline, call.arguments()) {
                timeline.forget_stream(device.id, *stream);
            }
            return;
        }
        if let Some(summary) = &self.summary {
            summary.add(&device.name, Table::Functions, call.name(), took, 0);
        }
        if let Some(timeline) = &self.timeline {
            timeline.call("hal", call.name(), (began, took), call.command());
        }
    }

    fn on_activity(&self, device: &Watched, activity: &Activity<'_>) {
        if let Some(summary) = &self.summary {
            let table = if activity.kind == ActivityKind::Kernel { Table::Kernels } else { Table::Transfers };
            let took = Duration::from_nanos(activity.times.ended.saturating_sub(activity.times.started));
            summary.add(&device.name, table, activity.name, took, activity.bytes);
        }
        if let Some(timeline) = &self.timeline {
            timeline.activity(device.id, &device.name, activity);
        }
    }

    #[cfg(not(feature = "opencl"))]
    fn watch_driver(&'static self, _: &Traced, name: &str) {
        super::warn(format_args!("`native` shows nothing for {name}: Falx was built without OpenCL"));
    }

    /// A driver's tracer sees all of its devices, so each driver gets one. It lasts until the process ends, since
    /// OpenCL may not be called at exit.
    #[cfg(feature = "opencl")]
    fn watch_driver(&'static self, device: &Traced, name: &str) {
        static DRIVERS: std::sync::Mutex<Vec<(String, Option<crate::opencl::trace::Tracer>)>> =
            std::sync::Mutex::new(vec![]);
        let (platform, mut drivers) = (&device.info().platform, super::output::lock(&DRIVERS));
        if drivers.iter().any(|(known, _)| known == platform) {
            return;
        }
        let name = name.to_owned();
        let start = || {
            let tracer =
                crate::opencl::trace::Tracer::on(device, Box::new(move |call| self.on_native_call(&name, call)))?;
            tracer.set_all_tracing_points(true)?;
            tracer.enable().map(|()| tracer)
        };
        let tracer = start().inspect_err(|error| super::warn(format_args!("`native` shows nothing for {error}")));
        drivers.push((platform.clone(), tracer.ok()));
    }

    #[cfg(feature = "opencl")]
    fn on_native_call(&self, device_name: &str, call: &mut crate::opencl::trace::Call<'_>) {
        let (now, began) = (self.epoch.elapsed(), Duration::from_nanos(*call.cell()));
        let took = now.saturating_sub(began);
        if let Some(log) = &self.calls {
            log.native_call(now, call, took);
        }
        if call.site() == Site::Enter {
            *call.cell() = self.epoch.elapsed().as_nanos() as u64;
            return;
        }
        if let Some(summary) = &self.summary {
            summary.add(device_name, Table::NativeFunctions, call.name(), took, 0);
        }
        if let Some(timeline) = &self.timeline {
            timeline.call("native", call.name(), (began, took), None);
        }
    }
}
