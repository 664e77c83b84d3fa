//! Compiles each routine once for the whole process. There are at most two for each function and instruction set.

use std::sync::{Mutex, PoisonError};

use falx_hal::Result;
use falx_ir::{Op, Type};

use super::formula::{Formula, Name, operand_types};
use crate::code::{Builder, Code, Isa};
use crate::emit::{Image, Machine};
use crate::frame::{call, lane_bytes};

struct Routine {
    name: Name,
    isa: Isa,
    address: usize,
    _image: Box<dyn Image>,
}

/// The address of the routine for a function. It takes the [frame of a call](call), and is never freed.
pub(super) fn address(name: Name, formula: &Formula, machine: &Machine) -> Result<usize> {
    static ROUTINES: Mutex<Vec<Routine>> = Mutex::new(Vec::new());
    let (mut routines, isa) = (ROUTINES.lock().unwrap_or_else(PoisonError::into_inner), machine.features.isa);
    if let Some(routine) = routines.iter().find(|it| (it.name, it.isa) == (name, isa)) {
        return Ok(routine.address);
    }
    let mut image = machine.new_image();
    image.add(&format!("{:?}_{}", name.0, name.1), &code(name, formula, machine))?;
    let address = image.finish()?[0] as usize;
    routines.push(Routine { name, isa, address, _image: image });
    Ok(address)
}

fn code(name: Name, formula: &Formula, machine: &Machine) -> Code {
    let mut b = Builder::new(machine.features, 1);
    let (first, label) = (b.constant(Type::I64, 0), b.label());
    let counter = b.variable_from(first);
    b.open_loop();
    let lane = b.get(counter);
    let mut place = |(word, ty): (usize, Type)| {
        let parts = [b.address_of_word(word), b.op_with(Op::Mul, lane, lane_bytes(ty).into())];
        let address = b.op(Op::Add, &parts);
        (address, b.load(address, lane_bytes(ty), ty, false))
    };
    let (addresses, args): (Vec<_>, Vec<_>) =
        call::OPERANDS.into_iter().zip(operand_types(name)).map(&mut place).unzip();
    let result = formula.all_paths(&mut b, &args);
    b.store(addresses[0], lane_bytes(name.1), result);

    let (next, lanes) = (b.op_with(Op::Add, lane, 1), b.word(call::LANES, Type::I64));
    b.set(counter, next);
    let goes_on = b.op(Op::ULt, &[next, lanes]);
    b.exit_unless(goes_on, label);
    b.close_loop(label);
    b.finish()
}
