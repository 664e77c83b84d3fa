//! The device that shows its calls to tracers, and passes them on.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use smallvec::SmallVec;

use super::callback::{is_in_callback, run_callback};
use super::tracer::{ACTIVITY, Callback, Registry, Session};
use super::{Activity, Arguments, Call, FunctionId, Site, Value};
use crate::{
    Allocate, Build, Built, Copy, CreateStream, Device, DeviceInfo, Discard, Error, Event, Failure, Fill, HostRange,
    Launch, Memory, Program, Result, Stream, Submission, Timestamps,
};

/// A device that [`Tracer`](super::Tracer)s can watch. A call that none has selected costs one atomic load.
pub struct Traced {
    inner: Arc<dyn Device>,
    pub(super) registry: Arc<Registry>,
}

impl Traced {
    /// Wraps a device.
    pub fn new(inner: Arc<dyn Device>) -> Self {
        Self { inner, registry: Arc::default() }
    }

    /// The backend's own device.
    pub fn inner(&self) -> &dyn Device {
        &*self.inner
    }

    /// # Safety
    ///
    /// As for the method that takes these arguments.
    #[inline(never)]
    unsafe fn trace(&self, arguments: Arguments<'_>) -> Result<Value> {
        static CORRELATION_IDS: AtomicU64 = AtomicU64::new(1);
        let (function, mut audience) = (arguments.function(), SmallVec::new());
        if !is_in_callback() {
            self.registry.audience(function.bit(), &mut audience);
        }
        let correlation_id = CORRELATION_IDS.fetch_add(1, Relaxed);
        let mut call = Call { function, site: Site::Enter, correlation_id, cell: 0, arguments, result: None };
        let mut next = 0;
        while let Some((session, cell)) = audience.get_mut(next) {
            if session.open.load(Relaxed) {
                notify(session, cell, &mut call);
                next += 1;
            } else {
                leave(audience.remove(next).0);
            }
        }
        if call.result.is_none() {
            // SAFETY: the caller's promise, and that of any callback that changed the arguments.
            call.result = Some(unsafe { call.arguments.call(&*self.inner) });
        }
        call.site = Site::Exit;
        for (session, mut cell) in audience.drain(..) {
            notify(&session, &mut cell, &mut call);
            leave(session);
        }
        call.result.expect("it was set above, and a callback cannot take it")
    }
}

#[inline]
fn notify(session: &Session, cell: &mut u64, call: &mut Call<'_>) {
    if let Callback::Calls(callback) = &session.listener.callback {
        call.cell = *cell;
        run_callback(|| callback(call));
        *cell = call.cell;
    }
}

/// Lets a session go. If its tracer was dropped in a callback, this drops the user's closure.
#[inline]
fn leave(session: Arc<Session>) {
    run_callback(|| drop(session));
}

/// Whether a tracer for activity is on.
#[inline]
pub fn wants_activity(device: &Traced) -> bool {
    device.registry.wants(ACTIVITY)
}

/// Gives a record to each tracer for activity that is on.
pub fn report_activity(device: &Traced, activity: &Activity<'_>) {
    let mut audience = SmallVec::new();
    if !is_in_callback() {
        device.registry.audience(ACTIVITY, &mut audience);
    }
    for (session, _) in audience {
        if let (Callback::Activity(callback), true) = (&session.listener.callback, session.open.load(Relaxed)) {
            run_callback(|| callback(activity));
        }
        leave(session);
    }
}

/// What a method returns, from the result that the callbacks have left.
trait Returned {
    fn from_result(result: Result<Value>) -> Self;
}

macro_rules! returned {
    ($($type:ty: $pattern:pat => $value:expr,)*) => {$(
        impl Returned for Result<$type> {
            fn from_result(result: Result<Value>) -> Self {
                match result? {
                    $pattern => Ok($value),
                    other => Err(Error::Driver(format!("a tracer changed a result to the wrong sort: {other:?}"))),
                }
            }
        }
    )*};
}

returned! {
    (): Value::Nothing => (),
    Memory: Value::Memory(memory) => memory,
    Built: Value::Built(built) => built,
    Option<Vec<u8>>: Value::Binary(binary) => binary,
    Stream: Value::Stream(stream) => stream,
    Option<Event>: Value::Added(event) => event,
    Event: Value::Event(event) => event,
    bool: Value::HasEnded(ended) => ended,
    Timestamps: Value::Timestamps(times) => times,
}

impl Returned for () {
    fn from_result(_: Result<Value>) {}
}

impl Returned for Vec<Failure> {
    fn from_result(result: Result<Value>) -> Self {
        if let Ok(Value::Failures(failures)) = result { failures } else { Vec::new() }
    }
}

macro_rules! methods {
    ($($method:ident($($name:ident: $type:ty),*) -> $returned:ty = $function:ident($($argument:expr),*);)*) => {$(
        #[inline]
        unsafe fn $method(&self, $($name: $type),*) -> $returned {
            if self.registry.wants(FunctionId::$function.bit()) {
                std::hint::cold_path();
                // SAFETY: the caller's promise.
                return Returned::from_result(unsafe { self.trace(Arguments::$function($($argument),*)) });
            }
            // SAFETY: the caller's promise.
            unsafe { self.inner.$method($($name),*) }
        }
    )*};
}

// SAFETY: each call reaches a device that keeps the contract, or fails without having changed anything. Any other
// change is made in a callback's own `unsafe`.
#[deny(clippy::missing_trait_methods)]
unsafe impl Device for Traced {
    fn info(&self) -> &DeviceInfo {
        self.inner.info()
    }

    methods! {
        allocate(request: &Allocate) -> Result<Memory> = Allocate(*request);
        import(range: &HostRange) -> Result<Memory> = Import(*range);
        release_memory(memory: Memory) -> () = ReleaseMemory(memory);
        pin(range: &HostRange) -> Result<()> = Pin(*range);
        unpin(range: &HostRange) -> () = Unpin(*range);
        build(request: &Build<'_>) -> Result<Built> = Build(*request);
        program_binary(program: Program) -> Result<Option<Vec<u8>>> = ProgramBinary(program);
        release_program(program: Program) -> () = ReleaseProgram(program);
        create_stream(request: &CreateStream) -> Result<Stream> = CreateStream(*request);
        release_stream(stream: Stream) -> () = ReleaseStream(stream);
        launch(to: &Submission, launch: &Launch) -> Result<Option<Event>> = Launch(*to, Cow::Borrowed(launch));
        copy(to: &Submission, copy: &Copy) -> Result<Option<Event>> = Copy(*to, *copy);
        fill(to: &Submission, fill: &Fill<'_>) -> Result<Option<Event>> = Fill(*to, *fill);
        discard(stream: Stream, discard: &Discard) -> Result<()> = Discard(stream, *discard);
        marker(stream: Stream) -> Result<Event> = Marker(stream);
        order_after(stream: Stream, event: Event) -> Result<()> = OrderAfter(stream, event);
        flush(stream: Stream) -> Result<()> = Flush(stream);
        finish(stream: Stream) -> Result<()> = Finish(stream);
        wait(event: Event) -> Result<()> = Wait(event);
        has_ended(event: Event) -> Result<bool> = HasEnded(event);
        take_failures(stream: Stream) -> Vec<Failure> = TakeFailures(stream);
        timestamps(event: Event) -> Result<Timestamps> = Timestamps(event);
        release_event(event: Event) -> () = ReleaseEvent(event);
    }
}
