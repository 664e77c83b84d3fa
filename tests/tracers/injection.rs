//! Fails each call of a sample program in turn.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, mpsc};

use falx::prelude::*;
use falx::trace::{Arguments, Call, FunctionId, Site, Tracer, Value, hal};

use crate::rig::*;

const INJECTED: &str = "an injected failure";

#[kernel]
fn gather_sum(it: Item, indices: &[u32], data: &[u32], sum: &mut Reducer<u32, Sum>) {
    sum.combine(data[indices[it.index()] as usize]);
}

/// A program with uploads, whole and strided downloads, zeroing, pinning, `no_init`, scratch memory, a kernel that
/// may fault, two queues, a host task and a scope. It returns the final contents of its buffers.
fn sample(device: &Device) -> falx::Result<(Vec<u32>, Vec<u32>, u32)> {
    let (queue, timed) = (Queue::on(device)?, Queue::builder().device(device).profiling(true).build()?);
    let (mut data, grid) = (vec![1, 2, 3, 4, 5, 6], Buffer::<u32, 2>::new([2, 3]));
    let (indices, sum) = (Buffer::from(vec![5, 0, 5]), Buffer::from(vec![0]));
    indices.pin_for(device)?;
    falx::scope(|s| {
        let data = s.buffer(&mut data);
        queue.parallel_for(6, add(10, data))?;
        queue.host_task((data.slice(..2)?.read_write(),), |(data,)| data[0] *= 2)?;
        timed.copy(data.reshape([2, 3])?.slice([0..2, 0..2])?, grid.slice([0..2, 1..3])?)?;
        queue.parallel_for(3, gather_sum(&indices, data, sum.write_only().no_init()))?;
        timed.fill(data.slice(2..4)?, 7)?;
        queue.parallel_for(6, add(1, grid.reshape(6)?))?;
        Ok(())
    })?;
    Ok((data, grid.into_vec()?, sum.into_vec()?[0]))
}

fn right_result() -> (Vec<u32>, Vec<u32>, u32) {
    (vec![22, 12, 7, 7, 15, 16], vec![1, 23, 13, 1, 15, 16], 16 + 22 + 16)
}

/// The calls to fail: those of `function` whose number, counting from 0, is in `places`.
#[derive(Clone, Debug)]
struct Plan {
    function: FunctionId,
    places: std::ops::Range<usize>,
    error: hal::Error,
}

#[derive(Default)]
struct Books {
    plan: Option<Plan>,
    calls: usize,
    /// Creations minus releases for each object. The key is the function that releases it, and its handle.
    live: HashMap<(FunctionId, u64), isize>,
}

impl Books {
    fn note(&mut self, call: &mut Call<'_>) {
        use FunctionId::*;
        if let Some(plan) = self.plan.as_ref().filter(|plan| plan.function == call.function())
            && call.site() == Site::Enter
        {
            if plan.places.contains(&self.calls) {
                call.fail(plan.error.clone()).unwrap();
            }
            self.calls += 1;
        }
        let (handle, change) = match (call.arguments(), call.result()) {
            (_, None | Some(Err(_))) => return,
            (_, Some(Ok(Value::Memory(memory)))) => ((ReleaseMemory, memory.raw()), 1),
            (_, Some(Ok(Value::Built(built)))) => ((ReleaseProgram, built.program.raw()), 1),
            (_, Some(Ok(Value::Stream(stream)))) => ((ReleaseStream, stream.raw()), 1),
            (_, Some(Ok(Value::Event(event) | Value::Added(Some(event))))) => ((ReleaseEvent, event.raw()), 1),
            (Arguments::Pin(range), _) => ((Unpin, range.start.addr() as u64), 1),
            (Arguments::ReleaseMemory(memory), _) => ((ReleaseMemory, memory.raw()), -1),
            (Arguments::ReleaseProgram(program), _) => ((ReleaseProgram, program.raw()), -1),
            (Arguments::ReleaseStream(stream), _) => ((ReleaseStream, stream.raw()), -1),
            (Arguments::ReleaseEvent(event), _) => ((ReleaseEvent, event.raw()), -1),
            (Arguments::Unpin(range), _) => ((Unpin, range.start.addr() as u64), -1),
            _ => return,
        };
        *self.live.entry(handle).or_default() += change;
        self.live.retain(|_, count| *count != 0);
    }
}

