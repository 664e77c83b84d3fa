//! Traces the entry point, which wraps one kernel's function or several fused ones.

use falx_hal::DeviceInfo;
use falx_ir::{Builtin, Value};
use falx_runtime::Requirement;

use super::Call;
use super::callee::Part;
use super::geometry::{self, Layout};
use super::mapping::{self, Location};
use super::parameters::{self, Given, Parameters};
use super::range::Space;
use super::reduction::{self, Partials, ReducerState};
use crate::kernel::trace::{Input, Resource, Traced, Tracer, Ty};

/// What all the variants of a kernel are traced from.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a, 'b> {
    pub call: &'a Call<'b>,
    pub space: &'a Space,
    /// Whether the values that were passed through `specialize` are compiled in.
    pub specialize: bool,
    pub info: &'a DeviceInfo,
}

impl Entry<'_, '_> {
    /// Traces the entry point, and returns the number of fault sites in the kernel's function. Those are numbered the
    /// same way for every layout. With no layout the trace is for analysis, and a plain range's ids are the global ids.
    pub fn trace(self, t: &mut Tracer, layout: Option<&Layout>) -> Traced<usize> {
        let Self { call, space, .. } = self;
        let parts = call.callee.parts(call.arguments.len());
        let (parts, mut reducers) = self.bind(t, &parts)?;

        let dimensions = space.global.len();
        let range = mapping::sizes(t, "range", Input::Range, dimensions);
        let groups = mapping::sizes(t, "group_range", Input::GroupRange, dimensions);
        let locate = if layout.is_some() { Location::new } else { Location::for_analysis };
        let own_location = space.local.is_some().then(|| locate(t, dimensions));
        // A section is mapped like a range of its own, and its ids are then moved to their place in the whole.
        let origin = space.section.as_ref().map(|_| mapping::sizes(t, "origin", Input::Origin, dimensions));
        let (own_range, own_groups, location) = match &origin {
            None => (range.clone(), groups.clone(), own_location.clone()),
            Some(origin) => (
                mapping::sizes(t, "section", Input::SectionRange, dimensions),
                mapping::sizes(t, "section_groups", Input::SectionGroupRange, dimensions),
                own_location.as_ref().map(|own| own.in_whole_range(t, origin)),
            ),
        };
        let (before, outside) = ((t.sites.len(), t.messages.len()), t.item.clone());
        let mut sites = before.0;
        let body = &mut |t: &mut Tracer, id: &[Value]| {
            let id: &[Value] = &origin.as_ref().map_or_else(|| id.to_vec(), |origin| mapping::shifted(t, id, origin));
            t.entry_loops = t.b.loop_depth();
            t.sites.truncate(before.0);
            t.messages.truncate(before.1);
            if !id.is_empty() {
                t.item = id.into();
            }
            let run = |t: &mut Tracer, bound: &Bound<'_>| {
                let item = bound.item_ty.map(|ty| match &location {
                    Some(location) => location.nd_item(t, ty, &range, &groups),
                    None => mapping::item(t, ty, id, bound.range.as_ref().unwrap_or(&range)),
                });
                let given = item.into_iter().chain(bound.arguments.iter().map(|it| it.operand(t)));
                let given = given.collect::<Traced<_>>()?;
                // The call is in a block, so that the code after it is traced even if the function never returns.
                t.block(|t, _| bound.part.source.invoke(t, given))
            };
            let outcome = parts.chunk_by(|a, b| a.part.range == b.part.range).try_for_each(|alike| {
                let run_all = |t: &mut Tracer| alike.iter().try_for_each(|bound| run(t, bound));
                let Some(range) = &alike[0].range else { return run_all(t) };
                let is_inside = mapping::is_inside(t, id, range);
                t.when(is_inside, run_all)
            });
            sites = t.sites.len();
            outcome
        };
        let one_id = |t: &mut Tracer, body: &mut mapping::Body<'_>| {
            let id = mapping::builtins(t, Builtin::GlobalId, dimensions);
            body(t, &id)
        };
        match (&own_location, layout) {
            (Some(location), _) => body(t, &location.global),
            _ if dimensions == 0 => body(t, &[]),
            (None, Some(layout)) if reducers.is_empty() => mapping::for_each_index(t, layout, &own_range, body),
            (None, Some(layout)) => mapping::for_each_reduced_index(t, layout, &own_range, &mut reducers, body),
            (None, None) if reducers.is_empty() => one_id(t, body),
            // At run time a reducer may hold earlier values. The loop keeps the analysis from assuming the identity.
            (None, None) => {
                let iterations = t.size_input("turns", Input::Count);
                t.count_to(iterations, false, |t, _| one_id(t, body))
            }
        }?;

        let partials = match &own_location {
            _ if layout.is_none() || geometry::has_partial_per_item(space, self.info) => Partials::OfEachWorkItem,
            Some(location) => Partials::OfGroup(location.group_index(t, &own_groups)),
            None => Partials::OfGroup(t.b.builtin(Builtin::GroupId(0))),
        };
        if location.is_none() {
            t.item = outside;
        }
        reduction::store_partials(t, &reducers, partials).map(|()| sites)
    }
}

/// One kernel of a launch, with the operands that it is called with.
struct Bound<'p> {
    part: &'p Part,
    item_ty: Option<Ty>,
    arguments: Vec<Given>,
    /// Its range, if that is smaller than the range of the launch.
    range: Option<Vec<Value>>,
}

impl Entry<'_, '_> {
    fn bind<'p>(self, t: &mut Tracer, parts: &'p [Part]) -> Traced<(Vec<Bound<'p>>, Vec<ReducerState>)> {
        let (mut parameters, dimensions) = (Parameters::new(self.call, self.specialize), self.space.global.len());
        let mut bound = Vec::<Bound<'p>>::new();
        for part in parts {
            let mut types = part.source.parameter_types(t);
            let item_ty = (dimensions > 0).then(|| types.remove(0));
            let mut positions = part.arguments.iter();
            let arguments =
                types.into_iter().map(|ty| parameters.bind(t, &mut positions, ty)).collect::<Traced<_>>()?;
            let range = match bound.iter().find(|other| other.part.range == part.range) {
                Some(other) => other.range.clone(),
                None => part.range.map(|argument| parameters::words(t, "own_range", argument, dimensions)),
            };
            bound.push(Bound { part, item_ty, arguments, range });
        }
        Ok((bound, parameters.reducers))
    }
}

impl<'a> Call<'a> {
    /// The arguments that name a buffer.
    pub(crate) fn operands(&self) -> impl Iterator<Item = &Requirement<'a>> {
        self.arguments.iter().filter_map(|it| it.requirement())
    }

    /// The 64-bit words of all the arguments that are values.
    pub(crate) fn words(&self) -> impl Iterator<Item = u64> {
        self.arguments.iter().filter_map(|it| it.packed()).flat_map(|packed| packed.words())
    }

    /// The resource of an argument that names a buffer.
    pub(super) fn resource(&self, position: usize) -> Resource {
        Resource::Operand(self.arguments[..position].iter().filter(|it| it.requirement().is_some()).count())
    }
}
