//! Operations in which a whole work-group or sub-group takes part.

use std::convert::Infallible;

use falx_ir::{Builtin, Scope};

use super::trace::{Combiner, Packed, Ty, Types};
use super::{Combine, DeviceType, SubGroupMask};

/// A set of work-items that can shuffle values among themselves.
pub trait Members: DeviceType + Copy {
    const SCOPE: Scope;

    /// Shows that there is no such value on the host.
    fn __absent(self) -> !;
}

macro_rules! members {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        ///
        /// Like a barrier, each operation must be reached by all the members or by none. It exists only on a device.
        #[derive(Clone, Copy, Debug)]
        pub struct $name(Infallible);

        impl Members for $name {
            const SCOPE: Scope = Scope::$name;

            fn __absent(self) -> ! {
                match self.0 {}
            }
        }

        impl DeviceType for $name {
            const __PACKED: usize = 0;

            fn __describe(types: &mut Types) -> Ty {
                types.structure(stringify!($name), &[])
            }

            fn __pack(&self, _: &mut Packed) {}
        }

        #[expect(unused_variables, reason = "there is no such value on the host")]
        impl $name {
            /// This work-item's index among the members.
            pub fn index(self) -> usize {
                match self.0 {}
            }

            /// The number of members.
            pub fn size(self) -> usize {
                match self.0 {}
            }

            /// The combination of every member's value, as in `reduce(x, Sum)`. Every run gives the same bits.
            pub fn reduce<T, Op: Combine<T>>(self, value: T, operation: Op) -> T {
                match self.0 {}
            }

            /// The combination of the values of the members up to and including this one.
            pub fn inclusive_scan<T, Op: Combine<T>>(self, value: T, operation: Op) -> T {
                match self.0 {}
            }

            /// The combination of the values of the members before this one. The first gets the identity.
            pub fn exclusive_scan<T, Op: Combine<T>>(self, value: T, operation: Op) -> T {
                match self.0 {}
            }

            /// The value of the member at `from`. It is a fault if there is none.
            pub fn broadcast<T>(self, value: T, from: usize) -> T {
                match self.0 {}
            }

            /// Whether any member gave `true`.
            pub fn any(self, vote: bool) -> bool {
                match self.0 {}
            }

            /// Whether every member gave `true`.
            pub fn all(self, vote: bool) -> bool {
                match self.0 {}
            }
        }
    )*};
}
members! {
    /// A work-item's work-group. The result of a reduction, a vote, or a broadcast from one member is uniform across
    /// the group, so a branch on it may contain a barrier.
    Group,
    /// A work-item's sub-group: consecutive work-items of its work-group that the device runs together. Its size
    /// depends on the device, and the last one in a work-group may be smaller. On a device without sub-groups, Falx
    /// emulates them with local memory.
    ///
    /// Sub-groups may take different paths to their operations. A branch round one may depend on `group_index()`, on
    /// `size()`, and on the result of a reduction, a vote, a ballot, or a broadcast from one member.
    SubGroup,
}

#[expect(unused_variables, reason = "there is no such value on the host")]
impl SubGroup {
    /// Its index among the sub-groups of the work-group.
    pub fn group_index(self) -> usize {
        match self.0 {}
    }

    /// The number of sub-groups in the work-group.
    pub fn group_count(self) -> usize {
        match self.0 {}
    }

    /// Waits for the whole sub-group. Each member then sees what the others wrote before, in local and in global memory.
    pub fn barrier(self) {
        match self.0 {}
    }

    /// The set of the members that gave `true`.
    pub fn ballot(self, vote: bool) -> SubGroupMask {
        match self.0 {}
    }

    /// The value of the member at `from`, which each member chooses. It is a fault if there is none.
    pub fn shuffle<T>(self, value: T, from: usize) -> T {
        match self.0 {}
    }

    /// The value of the member at `index() ^ mask`, or this one's own if there is none.
    pub fn shuffle_xor<T>(self, value: T, mask: usize) -> T {
        match self.0 {}
    }

