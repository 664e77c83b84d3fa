//! The entry point round a kernel's function: it makes the arguments from the module's parameters, and calls it.

use falx_hal::DeviceInfo;
use falx_spirv_codegen::ir::{Builtin, Value};

use super::argument::Kind;
use super::geometry::{self, Layout};
use super::mapping::{self, Place};
use super::range::Space;
use super::reduction::{self, Partials};
use super::{Call, Input};
use crate::executor::Slot;
use crate::kernel::trace::{Address, Operand, Traced, Tracer, Ty};
use crate::requirement::Requirement;

/// What is the same for all the variants of a kernel.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a, 'b> {
    pub call: &'a Call<'b>,
    pub space: &'a Space,
    /// Whether the values that ask to be are compiled in.
    pub specialize: bool,
    pub info: &'a DeviceInfo,
}

impl Entry<'_, '_> {
    /// Traces the whole kernel, and gives how many fault sites its function has. They are numbered alike whatever the
    /// layout. With none the trace is for a study, where a plain range's ids are the global ones.
    pub fn trace(self, t: &mut Tracer, layout: Option<&Layout>) -> Traced<usize> {
        let Self { call, space, .. } = self;
        let mut types: Vec<Ty> = t.parameters_of(call.function).into_iter().flatten().collect();
        let item_ty = (!space.global.is_empty()).then(|| types.remove(0));
        let mut arguments = Vec::new();
        for (position, ty) in types.into_iter().enumerate() {
            arguments.push(argument(t, call, position, ty, self.specialize)?);
        }
        let mut reducers = Vec::new();
        for (argument, given) in arguments.iter().zip(&call.arguments) {
            if let Kind::Reducer(_, combiner) = given.0 {
                reducers.push((t.field_named(argument.clone(), "value")?, combiner));
            }
        }

        let dimensions = space.global.len();
        let range = mapping::sizes(t, "range", Input::Range, dimensions);
        let groups = mapping::sizes(t, "group_range", Input::GroupRange, dimensions);
        let locate = if layout.is_some() { Place::new } else { Place::spelled_out };
        let place = space.local.is_some().then(|| locate(t, dimensions));
        let (before, outside) = ((t.sites.len(), t.messages.len()), t.item.clone());
        let body = &mut |t: &mut Tracer, id: &[Value]| {
            t.sites.truncate(before.0);
            t.messages.truncate(before.1);
            if !id.is_empty() {
                t.item = id.into();
            }
            let item = item_ty.map(|ty| match &place {
                Some(place) => place.nd_item(t, ty, &range, &groups),
                None => mapping::item(t, ty, id, &range),
            });
            let given = item.transpose()?.into_iter().chain(arguments.iter().cloned());
            // A block, so that what follows is traced even if the function never returns.
            t.block(|t, _| t.invoke(call.function, given).map(drop))
        };
        let one_id = |t: &mut Tracer, body: &mut mapping::Body<'_>| {
            let id = mapping::builtins(t, Builtin::GlobalId, dimensions);
            body(t, &id)
        };
        match (&place, layout) {
            (Some(place), _) => body(t, &place.global),
            _ if dimensions == 0 => body(t, &[]),
            (None, Some(layout)) if reducers.is_empty() => mapping::spread(t, layout, &range, body),
            (None, Some(layout)) => mapping::gather(t, layout, &range, body),
            (None, None) if reducers.is_empty() => one_id(t, body),
            // A reducer has been given other values before, so a study must not take it for the identity.
            (None, None) => {
                let turns = t.size_input("turns", Input::Count);
                t.count_to(turns, false, |t, _| one_id(t, body))
            }
        }?;

        let sites = t.sites.len();
        let partials = match &place {
            _ if layout.is_none() || geometry::keeps_lanes(space, self.info) => Partials::OfEachWorkItem,
            Some(place) => Partials::OfGroup(place.group_index(t, &groups)),
            None => Partials::OfGroup(t.b.builtin(Builtin::GroupId(0))),
        };
        if place.is_none() {
            t.item = outside;
        }
        reduction::store_partials(t, &reducers, partials).map(|()| sites)
    }
}

fn argument(t: &mut Tracer, call: &Call<'_>, position: usize, ty: Ty, specialize: bool) -> Traced {
    let (name, given) = (call.definition.parameters[position], &call.arguments[position]);
    let (root, offset) = match &given.0 {
        Kind::Value { .. } if t.types.layout(ty).has_references => {
            return t.refuse(format_args!(
                "`{name}` holds a reference into the host's memory; pass a buffer, or the value itself"
            ));
        }
        Kind::Value { packed, specialized: true } if specialize => {
            let constant = t.known(ty, packed.clone())?;
            return t.variable(constant);
        }
        Kind::Value { .. } => return value(t, name, position, ty),
        Kind::Reducer(_, combiner) => {
            let (reducer, identity) = (t.types.target(ty).unwrap_or(ty), combiner.identity(t)?);
            let reducer = t.assemble(reducer, [identity])?;
            return t.reference(reducer, true);
        }
        Kind::View(requirement) => t.global_memory(name, call.slot(position), !requirement.writable),
        Kind::Local(..) => (t.local_input(name, position), t.b.size(0)),
    };
    let (argument, dimensions) = (position, given.shape().len());
    let extents =
        (0..dimensions).map(|dimension| (format!("{name}_extent_{dimension}"), Input::Extent { argument, dimension }));
    let strides = (0..dimensions - 1)
        .map(|dimension| (format!("{name}_stride_{dimension}"), Input::Stride { argument, dimension }));
    let extent = extents.chain(strides).map(|(name, input)| t.size_input(name, input)).collect();
    t.reference(Operand::place(t.types.target(ty).unwrap_or(ty), Address { root, offset, extent }), true)
}

fn value(t: &mut Tracer, name: &str, argument: usize, ty: Ty) -> Traced {
    if let Some((scalar, _)) = t.types.scalar(ty) {
        // Drivers take no `bool` arguments.
        let passed = if scalar.is_float() { scalar } else { scalar.as_int() };
        let value = t.scalar_input(name, passed, Input::Word { argument, word: 0, bytes: passed.bytes() as u8 });
        return Ok(Operand::value(ty, if passed == scalar { value } else { t.b.reinterpret(value, scalar) }));
    }
    // Intel's CPU compiler crashes on a struct passed by value, so it travels as words.
    let words = 0..t.types.layout(ty).packed.div_ceil(8) as usize;
    let words: Vec<Value> =
        words.map(|word| t.size_input(format!("{name}_{word}"), Input::Word { argument, word, bytes: 8 })).collect();
    let value = t.unpack(ty, &words)?;
    t.variable(value)
}

impl<'a> Call<'a> {
    /// The arguments that name a buffer.
    pub(super) fn operands(&self) -> impl Iterator<Item = &Requirement<'a>> {
        self.arguments.iter().filter_map(|it| it.requirement())
    }

    /// The slot of an argument that names a buffer.
    pub(super) fn slot(&self, position: usize) -> Slot {
        Slot::Operand(self.arguments[..position].iter().filter(|it| it.requirement().is_some()).count())
    }
}
