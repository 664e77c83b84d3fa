//! One script, run against Falx's tracer on every device and against Intel's on its driver.

use std::sync::{Arc, Mutex};

use falx::opencl::trace as intel;
use falx::prelude::*;
use falx::trace::Site::{self, Enter, Exit};
use falx::{ErrorKind, Result, trace};

use crate::{add, intel_queues, take_turn};

/// The two functions that the script traces. Each is one call of the HAL, and one call of the driver.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Point {
    Launch,
    Fill,
}
use Point::{Fill, Launch};

struct Seen<'a> {
    point: Point,
    site: Site,
    correlation_id: u64,
    succeeded: Option<bool>,
    cell: &'a mut u64,
}

trait Subject: Send + Sync + Sized + 'static {
    fn create(device: &Device, callback: impl Fn(Seen<'_>) + Send + Sync + 'static) -> Self;
    fn set_point(&self, point: Point, selected: bool);
    fn on(&self) -> Result<()>;
    fn off(&self) -> Result<()>;
    fn is_on(&self) -> bool;
}

macro_rules! subject {
    ($module:ident, $points:expr, |$call:ident| $succeeded:expr, $($unwrap:tt)*) => {
        impl Subject for $module::Tracer {
            fn create(device: &Device, callback: impl Fn(Seen<'_>) + Send + Sync + 'static) -> Self {
                Self::new(device, move |$call| {
                    let point = [Launch, Fill][$points.iter().position(|it| *it == $call.function()).unwrap()];
                    let (site, correlation_id, succeeded) = ($call.site(), $call.correlation_id(), $succeeded);
                    callback(Seen { point, site, correlation_id, succeeded, cell: $call.cell() });
                })$($unwrap)*
            }
            fn set_point(&self, point: Point, selected: bool) {
                self.set_tracing_point($points[point as usize], selected)$($unwrap)*
            }
            fn on(&self) -> Result<()> {
                self.enable()
            }
            fn off(&self) -> Result<()> {
                self.disable()
            }
            fn is_on(&self) -> bool {
                self.is_enabled()
            }
        }
    };
}

subject!(trace, [trace::FunctionId::Launch, trace::FunctionId::Fill], |call| call.result().map(Result::is_ok),);
subject!(
    intel,
    [intel::FunctionId::ENQUEUE_ND_RANGE_KERNEL, intel::FunctionId::ENQUEUE_FILL_BUFFER],
    |call| call.status().map(|status| status == 0),
    .unwrap()
);

/// One callback: the tracer's number and the site, the correlation id, the cell's value, and the call's success.
type Entry = ((u64, Point, Site), u64, u64, Option<bool>);

#[derive(Clone, Default)]
struct Transcript(Arc<Mutex<Vec<Entry>>>);

impl Transcript {
    fn note(&self, tracer: u64, seen: Seen<'_>) {
        let cell = std::mem::replace(seen.cell, 100 + tracer);
        self.0.lock().unwrap().push(((tracer, seen.point, seen.site), seen.correlation_id, cell, seen.succeeded));
    }

    /// Checks the entries' cells, results and correlation ids, clears them, and returns which tracer saw which site.
    fn take(&self) -> Vec<(u64, Point, Site)> {
        let entries = std::mem::take(&mut *self.0.lock().unwrap());
        for &((tracer, point, site), id, cell, succeeded) in &entries {
            assert_eq!((cell, succeeded), if site == Enter { (0, None) } else { (100 + tracer, Some(true)) });
            assert!(entries.iter().all(|other| (other.0.1 == point) == (other.1 == id)), "{entries:?}");
        }
        entries.into_iter().map(|entry| entry.0).collect()
    }
}

fn script<T: Subject>(queue: &Queue) -> Result<()> {
    let (data, transcript) = (Buffer::from(vec![0; 64]), Transcript::default());
    let run = || {
        queue.fill(&data, 1)?;
        queue.parallel_for(64, add(1, &data))?.wait().map(|()| transcript.take())
    };
    let create = |number: u64| {
        let transcript = transcript.clone();
        T::create(queue.device(), move |seen| transcript.note(number, seen))
    };
    let refusal = |result: Result<()>| result.map_err(|error| (error.kind(), error.to_string()));
    let both = |tracer, point| [(tracer, point, Enter), (tracer, point, Exit)];

    // A new tracer is off, with no point set. Enabling twice, and disabling when off, are errors.
    let first = create(0);
    assert!(!first.is_on());
    assert_eq!(refusal(first.off()), Err((ErrorKind::Invalid, "the tracer is not enabled".into())));
    first.on()?;
    assert_eq!(refusal(first.on()), Err((ErrorKind::Invalid, "the tracer is enabled already".into())));
    assert!(first.is_on() && run()?.is_empty());

    // Tracing points can change while the tracer is on, and are kept while it is off.
    first.set_point(Launch, true);
    assert_eq!(run()?, both(0, Launch));
    first.set_point(Fill, true);
    assert_eq!(run()?, [both(0, Fill), both(0, Launch)].concat());
    first.set_point(Launch, false);
    first.off()?;
    assert!(!first.is_on() && run()?.is_empty());
    first.on()?;
    assert_eq!(run()?, both(0, Fill));

    // Dropping a tracer disables it.
    drop(first);
    assert_eq!(run()?, []);

    // Sixteen tracers are called in the order of enabling, at both sites, each with its own cell.
    let many: Vec<_> = (0..16).map(create).collect();
    let mut order: Vec<u64> = (0..16).map(|index| index * 7 % 16).collect();
    let in_order = |order: &[u64]| -> Vec<_> {
        [Enter, Exit].into_iter().flat_map(|site| order.iter().map(move |&number| (number, Launch, site))).collect()
    };
    for &number in &order {
        many[number as usize].set_point(Launch, true);
        many[number as usize].on()?;
    }
    assert_eq!(run()?, in_order(&order));
    let last = *order.last().unwrap();
    many[last as usize].off()?;
    order.pop();
    assert_eq!(run()?, in_order(&order));
    drop(many);

    // A tracer can be disabled or dropped inside its own callback. The exit still fires, and no new enter does.
    for dropped in [false, true] {
        let (slot, answers) = (Arc::new(Mutex::new(None::<T>)), Arc::new(Mutex::new(Vec::new())));
        let (own, noted, answered) = (Arc::clone(&slot), transcript.clone(), Arc::clone(&answers));
        let tracer = T::create(queue.device(), move |seen| {
            noted.note(0, seen);
            let mut own = own.lock().unwrap();
            drop(own.take_if(|_| dropped));
            answered.lock().unwrap().extend(own.as_ref().map(|own| (own.is_on(), own.off().is_ok(), own.is_on())));
        });
        [Fill, Launch].into_iter().for_each(|point| tracer.set_point(point, true));
        tracer.on()?;
        *slot.lock().unwrap() = Some(tracer);
        assert_eq!(run()?, both(0, Fill));
        let tracer = slot.lock().unwrap().take();
        if let Some(tracer) = tracer {
            assert_eq!(*answers.lock().unwrap(), [(true, true, false), (false, false, false)]);
            tracer.on()?;
            assert_eq!(run()?, [both(0, Fill), both(0, Launch)].concat());
        }
    }
    assert_eq!(data.to_vec()?, [2; 64]);
    Ok(())
}

#[test]
fn the_script_passes_on_our_tracer() {
    let _turn = take_turn();
    for device in falx_test_harness::every_device() {
        script::<trace::Tracer>(&Queue::on(&device).unwrap()).unwrap();
    }
}

#[test]
fn the_script_passes_on_intels_tracer() {
    let _turn = take_turn();
    intel_queues().for_each(|queue| script::<intel::Tracer>(&queue).unwrap());
}
