//! The tracers through which the tools see a device.

use std::sync::Arc;
use std::time::Duration;

use falx_hal::Device;
use falx_hal::trace::__private::{Traced, Tracer};
use falx_hal::trace::{Activity, ActivityKind, Arguments, Call, FunctionId, Site};

use super::Tools;
use super::summary::Table;

/// A device, as the tools name it.
struct Watched {
    id: u64,
    name: String,
    /// The device's short name on each line of the call log.
    tag: String,
}

/// The enter or the exit of a call to a driver's own API, beneath the HAL.
pub struct DriverCall<'a> {
    pub name: &'a str,
    pub site: Site,
    /// Formats the arguments at the enter, and the result at the exit, for the call log.
    pub details: &'a dyn Fn() -> String,
}

impl Tools {
    /// Starts to watch a new device, for as long as the result lives.
    pub(crate) fn watch(&'static self, id: u64, device: &Traced) -> Vec<Tracer> {
        let is_timed = self.summary.is_some() || self.timeline.is_some();
        if !is_timed && self.calls.is_none() {
            return Vec::new();
        }
        let info = device.info();
        let (name, tag) = (format!("{} ({})", info.name, info.backend), format!("{}#{id}", info.backend));
        let watched = Arc::new(Watched { id, name, tag });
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

    /// Whether `native` is on, so that the tools want [`on_driver_call`](Self::on_driver_call).
    pub fn wants_driver_calls(&self) -> bool {
        self.native && (self.summary.is_some() || self.timeline.is_some() || self.calls.is_some())
    }

    /// Shows a call to a driver. The number that this returns at the enter must be passed as `entered` at the exit.
    pub fn on_driver_call(&self, device_name: &str, call: &DriverCall<'_>, entered: u64) -> u64 {
        let (now, began) = (self.epoch.elapsed(), Duration::from_nanos(entered));
        let took = now.saturating_sub(began);
        if let Some(log) = &self.calls {
            log.driver_call(now, call, took);
        }
        if call.site == Site::Enter {
            return self.epoch.elapsed().as_nanos() as u64;
        }
        if let Some(summary) = &self.summary {
            summary.add(device_name, Table::NativeFunctions, call.name, took, 0);
        }
        if let Some(timeline) = &self.timeline {
            timeline.call("native", call.name, (began, took), None);
        }
        entered
    }
}
