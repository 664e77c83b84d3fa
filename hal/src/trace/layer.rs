//! A device wrapper that reports each call to tracers, and passes it on.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::callback::run_callback;
use super::tracer::{ACTIVITY, Callback, Registry, Subscriber, Subscribers};
use super::{Activity, Arguments, Call, FunctionId, Site, Value};
use crate::{
    Allocate, BoxCopy, Build, Built, CreateStream, Device, DeviceInfo, Discard, Error, Event, Failure, Fill, HostRange,
    Launch, Memory, Program, Record, Result, Sequence, Stream, Submission, Timestamps,
};

/// A device that tracers can watch. A call that no tracer has selected costs one atomic load.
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

    /// Out of line, so that an untraced call does not pay for this function's stack frame.
    ///
    /// # Safety
    ///
    /// As for the method that takes the arguments.
    #[cold]
    #[inline(never)]
    unsafe fn trace<'a, R: Returned>(&self, function: FunctionId, arguments: impl FnOnce() -> Arguments<'a>) -> R {
        let mut arguments = arguments();
        let (arguments, invariant) = (NonNull::from(&mut arguments), PhantomData);
        let mut call =
            Call { function, site: Site::Enter, correlation_id: 0, cell: 0, arguments, invariant, result: None };
        // SAFETY: the caller's promise.
        unsafe { self.run(&mut call) };
        R::from_result(call.result.expect("a call that has run has a result"))
    }

    /// # Safety
    ///
    /// As for the method that takes the call's arguments.
    unsafe fn run(&self, call: &mut Call<'_>) {
        let mut subscribers = Subscribers::default();
        call.correlation_id = self.registry.gather(call.function.bit(), &mut subscribers);
        subscribers.for_each(|subscriber| {
            subscriber.has_entered = subscriber.session.open.load(Relaxed);
            notify(subscriber, call);
        });
        if call.result.is_none() {
            // SAFETY: the caller's promise, and that of any callback that changed the arguments.
            call.result = Some(call_backend(call.function, || unsafe { call.arguments().call(&*self.inner) }));
        }
        call.site = Site::Exit;
        subscribers.for_each(|subscriber| notify(subscriber, call));
        subscribers.release();
    }
}

/// A compiler's panic may unwind, since no work depends on it yet.
#[inline(always)]
fn call_backend<R>(function: FunctionId, call: impl FnOnce() -> R) -> R {
    if function == FunctionId::Build { call() } else { crate::abort_on_panic(call) }
}

#[inline(always)]
fn notify(subscriber: &mut Subscriber, call: &mut Call<'_>) {
    if let (Callback::Calls(callback), true) = (&subscriber.session.listener.callback, subscriber.has_entered) {
        call.cell = subscriber.cell;
        run_callback(|| callback(call));
        subscriber.cell = call.cell;
    }
}

/// Whether an activity tracer is enabled.
#[inline]
pub fn wants_activity(device: &Traced) -> bool {
    device.registry.wants(ACTIVITY)
}

/// Passes a record to every enabled activity tracer.
pub fn report_activity(device: &Traced, activity: &Activity<'_>) {
    let mut subscribers = Subscribers::default();
    device.registry.gather(ACTIVITY, &mut subscribers);
    subscribers.for_each(|Subscriber { session, .. }| {
        if let (Callback::Activity(callback), true) = (&session.listener.callback, session.open.load(Relaxed)) {
            run_callback(|| callback(activity));
        }
    });
    subscribers.release();
}

/// Converts the result that the callbacks have left to a method's return type.
trait Returned {
    fn from_result(result: Result<Value>) -> Self;
}

macro_rules! returned {
    ($($type:ty: $pattern:pat => $value:expr,)*) => {$(
        impl Returned for Result<$type> {
            #[inline]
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
    Sequence: Value::Sequence(sequence) => sequence,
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
                // SAFETY: the caller's promise.
                return unsafe { self.trace(FunctionId::$function, move || Arguments::$function($($argument),*)) };
            }
            // SAFETY: the caller's promise.
            call_backend(FunctionId::$function, || unsafe { self.inner.$method($($name),*) })
        }
    )*};
}

// SAFETY: each call reaches a device that keeps the contract, or fails without having changed anything. A callback
// needs `unsafe` of its own to make any other change.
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
        copy(to: &Submission, copy: &BoxCopy) -> Result<Option<Event>> = Copy(*to, *copy);
        fill(to: &Submission, fill: &Fill<'_>) -> Result<Option<Event>> = Fill(*to, *fill);
        record(request: &Record<'_>) -> Result<Sequence> = Record(*request);
        replay(to: &Submission, sequence: Sequence) -> Result<Option<Event>> = Replay(*to, sequence);
        release_sequence(sequence: Sequence) -> () = ReleaseSequence(sequence);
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
