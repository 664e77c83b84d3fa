//! The tracing points: one for each function of the HAL.

use std::fmt;

use super::Arguments;

macro_rules! functions {
    ($($variant:ident $method:ident,)*) => {
        /// A function of the HAL.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum FunctionId {
            $(
                #[doc = concat!("[`", stringify!($method), "`](crate::Device::", stringify!($method), ").")]
                $variant,
            )*
        }

        impl FunctionId {
            /// Every function.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name of its method, such as `create_stream`.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($method),)*
                }
            }
        }

        impl Arguments<'_> {
            /// The function that takes these arguments.
            pub fn function(&self) -> FunctionId {
                match self {
                    $(Self::$variant(..) => FunctionId::$variant,)*
                }
            }
        }
    };
}

functions! {
    Allocate allocate,
    Import import,
    ReleaseMemory release_memory,
    Pin pin,
    Unpin unpin,
    Build build,
    ProgramBinary program_binary,
    ReleaseProgram release_program,
    CreateStream create_stream,
    ReleaseStream release_stream,
    Launch launch,
    Copy copy,
    Fill fill,
    Record record,
    Replay replay,
    ReleaseSequence release_sequence,
    Discard discard,
    Marker marker,
    OrderAfter order_after,
    Flush flush,
    Finish finish,
    Wait wait,
    HasEnded has_ended,
    TakeFailures take_failures,
    Timestamps timestamps,
    ReleaseEvent release_event,
}

impl FunctionId {
    /// Whether [`Call::fail`](super::Call::fail) can stop this function. Waits and releases always run, since the
    /// caller takes memory back after them. So does `take_failures`, which cannot return an error.
    pub const fn can_fail(self) -> bool {
        use FunctionId::*;
        let waits = matches!(self, Finish | Wait | TakeFailures);
        !waits
            && !matches!(self, ReleaseMemory | Unpin | ReleaseProgram | ReleaseStream | ReleaseSequence | ReleaseEvent)
    }

    pub(super) const fn bit(self) -> u64 {
        1 << self as u32
    }
}

impl fmt::Display for FunctionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
