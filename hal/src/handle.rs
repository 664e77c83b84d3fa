//! Handles: plain numbers whose meaning belongs to the backend.

macro_rules! handle {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name(u64);

        impl $name {
            /// Wraps an index or an address of the backend's choosing.
            pub const fn from_raw(raw: u64) -> Self {
                Self(raw)
            }

            /// The number that the backend chose.
            pub const fn raw(self) -> u64 {
                self.0
            }
        }
    };
}

handle! {
    /// Bytes that a device's kernels can reach.
    Memory
}
handle! {
    /// One entry point of a module, built for one device.
    Program
}
handle! {
    /// An in-order sequence of work on one device.
    Stream
}
handle! {
    /// Launches that a device has prepared, to be run together any number of times.
    Sequence
}
handle! {
    /// The end of one command, and so of every earlier command in its stream.
    Event
}