    /// The value of the member `distance` before this one, or its own if there is none.
    pub fn shuffle_up<T>(self, value: T, distance: usize) -> T {
        match self.0 {}
    }

    /// The value of the member `distance` after this one, or its own if there is none.
    pub fn shuffle_down<T>(self, value: T, distance: usize) -> T {
        match self.0 {}
    }
}

#[falx_macros::library]
impl<G: Members> GroupMethods<G> for G {
    fn index(self) -> usize {
        native!(|t, _, _| Ok(t.rank(G::SCOPE).0).map(|index| t.usize(index)))
    }

    fn size(self) -> usize {
        native!(|t, _, _| Ok(t.rank(G::SCOPE).1).map(|size| t.usize(size)))
    }

    fn reduce<T, Op: Combine<T>>(self, value: T, operation: Op) -> T {
        native!(|t, args, _| t.reduce(G::SCOPE, args[0].clone(), Combiner::of::<T, Op>()), value)
    }

    fn inclusive_scan<T, Op: Combine<T>>(self, value: T, operation: Op) -> T {
        native!(|t, args, _| t.scan(G::SCOPE, args[0].clone(), Combiner::of::<T, Op>()), value)
    }

    fn exclusive_scan<T, Op: Combine<T>>(self, value: T, operation: Op) -> T {
        let before = self.value_at(self.inclusive_scan(value, operation), self.index().saturating_sub(1));
        if self.index() == 0 { Op::IDENTITY } else { before }
    }

    fn broadcast<T>(self, value: T, from: usize) -> T {
        native!(
            |t, args, _| {
                let (from, (_, size)) = (t.scalar(&args[1])?, t.rank(G::SCOPE));
                let from = t.below(from, size);
                t.shuffle(G::SCOPE, args[0].clone(), from)
            },
            value,
            from
        )
    }

    fn any(self, vote: bool) -> bool {
        native!(|t, args, _| t.any(G::SCOPE, &args[0]), vote)
    }

    fn all(self, vote: bool) -> bool {
        !self.any(!vote)
    }

    #[on_host(IfSubGroup<G>)]
    fn group_index(self) -> usize {
        native!(|t, _, _| Ok(t.builtin(Builtin::SubGroupId)).map(|index| t.usize(index)))
    }

    #[on_host(IfSubGroup<G>)]
    fn group_count(self) -> usize {
        native!(|t, _, _| Ok(t.builtin(Builtin::SubGroupCount)).map(|count| t.usize(count)))
    }

    #[on_host(IfSubGroup<G>)]
    fn barrier(self) {
        native!(|t, _, _| {
            t.b.sub_group_barrier();
            t.nothing()
        })
    }

    #[on_host(IfSubGroup<G>)]
    fn ballot(self, vote: bool) -> SubGroupMask {
        native!(|t, args, ty| t.ballot(&args[0], ty), vote)
    }

    #[on_host(IfSubGroup<G>)]
    fn shuffle<T>(self, value: T, from: usize) -> T {
        self.broadcast(value, from)
    }

    #[on_host(IfSubGroup<G>)]
    fn shuffle_xor<T>(self, value: T, mask: usize) -> T {
        self.value_at(value, self.index() ^ mask)
    }

    #[on_host(IfSubGroup<G>)]
    fn shuffle_up<T>(self, value: T, distance: usize) -> T {
        self.value_at(value, self.index().checked_sub(distance).unwrap_or(usize::MAX))
    }

    #[on_host(IfSubGroup<G>)]
    fn shuffle_down<T>(self, value: T, distance: usize) -> T {
        self.value_at(value, self.index().saturating_add(distance))
    }

    /// The value of the member at `from`, or this one's own if there is none.
    #[on_host(Internal<G>)]
    fn value_at<T>(self, value: T, from: usize) -> T {
        let from = if from < self.size() { from } else { self.index() };
        native!(
            |t, args, _| t.scalar(&args[1]).and_then(|from| t.shuffle(G::SCOPE, args[0].clone(), from)),
            value,
            from
        )
    }
}
