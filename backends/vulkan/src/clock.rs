//! The device's clock, and the times of commands on it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ash::ext::calibrated_timestamps;
use ash::vk;
use falx_hal::{Error, Result, Timestamps};
use parking_lot::Mutex;

use crate::context::Context;
use crate::error::check;

/// How often the two clocks are compared, since they drift apart.
const ANCHOR_LIFE: Duration = Duration::from_secs(1);
/// The reading of the first anchor. It leaves room for the times of commands that ran before then.
const ORIGIN: f64 = 1e15;

#[derive(Clone, Copy)]
pub(crate) enum Moment {
    Host(Instant),
    /// The device's count of ticks, which may wrap.
    Device(u64),
}

/// When a command passed each stage so far.
pub(crate) struct Stopwatch {
    queued: Instant,
    pub submitted: Option<Instant>,
    pub ran: Option<[Moment; 2]>,
}

/// An event and its command share one.
pub(crate) type SharedStopwatch = Arc<Mutex<Stopwatch>>;

impl Stopwatch {
    pub fn start() -> SharedStopwatch {
        Arc::new(Mutex::new(Self { queued: Instant::now(), submitted: None, ran: None }))
    }

    /// Times a command that the host carries out.
    pub fn time<R>(stopwatch: Option<&SharedStopwatch>, work: impl FnOnce() -> R) -> R {
        let Some(stopwatch) = stopwatch else { return work() };
        let (start, result) = (Instant::now(), work());
        let mut stopwatch = stopwatch.lock();
        (stopwatch.submitted, stopwatch.ran) = (Some(start), Some([start, Instant::now()].map(Moment::Host)));
        result
    }
}

/// One moment, on both clocks.
#[derive(Clone, Copy)]
struct Anchor {
    ticks: u64,
    instant: Instant,
    nanoseconds: f64,
}

pub(crate) struct Clock {
    functions: calibrated_timestamps::Device,
    /// Nanoseconds in a tick.
    period: f64,
    valid_bits: u32,
    anchor: Mutex<Option<Anchor>>,
}

impl Clock {
    /// Returns `None` if the device cannot time its commands.
    pub fn new(entry: &ash::Entry, context: &Context) -> Option<Self> {
        let (properties, instance) = (&context.properties, &context.instance);
        let valid_bits = properties.families[context.queues.compute[0].family as usize].timestamp_valid_bits;
        let can_reset = properties.features.query_reset.host_query_reset == vk::TRUE;
        if valid_bits == 0 || !can_reset || !properties.features.has(calibrated_timestamps::NAME) {
            return None;
        }
        let queries = calibrated_timestamps::Instance::new(entry, instance);
        // SAFETY: the device is the instance's, and has the extension.
        let domains = unsafe { queries.get_physical_device_calibrateable_time_domains(properties.handle) }.ok()?;
        domains.contains(&vk::TimeDomainEXT::DEVICE).then(|| Self {
            functions: calibrated_timestamps::Device::new(instance, context),
            period: properties.core.limits.timestamp_period.into(),
            valid_bits,
            anchor: Mutex::new(None),
        })
    }

    /// The reading at a moment that is less than half a turn of the counter from the anchor.
    fn read(&self, anchor: Anchor, moment: Moment) -> f64 {
        let unused = 64 - self.valid_bits;
        let since = |later: Instant, earlier| later.saturating_duration_since(earlier).as_nanos() as f64;
        anchor.nanoseconds
            + match moment {
                Moment::Host(instant) => since(instant, anchor.instant) - since(anchor.instant, instant),
                Moment::Device(ticks) => {
                    ((ticks.wrapping_sub(anchor.ticks) << unused) as i64 >> unused) as f64 * self.period
                }
            }
    }

    fn anchor(&self) -> Result<Anchor> {
        let mut anchor = self.anchor.lock();
        if let Some(fresh) = anchor.filter(|it| it.instant.elapsed() < ANCHOR_LIFE) {
            return Ok(fresh);
        }
        let request = [vk::CalibratedTimestampInfoEXT::default().time_domain(vk::TimeDomainEXT::DEVICE)];
        let sample = || {
            // SAFETY: the device has this domain.
            let (before, read) = (Instant::now(), unsafe { self.functions.get_calibrated_timestamps(&request) });
            let took = before.elapsed();
            check("vkGetCalibratedTimestampsEXT", read).map(|(ticks, _)| (took, before + took / 2, ticks[0]))
        };
        // The quickest sample is the one least likely to have been interrupted.
        let (_, instant, ticks) = sample()?.min(sample()?).min(sample()?);
        let nanoseconds = anchor.map_or(ORIGIN, |old| {
            let [by_device, by_host] = [Moment::Device(ticks), Moment::Host(instant)].map(|now| self.read(old, now));
            // The counter may have wrapped, or stopped while the device slept.
            if (by_device - by_host).abs() < 1e6 { by_device } else { by_host }
        });
        Ok(*anchor.insert(Anchor { ticks, instant, nanoseconds }))
    }

    pub fn timestamps(&self, stopwatch: &Stopwatch) -> Result<Timestamps> {
        let (Some(submitted), Some([started, ended])) = (stopwatch.submitted, stopwatch.ran) else {
            return Err(Error::Driver("the command did not run".into()));
        };
        let (anchor, mut times) = (self.anchor()?, Timestamps::default());
        let read = |moment| self.read(anchor, moment) as u64;
        times.started = read(started);
        times.ended = read(ended).max(times.started);
        times.submitted = read(Moment::Host(submitted)).min(times.started);
        times.queued = read(Moment::Host(stopwatch.queued)).min(times.submitted);
        Ok(times)
    }
}
