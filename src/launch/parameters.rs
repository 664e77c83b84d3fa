//! Makes a kernel's arguments from the parameters of its module.

use falx_ir::Value;

use super::Call;
use super::argument::Kind;
use crate::kernel::trace::{Address, Input, Operand, Traced, Tracer, Ty};

/// Declares the parameters for each argument of a launch once, however many of its kernels take it.
pub(super) struct Parameters<'a, 'b> {
    call: &'a Call<'b>,
    /// Whether the values that were passed through `specialize` are compiled in.
    specialize: bool,
    bases: Vec<Option<Value>>,
    addresses: Vec<Option<Address>>,
}

impl<'a, 'b> Parameters<'a, 'b> {
    pub fn new(call: &'a Call<'b>, specialize: bool) -> Self {
        let count = call.arguments.len();
        Self { call, specialize, bases: vec![None; count], addresses: vec![None; count] }
    }

    /// Makes the operand of type `ty` for the argument at a position.
    pub fn argument(&mut self, t: &mut Tracer, position: usize, ty: Ty) -> Traced {
        let name = self.call.callee.parameter_name(position);
        match &self.call.arguments[position].0 {
            Kind::Value { .. } if t.types.layout(ty).has_references => t.refuse(format_args!(
                "`{name}` holds a reference into the host's memory; pass a buffer, or the value itself"
            )),
            Kind::Value { packed, specialized: true } if self.specialize => {
                let constant = t.known(ty, packed.clone())?;
                t.variable(constant)
            }
            Kind::Value { .. } => value(t, &name, position, ty),
            Kind::Reducer(_, accumulator) => accumulator.start(t).and_then(|state| t.reference(state, true)),
            Kind::View(_) | Kind::Local(..) => {
                let address = self.addresses[position].clone().unwrap_or_else(|| self.declare(t, &name, position));
                t.reference(Operand::place(t.types.target(ty).unwrap_or(ty), address), true)
            }
        }
    }

    fn declare(&mut self, t: &mut Tracer, name: &str, argument: usize) -> Address {
        let (call, given) = (self.call, &self.call.arguments[argument]);
        let (base, offset) = if let Kind::Local(..) = given.0 {
            (t.local_input(name, argument), t.b.size(0))
        } else {
            let first = call.callee.base_of(argument);
            let mut sharers = call.arguments.iter().enumerate().filter(|it| call.callee.base_of(it.0) == first);
            let read_only = sharers.all(|(_, it)| it.requirement().is_some_and(|view| !view.writable));
            let base = *self.bases[first].get_or_insert_with(|| t.memory_input(name, call.resource(first), read_only));
            (base, t.offset_input(name, call.resource(argument)))
        };
        let dimensions = given.shape().len();
        let extents = (0..dimensions)
            .map(|dimension| (format!("{name}_extent_{dimension}"), Input::Extent { argument, dimension }));
        let strides = (0..dimensions - 1)
            .map(|dimension| (format!("{name}_stride_{dimension}"), Input::Stride { argument, dimension }));
        let extent = extents.chain(strides).map(|(name, input)| t.size_input(name, input)).collect();
        self.addresses[argument].insert(Address { base, offset, extent }).clone()
    }
}

/// Declares parameters for the first `count` words of an argument that is a value.
pub(super) fn words(t: &mut Tracer, name: &str, argument: usize, count: usize) -> Vec<Value> {
    (0..count).map(|word| t.size_input(format!("{name}_{word}"), Input::Word { argument, word, bytes: 8 })).collect()
}

fn value(t: &mut Tracer, name: &str, argument: usize, ty: Ty) -> Traced {
    if let Some((scalar, _)) = t.types.scalar(ty) {
        // Drivers take no `bool` arguments.
        let passed = if scalar.is_float() { scalar } else { scalar.as_int() };
        let value = t.scalar_input(name, passed, Input::Word { argument, word: 0, bytes: passed.bytes() as u8 });
        return Ok(Operand::value(ty, if passed == scalar { value } else { t.b.reinterpret(value, scalar) }));
    }
    // Intel's CPU compiler crashes on a struct passed by value, so it travels as words.
    let words = words(t, name, argument, t.types.layout(ty).packed.div_ceil(8) as usize);
    let value = t.unpack(ty, &words)?;
    t.variable(value)
}
