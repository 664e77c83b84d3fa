//! OpenCL's own calls on Falx's buffers.

use std::mem::ManuallyDrop;
use std::time::Duration;

use falx::opencl::{Memory, Native, native_task};
use falx::prelude::*;
use falx::trace::{FunctionId, Tracer, hal};
use falx::{Error, ErrorKind, View};
use falx_test_harness::alone;
use opencl3::command_queue::{enqueue_barrier_with_wait_list, enqueue_nd_range_kernel};
use opencl3::context::Context;
use opencl3::event::{CL_COMPLETE, Event, create_user_event, set_user_event_status};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::program::Program;

use super::on_each;

const SOURCE: &str = "
kernel void add(global const char *x, ulong x_start, ulong x_pitch, global char *y, ulong y_start, ulong y_pitch) {
    size_t column = get_global_id(0), row = get_global_id(1);
    global const uint *from = (global const uint *)(x + x_start + row * x_pitch);
    ((global uint *)(y + y_start + row * y_pitch))[column] += from[column];
}";

/// Enqueues `y += x`, and does not wait for it.
fn enqueue_add(cl: &Native, x: Memory, y: Memory) -> falx::Result<()> {
    let context = ManuallyDrop::new(Context::new(cl.context(), &[cl.device()]));
    let program = Program::create_and_build_from_source(&context, SOURCE, "").map_err(Error::other)?;
    let kernel = Kernel::create(&program, "add").map_err(Error::other)?;
    let (mut arguments, size, none) = (ExecuteKernel::new(&kernel), [y.shape()[1], y.shape()[0]], std::ptr::null());
    // SAFETY: the arguments are those of the kernel, and the range is the shape of both.
    let event = unsafe {
        for side in [x, y] {
            arguments.set_arg(&side.handle()).set_arg(&side.byte_offset()).set_arg(&side.byte_strides()[0]);
        }
        enqueue_nd_range_kernel(cl.queue(), kernel.get(), 2, none, size.as_ptr(), none, 0, std::ptr::null())
    };
    event.map(|event| drop(Event::new(event))).map_err(|code| Error::other(code.to_string()))
}

fn add(queue: &Queue, x: View<'_, u32, 2>, y: View<'_, u32, 2>) -> falx::Result<falx::Event> {
    assert_eq!(x.shape(), y.shape());
    // SAFETY: the kernel reads `x` and writes `y`, on the task's queue.
    unsafe { native_task(queue.command_group(), (x.read_only(), y.read_write()), |cl, [x, y]| enqueue_add(cl, x, y)) }
}

#[kernel]
fn triple(it: Item, data: &mut [u32]) {
    data[it.index()] *= 3;
}

#[test]
fn a_kernel_in_opencl_c_runs_between_two_of_falxs_on_views_with_offsets() {
    on_each(|queue| {
        let (x, y) = (Buffer::from_iter(0..48u32), Buffer::from(vec![100; 30]));
        queue.parallel_for(48, triple(&x))?;
        add(queue, x.reshape([6, 8])?.slice([2..5, 3..7])?, y.reshape([5, 6])?.slice([1..4, 1..5])?)?;
        queue.parallel_for(30, triple(&y))?;
        let expected = (0..5).flat_map(|row| (0..6).map(move |column| (row, column))).map(|at| match at {
            (row @ 1..4, column @ 1..5) => 3 * (100 + 3 * ((row + 1) * 8 + column + 2)),
            _ => 300,
        });
        assert_eq!(y.into_vec()?, Vec::from_iter(expected));
        Ok(())
    });
}

#[test]
fn data_comes_from_another_device_and_goes_back_to_a_scope() {
    on_each(|queue| {
        let (mut host, x) = (vec![1; 9], Buffer::<u32, 2>::new([2, 4]));
        Queue::on(&Device::reference())?.fill(&x, 6)?;
        falx::scope(|scope| add(queue, x.view(), scope.buffer(&mut host[1..]).reshape([2, 4])?).map(drop))?;
        assert_eq!(host, [1, 7, 7, 7, 7, 7, 7, 7, 7]);
        Ok(())
    });
}

#[test]
fn an_accessor_with_no_elements_has_no_memory() {
    on_each(|queue| {
        let (empty, data) = (Buffer::<u32>::new(0), Buffer::<u16, 3>::new([2, 3, 4]));
        let check = |_: &Native, [empty, data]: [Memory; 2]| {
            assert!(empty.handle().is_null() && empty.shape() == [0] && !data.handle().is_null());
            assert_eq!((data.shape(), data.byte_strides()), (&[2, 3, 4][..], &[24, 8, 2][..]));
            Ok(())
        };
        // SAFETY: it calls no driver.
        unsafe { native_task(queue.command_group(), (empty.read_write(), data.read_only()), check) }?.wait()
    });
}

#[test]
fn no_other_command_queue_uses_a_memory_object_that_the_task_has_part_of() {
    on_each(|queue| {
        let (data, (go, wait)) = (Buffer::from(vec![0; 4]), std::sync::mpsc::channel());
        let half = (data.slice(..2)?.read_only(),);
        // SAFETY: it calls no driver.
        unsafe { native_task(queue.command_group(), half, move |_, _| wait.recv().map_err(Error::other)) }?;
        assert!(!queue.fill(data.slice(2..)?, 1)?.wait_timeout(Duration::from_millis(50))?);
        go.send(()).unwrap();
        assert_eq!(data.into_vec()?, [0, 0, 1, 1]);
        Ok(())
    });
}

#[test]
fn the_command_ends_with_its_work_even_after_a_panic() {
    on_each(|queue| {
        for panics in [false, true] {
            let (give, take) = std::sync::mpsc::channel();
            let block = move |cl: &Native, []: [Memory; 0]| {
                let gate = Event::new(create_user_event(cl.context()).unwrap());
                // SAFETY: the list has one event, of this context.
                Event::new(unsafe { enqueue_barrier_with_wait_list(cl.queue(), 1, &gate.get()) }.unwrap());
                give.send(gate).unwrap();
                if panics { panic!("oh no") } else { Ok(()) }
            };
            // SAFETY: it touches no memory.
            let (task, gate) = (unsafe { native_task(queue.command_group(), (), block) }?, take.recv().unwrap());
            assert!(!task.wait_timeout(Duration::from_millis(50))?);
            set_user_event_status(gate.get(), CL_COMPLETE).unwrap();
            assert_eq!(task.wait().is_err(), panics);
        }
        Ok(())
    });
}

#[test]
fn a_device_that_is_lost_under_a_task_fails_it_and_refuses_the_next() {
    alone(&[], || {
        on_each(|queue| {
            let tracer = Tracer::new(queue.device(), |call| {
                // SAFETY: the only work on the device has ended, and after this Falx gives it no more.
                if let Some(result) = unsafe { call.result_mut() } {
                    *result = Err(hal::Error::Lost("unplugged".into()));
                }
            });
            tracer.set_tracing_point(FunctionId::Finish, true);
            tracer.enable()?;
            let data = Buffer::<u32>::new(4);
            // SAFETY: it calls no driver.
            let submit = || unsafe { native_task(queue.command_group(), (data.write_only(),), |_, _| Ok(())) };
            let errors = [submit()?.wait().err(), data.to_vec().err(), submit().err()];
            assert_eq!(errors.map(|error| error.map(|error| error.kind())), [Some(ErrorKind::DeviceLost); 3]);
            Ok(())
        });
        Ok(())
    });
}
