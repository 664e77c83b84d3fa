//! Native tasks: host tasks whose operands are on a device, each with a stream to itself.
//!
//! Such a task is in no lane. So it starts only when all that it follows has ended well, it holds up no unrelated work,
//! and a wait inside it is checked for deadlock like any other.

use std::sync::Arc;

use falx_hal as hal;
use falx_hal::trace::__private::is_in_callback;

use super::host_pool::Task;
use super::plan::Place;
use super::reentry::hidden_if;
use super::stream::Stream;
use super::{DeviceState, HostAddress, sync};
use crate::{Device, Error, ErrorKind, Profile, Result};

/// How many idle streams a device keeps for its native tasks.
const SPARE_STREAMS: usize = 8;

/// The memory of an operand and the offset of its first byte, unless it has no bytes.
pub(crate) type NativePlace = Option<(hal::Memory, usize)>;

/// Adds work on the operands to a stream.
pub(crate) type NativeBody = Box<dyn FnOnce(hal::Stream, &[NativePlace]) -> Result<()> + Send>;

impl Task {
    pub fn native(body: NativeBody, device: &Device, places: &[Place]) -> Self {
        let native = |place: &Place| {
            if let Place::Device { handle, offset, .. } = *place { Some((handle, offset)) } else { None }
        };
        let places: Vec<NativePlace> = places.iter().map(native).collect();
        let (context, device, untraced) = (Arc::clone(&device.state().context), device.clone(), is_in_callback());
        let body = move |_: &[HostAddress]| device.state().lend_stream(untraced, |stream| body(stream, &places));
        Self { body: Box::new(body), operands: Vec::new(), submitted: Profile::now(), context: Some(context) }
    }
}

impl DeviceState {
    /// Whatever becomes of `body`, the work that it added has ended on return.
    fn lend_stream(&self, untraced: bool, body: impl FnOnce(hal::Stream) -> Result<()>) -> Result<()> {
        if let Some(lost) = self.context.lost.get() {
            return Err(lost.error().clone());
        }
        let spare = sync::lock(&self.native_streams).pop();
        let stream = spare.map_or_else(|| hidden_if(untraced, || Stream::without_kernels(&self.context)), Ok)?;
        let panicked = |message| Err(Error::new(ErrorKind::Panic, format!("a native task panicked: {message}")));
        let result = sync::shielded(|| body(stream.handle)).unwrap_or_else(panicked);
        hidden_if(untraced, move || {
            let stream = stream;
            stream.wait(None)?;
            let mut spares = sync::lock(&self.native_streams);
            if spares.len() < SPARE_STREAMS {
                spares.push(stream);
            }
            result
        })
    }
}
