//! Runs the conformance suite on the backend, and uses it through Falx's API.

use std::process::Command;
use std::sync::{LazyLock, mpsc};

use falx::prelude::*;
use falx::trace::{FunctionId, Site, Tracer};
use falx::{Backend, ErrorKind};
use falx_example_backend::Toy;

static CARD: LazyLock<Device> = LazyLock::new(|| falx::register(Toy).and_then(|()| Device::find("toy")).unwrap());

#[kernel]
fn double(it: Item, data: &mut [u32]) {
    data[it.index()] *= 2;
}

fn run_a_kernel(queue: &Queue) -> falx::Result<()> {
    let data = Buffer::from(vec![1, 2, 3]);
    queue.parallel_for(3, double(&data))?;
    assert_eq!(data.into_vec()?, [2, 4, 6]);
    Ok(())
}

fn new_card() -> std::sync::Arc<dyn falx_hal::Device> {
    falx_hal::Backend::devices(&Toy).unwrap().remove(0)
}

#[test]
fn it_keeps_the_contract() {
    falx_testing::check_conformance(new_card()).unwrap();
}

#[test]
fn it_is_listed_and_selected_like_any_other() -> falx::Result<()> {
    let card = CARD.clone();
    assert_eq!(Backend::all().pop().unwrap().devices(), std::slice::from_ref(&card));
    assert!(Device::all().contains(&card) && Device::find("toy:0")? == card && Device::find("TOY:card")? == card);
    let fault = Queue::on(&card)?.parallel_for(4, double(&Buffer::new(3)))?.wait().unwrap_err();
    assert_eq!(fault.kind(), ErrorKind::Fault);
    Ok(())
}

#[test]
fn a_tracer_sees_its_calls() -> falx::Result<()> {
    let (me, (note, notes)) = (std::thread::current().id(), mpsc::channel());
    // Other tests use the card at the same time, so the tracer keeps only this thread's calls.
    let tracer = Tracer::new(&CARD, move |call| {
        if call.site() == Site::Exit && std::thread::current().id() == me {
            note.send(call.function()).unwrap();
        }
    });
    [FunctionId::Build, FunctionId::Launch].into_iter().for_each(|it| tracer.set_tracing_point(it, true));
    tracer.enable()?;
    Queue::on(&CARD)?.single_task(greet())?.wait()?;
    assert_eq!(Vec::from_iter(notes.try_iter()), [FunctionId::Build, FunctionId::Launch]);
    Ok(())
}

#[kernel]
fn greet() {
    println!("hello from the card");
}

#[test]
#[ignore = "a program for another test to run"]
fn program() -> falx::Result<()> {
    falx::register(Toy)?;
    run_a_kernel(&Queue::new()?)
}

#[test]
fn the_environment_selects_it_and_traces_it() {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["program", "--exact", "--ignored"]).env("FALX_DEVICE", "toy").env("FALX_TRACE", "calls");
    let output = command.output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && log.lines().any(|it| it.contains("toy#") && it.contains("launch")), "{log}");
}
