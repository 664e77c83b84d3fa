//! The handlers that keep other threads out of an OpenCL driver while the process exits.

pub(crate) use falx_hal::exit::CallGuard;
use falx_hal::exit::Handlers;

/// See [`Handlers::register`].
pub(crate) fn register_handler() {
    static HANDLERS: Handlers = Handlers::new();
    HANDLERS.register();
}
