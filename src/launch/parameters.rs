//! Makes a kernel's arguments from the parameters of its module.

use std::slice;

use falx_ir::Value;

use super::Call;
use super::argument::Kind;
use super::composite::Form;
use super::reduction::ReducerState;
use crate::kernel::trace::{Address, Input, Operand, Traced, Tracer, Ty};

/// What a kernel is given for one parameter.
pub(super) enum Given {
    Whole(Operand),
    Parts(Ty, Form, Vec<Given>),
}

impl Given {
    /// The operand for one call. A work-item may take several indices, and each gets a composite of its own to change.
    pub fn operand(&self, t: &mut Tracer) -> Traced {
        match self {
            Self::Whole(operand) => Ok(operand.clone()),
            Self::Parts(ty, form, parts) => {
                let parts = parts.iter().map(|part| part.operand(t)).collect::<Traced<_>>()?;
                match form {
                    Form::Closure(function, _) => t.bound_function(function, parts),
                    _ => t.compose(*ty, matches!(form, Form::Option(_)), parts),
                }
            }
        }
    }
}

/// Declares the parameters for each argument of a launch once, however many of its kernels take it.
pub(super) struct Parameters<'a, 'b> {
    call: &'a Call<'b>,
    /// Whether the values that were passed through `specialize` are compiled in.
    specialize: bool,
    bases: Vec<Option<Value>>,
    addresses: Vec<Option<Address>>,
    /// The reducers so far, in the order of the arguments.
    pub reducers: Vec<ReducerState>,
}

impl<'a, 'b> Parameters<'a, 'b> {
    pub fn new(call: &'a Call<'b>, specialize: bool) -> Self {
        let count = call.arguments.len();
        Self { call, specialize, bases: vec![None; count], addresses: vec![None; count], reducers: Vec::new() }
    }

    /// Binds a parameter of type `ty` to the argument at the next of `positions`, and to its parts.
    pub fn bind(&mut self, t: &mut Tracer, positions: &mut slice::Iter<'_, usize>, ty: Ty) -> Traced<Given> {
        let mut next = || *positions.next().expect("each parameter and each part has an argument");
        let position = next();
        let name = self.call.argument_name(position);
        let operand = match self.call.arguments[position].0 {
            Kind::Composite(Form::Grid, _) => {
                let (address, grid) = (self.address(t, next()), t.types.innermost(ty));
                let extent = words(t, &name, next(), t.types.extent_leaves(grid)).into();
                t.reference(Operand::place(grid, Address { extent, ..address }), true)
            }
            Kind::Composite(form, _) => {
                let part = |k: usize| {
                    let ty = match form {
                        Form::Option(_) => t.payload_type(ty)?,
                        Form::Closure(function, _) => t.parameters_of(function)[k].unwrap_or(ty),
                        _ => t.part_type(ty, k)?,
                    };
                    self.bind(t, positions, ty)
                };
                return Ok(Given::Parts(ty, form, (0..form.parts()).map(part).collect::<Traced<_>>()?));
            }
            Kind::Value { .. } if t.types.layout(ty).has_references => t.refuse(format_args!(
                "`{name}` holds a reference into the host's memory, or a type that only kernels can make; pass a buffer, or the value itself, or make a \
                 struct with its function `argument`"
            )),
            Kind::Value { ref packed, specialized: true, .. } if self.specialize => {
                let constant = t.known(ty, packed.clone())?;
                t.variable(constant)
            }
            Kind::Value { .. } => value(t, &name, position, ty),
            Kind::Reducer(_, accumulator) => {
                let state = accumulator.start(t)?;
                let reference = t.reference(state, true)?;
                self.reducers.push(ReducerState { state: t.follow(&reference)?, accumulator });
                Ok(reference)
            }
            Kind::View(_) | Kind::Local(..) | Kind::Alias(_) => {
                let address = self.address(t, position);
                t.reference(Operand::place(t.types.target(ty).unwrap_or(ty), address), true)
            }
        };
        operand.map(Given::Whole)
    }

    /// The address of a view or of local memory. The first call for an argument declares its parameters.
    fn address(&mut self, t: &mut Tracer, argument: usize) -> Address {
        if let Kind::Alias(first) = self.call.arguments[argument].0 {
            return self.address(t, first);
        }
        if let Some(address) = &self.addresses[argument] {
            return address.clone();
        }
        let (call, given, name) = (self.call, &self.call.arguments[argument], &self.call.argument_name(argument));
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
