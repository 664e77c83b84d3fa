//! Who runs a command, and what a program leaves behind.

use std::sync::atomic::{AtomicU32, Ordering};

use falx_hal::{Argument, Build, Code, CreateStream, Device, HostRange, Launch, Program, Submission};
use falx_ir::{AtomicOp, Builder, Kernel, Line, Memory, Op, Order, Purpose, Type, Value, Verified};
use falx_spirv_codegen::compile;

use crate::hal;

pub struct Module {
    words: Vec<u32>,
    entry_point: String,
}

/// A module whose one parameter is global memory.
pub fn module(device: &dyn Device, body: impl FnOnce(&mut Builder, Value)) -> Module {
    let mut b = Builder::new(Kernel::new("test", Line { file: file!(), line: line!(), column: 1 }));
    let cells = b.memory_parameter("cells", Memory::Global { read_only: false }, Purpose::Declared(0));
    body(&mut b, cells);
    let target = falx::__private::target(device.info());
    let compiled = compile(Verified::new(b.finish()).unwrap(), &target, &Default::default()).unwrap();
    Module { words: compiled.words(&Default::default()), entry_point: compiled.entry_point }
}

pub fn build(device: &dyn Device, module: &Module) -> Program {
    // SAFETY: the module was compiled for this device.
    unsafe { device.build(&Build::new(Code::Spirv(&module.words), &module.entry_point)) }.unwrap().program
}

/// Runs one group of a module that keeps within the words, and has no data race.
pub fn run(device: &dyn Device, module: &Module, items: usize, words: &mut [u64]) {
    let mut launch = Launch::new(build(device, module), [1; 3], [items, 1, 1]);
    // SAFETY: each handle is this device's, and the words outlive the launch.
    unsafe {
        let memory = device.import(&HostRange::new(words.as_mut_ptr().cast(), size_of_val(words))).unwrap();
        let stream = device.create_stream(&CreateStream::default()).unwrap();
        launch.arguments.push(Argument::Memory(memory));
        device.launch(&Submission::new(stream, 0), &launch).unwrap();
        device.finish(stream).unwrap();
        device.release_stream(stream);
        device.release_program(launch.program);
        device.release_memory(memory);
    }
}

fn add_one(b: &mut Builder, cells: Value) {
    let args = [cells, b.size(0), b.constant(Type::I32, 1)];
    b.atomic(AtomicOp::Add, Order::SeqCst, Type::I32, &args);
}

fn wait_for_second_cell(b: &mut Builder, cells: Value) {
    let (spin, args) = (b.open_loop(false), [cells, b.size(4)]);
    let gate = b.atomic(AtomicOp::Load, Order::SeqCst, Type::I32, &args).unwrap();
    let is_open = b.op_with(Op::Ne, gate, 0);
    b.exit_if(is_open, spin);
    b.close();
}

#[test]
fn a_submit_runs_a_tiny_launch_on_an_idle_stream_and_nothing_else() {
    let (device, cells) = (hal(2, crate::USUAL), [AtomicU32::new(0), AtomicU32::new(0)]);
    let [adder, waiter] = [add_one, wait_for_second_cell].map(|body| build(&*device, &module(&*device, body)));
    // SAFETY: each handle is this device's, both kernels keep to the two cells, and only atomics touch those.
    unsafe {
        let memory = device.import(&HostRange::new(cells.as_ptr().cast_mut().cast(), 8)).unwrap();
        let [first, second] = [(); 2].map(|()| device.create_stream(&CreateStream::default()).unwrap());
        let launch = |stream, program| {
            let mut launch = Launch::new(program, [1; 3], [5, 1, 1]);
            launch.arguments.push(Argument::Memory(memory));
            device.launch(&Submission::new(stream, 0), &launch).unwrap();
        };
        launch(first, adder);
        assert_eq!(cells[0].load(Ordering::SeqCst), 5);

        launch(first, waiter);
        let opened = device.marker(first).unwrap();
        launch(first, adder);
        device.order_after(second, opened).unwrap();
        launch(second, adder);
        assert_eq!((cells[0].load(Ordering::SeqCst), device.has_ended(opened).unwrap()), (5, false));

        cells[1].store(1, Ordering::SeqCst);
        [second, first].into_iter().for_each(|stream| device.finish(stream).unwrap());
        assert_eq!(cells[0].load(Ordering::SeqCst), 15);
        device.release_event(opened);
        [first, second].into_iter().for_each(|stream| device.release_stream(stream));
        [adder, waiter].into_iter().for_each(|program| device.release_program(program));
        device.release_memory(memory);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn code_is_freed_with_its_program() {
    const PROGRAMS: usize = 200;
    let executable_pages = || {
        let size = |line: &str| {
            let [start, end] = [0, 1].map(|k| usize::from_str_radix(line.split(['-', ' ']).nth(k).unwrap(), 16));
            (end.unwrap() - start.unwrap()) / 4096
        };
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        maps.lines().filter(|line| line.contains(" r-xp ")).map(size).sum::<usize>()
    };
    let device = hal(1, (None, Some(1)));
    let module = module(&*device, add_one);
    let programs: Vec<_> = (0..PROGRAMS).map(|_| build(&*device, &module)).collect();
    let before = executable_pages();
    // SAFETY: the programs are this device's, and never ran.
    programs.into_iter().for_each(|program| unsafe { device.release_program(program) });
    // Other tests build a few pages meanwhile.
    assert!(executable_pages() + PROGRAMS / 2 < before);
}