/// A new device, with a tracer that counts the objects that are created and released on it.
struct Subject {
    device: Device,
    books: Arc<Mutex<Books>>,
    _tracer: Tracer,
}

impl Subject {
    fn new(index: usize) -> Self {
        let (device, books) = (own_devices().swap_remove(index), Arc::new(Mutex::new(Books::default())));
        let kept = Arc::clone(&books);
        let tracer = Tracer::new(&device, move |call| kept.lock().unwrap().note(call));
        tracer.set_all_tracing_points(true);
        tracer.enable().unwrap();
        Self { device, books, _tracer: tracer }
    }

    /// Runs the sample under the plan and then without it. Returns whether a call failed, and whether the sample did.
    fn run(&self, plan: &Plan) -> (bool, bool) {
        let context = format!("on {} with {plan:?}", self.device);
        let attempt = |plan: Option<Plan>| {
            let (device, (done, result)) = (self.device.clone(), mpsc::channel());
            self.books.lock().map(|mut books| (books.plan, books.calls) = (plan, 0)).unwrap();
            std::thread::spawn(move || done.send(sample(&device)));
            result.recv_timeout(PATIENCE).unwrap_or_else(|cause| panic!("{context}: {cause}"))
        };
        let outcome = attempt(Some(plan.clone()));
        let was_injected = self.books.lock().unwrap().calls > plan.places.start;
        match &outcome {
            Ok(result) => assert_eq!(*result, right_result(), "{context}"),
            Err(error) => assert!(was_injected && error.to_string().contains(INJECTED), "{context}: {error}"),
        }
        assert_eq!(attempt(None).map_err(|error| error.to_string()), Ok(right_result()), "afterwards, {context}");
        (was_injected, outcome.is_err())
    }

    fn assert_no_leak(self, plan: &Plan) {
        let Self { device, books, _tracer } = self;
        let name = device.to_string();
        drop(device);
        let is_clean = comes_true(|| books.lock().unwrap().live.is_empty());
        assert!(is_clean, "on {name} with {plan:?}, these are left: {:?}", books.lock().unwrap().live);
    }
}

/// Fails `length` consecutive calls, starting at each call in turn. Each function must fail the sample at least once.
fn fail_each_call(length: usize, error: &hal::Error) {
    for (index, device) in own_devices().into_iter().enumerate() {
        let (mut subject, mut shown, mut runs) = (Subject::new(index), Vec::new(), 0);
        for &function in FunctionId::ALL.iter().filter(|function| function.can_fail()) {
            for place in 0.. {
                let plan = Plan { function, places: place..length.saturating_add(place), error: error.clone() };
                // A device that has run the sample has its programs, and memory in its pool.
                if matches!(function, FunctionId::Allocate | FunctionId::Build) {
                    std::mem::replace(&mut subject, Subject::new(index)).assert_no_leak(&plan);
                }
                let (was_injected, has_shown) = subject.run(&plan);
                shown.extend(has_shown.then_some(function));
                if !was_injected {
                    break;
                }
                runs += 1;
            }
        }
        subject.assert_no_leak(&Plan { function: FunctionId::Launch, places: 0..length, error: error.clone() });
        println!("on {device}: {runs} runs with a failure, of which {} gave an error", shown.len());
        use FunctionId::*;
        assert!([Allocate, CreateStream, Launch, Copy, Fill].iter().all(|it| shown.contains(it)), "{shown:?}");
        // One failed build need not fail the sample: if it was of a cached binary, the module is built instead.
        assert!(length == 1 || shown.contains(&Build), "{shown:?}");
    }
}

#[test]
fn any_one_call_may_fail() {
    fail_each_call(1, &hal::Error::Driver(INJECTED.into()));
}

#[test]
fn a_function_may_run_out_of_memory_from_any_call_on() {
    fail_each_call(usize::MAX, &hal::Error::OutOfMemory(INJECTED.into()));
}
