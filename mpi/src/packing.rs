//! Host tasks that see a view, strided or not, as one run of bytes.

use falx::{Element, Error, ErrorKind, Event, Grid, Queue, Result, View};

use crate::packet::TRAILER_BYTES;

/// A view of bytes. Falx lends each number of dimensions as another type, so no generic code can take them all.
#[derive(Clone, Copy)]
pub(crate) enum Bytes<'a> {
    One(View<'a, u8, 1>),
    Two(View<'a, u8, 2>),
    Three(View<'a, u8, 3>),
}

fn with_dimensions<const D: usize, const E: usize>(view: View<'_, u8, D>) -> Option<View<'_, u8, E>> {
    // SAFETY: `D` is `E`, so the two types are the same, and it is `Copy`.
    (D == E).then(|| unsafe { std::mem::transmute_copy(&view) })
}

/// Concatenates rows of `length` bytes in all, with spare capacity for a packet's trailer.
pub(crate) fn pack<'a>(length: usize, rows: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let no_room = |_| Error::new(ErrorKind::OutOfMemory, format!("there is no room for a message of {length} bytes"));
    bytes.try_reserve_exact(length + TRAILER_BYTES).map_err(no_room)?;
    rows.into_iter().for_each(|row| bytes.extend_from_slice(row));
    Ok(bytes)
}

/// The slice or grid that a host task gets for a view.
trait Rows {
    fn packed(&self) -> Result<Vec<u8>>;

    /// `bytes` must have the same length as `self`.
    fn unpack(&mut self, bytes: &[u8]);
}

impl Rows for [u8] {
    fn packed(&self) -> Result<Vec<u8>> {
        pack(self.len(), [self])
    }

    fn unpack(&mut self, bytes: &[u8]) {
        self.copy_from_slice(bytes);
    }
}

impl<const D: usize> Rows for Grid<u8, D> {
    fn packed(&self) -> Result<Vec<u8>> {
        pack(self.len(), self.rows())
    }

    fn unpack(&mut self, bytes: &[u8]) {
        let chunks = bytes.chunks(self.shape()[D - 1].max(1));
        self.rows_mut().zip(chunks).for_each(|(row, chunk)| row.copy_from_slice(chunk));
    }
}

macro_rules! with_view {
    ($bytes:expr, |$view:ident| $body:expr) => {
        match $bytes {
            Bytes::One($view) => $body,
            Bytes::Two($view) => $body,
            Bytes::Three($view) => $body,
        }
    };
}

impl<'a> Bytes<'a> {
    pub fn of<T: Element, const D: usize>(view: View<'a, T, D>) -> Result<Self> {
        let view = view.reinterpret::<u8>()?;
        (with_dimensions(view).map(Self::One))
            .or_else(|| with_dimensions(view).map(Self::Two))
            .or_else(|| with_dimensions(view).map(Self::Three))
            .ok_or_else(|| Error::new(ErrorKind::Invalid, "a message has one to three dimensions"))
    }

    /// Submits a reading task. `task` gets a function that copies the view's bytes.
    pub fn read(
        self,
        queue: &Queue,
        task: impl FnOnce(&dyn Fn() -> Result<Vec<u8>>) -> Result<()> + Send + 'static,
    ) -> Result<Event> {
        with_view!(self, |view| queue.try_host_task(view.read_only(), |rows| task(&|| rows.packed())))
    }

    /// Submits a task whose result, of the view's length, overwrites the view. The old bytes are not fetched.
    pub fn write(self, queue: &Queue, task: impl FnOnce() -> Result<Vec<u8>> + Send + 'static) -> Result<Event> {
        with_view!(self, |view| {
            queue.try_host_task(view.write_only().no_init(), |rows| task().map(|new| rows.unpack(&new)))
        })
    }

    /// Submits a task that gets a copy of the bytes, and returns the same number of bytes to replace them.
    pub fn update(
        self,
        queue: &Queue,
        task: impl FnOnce(Vec<u8>) -> Result<Vec<u8>> + Send + 'static,
    ) -> Result<Event> {
        with_view!(self, |view| {
            queue.try_host_task(view.read_write(), |rows| task(rows.packed()?).map(|new| rows.unpack(&new)))
        })
    }
}
