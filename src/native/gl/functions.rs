//! The few OpenGL functions that a write needs.

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;

use falx_runtime::invalid;

use crate::{Error, ErrorKind, Result};

const VERSION: u32 = 0x1F02;
const OUT_OF_MEMORY: u32 = 0x0505;
const BUFFER_SIZE: u32 = 0x8764;
const BUFFER_MAPPED: u32 = 0x88BC;
/// A target that no drawing depends on. The same constant queries its binding.
const COPY_WRITE_BUFFER: u32 = 0x8F37;
/// A context keeps one flag for each sort of error, and a lost context may report errors for ever.
const MAX_PENDING_ERRORS: usize = 16;

macro_rules! functions {
    ($($field:ident = $name:literal: fn($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        pub(super) struct Functions {
            $($field: unsafe extern "system" fn($($parameter),*) $(-> $result)?,)*
            thread: PhantomData<*const ()>,
        }

        impl Functions {
            /// # Safety
            ///
            /// `load` gives null or OpenGL's function of that name.
            unsafe fn find(load: &mut dyn FnMut(&CStr) -> *const c_void) -> Result<Self> {
                let missing = |name| Error::new(ErrorKind::Unsupported, format!("OpenGL has no function {name:?}"));
                Ok(Self {
                    $($field: {
                        type Function = unsafe extern "system" fn($($parameter),*) $(-> $result)?;
                        // SAFETY: this is its prototype, and null becomes `None`.
                        unsafe { std::mem::transmute::<*const c_void, Option<Function>>(load($name)) }
                            .ok_or_else(|| missing($name))?
                    },)*
                    thread: PhantomData,
                })
            }
        }
    };
}

functions! {
    bind_buffer = c"glBindBuffer": fn(u32, u32);
    buffer_sub_data = c"glBufferSubData": fn(u32, isize, isize, *const c_void);
    finish = c"glFinish": fn();
    get_buffer_parameter = c"glGetBufferParameteri64v": fn(u32, u32, *mut i64);
    get_error = c"glGetError": fn() -> u32;
    get_integer = c"glGetIntegerv": fn(u32, *mut i32);
    get_string = c"glGetString": fn(u32) -> *const c_char;
    is_buffer = c"glIsBuffer": fn(u32) -> u8;
}

fn is_new_enough(version: &str) -> bool {
    let (numbers, least) = version.strip_prefix("OpenGL ES ").map_or((version, [3, 2]), |rest| (rest, [3, 0]));
    numbers.split(['.', ' ']).take(2).map(|number| number.parse::<u32>().unwrap_or(0)).ge(least)
}

impl Functions {
    /// # Safety
    ///
    /// `load` gives null or OpenGL's function of that name.
    pub unsafe fn load(load: &mut dyn FnMut(&CStr) -> *const c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        let gl = unsafe { Self::find(load) }?;
        // SAFETY: `glGetString` gives a static string, or null where there is no context.
        let version = unsafe { (gl.get_string)(VERSION).as_ref().map(|text| CStr::from_ptr(text).to_string_lossy()) };
        let version = version.ok_or_else(|| invalid("no OpenGL context is current on this thread"))?;
        if !is_new_enough(&version) {
            let message = format!("the context has OpenGL {version}, and Falx needs 3.2 or ES 3.0");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(gl)
    }

    /// Binds a buffer object, if it can take `bytes` at `offset`.
    ///
    /// # Safety
    ///
    /// The context is current for as long as the result lives.
    pub unsafe fn bind(&self, name: u32, offset: usize, bytes: usize) -> Result<Target<'_>> {
        let refuse = |problem: &str| Err(invalid(format!("cannot write to OpenGL's buffer {name}: {problem}")));
        let (mut previous, mut size, mut is_mapped): (i32, i64, i64) = (0, 0, 0);
        // SAFETY: the context is current, and each query gives one number.
        let target = unsafe {
            for code in (0..MAX_PENDING_ERRORS).map(|_| (self.get_error)()).take_while(|&code| code != 0) {
                log::warn!("OpenGL's error {code:#x} was pending before a write, and has been cleared");
            }
            if (self.is_buffer)(name) == 0 {
                return refuse("there is none of that name; make it, and give it storage with `glBufferData`");
            }
            (self.get_integer)(COPY_WRITE_BUFFER, &raw mut previous);
            (self.bind_buffer)(COPY_WRITE_BUFFER, name);
            (self.get_buffer_parameter)(COPY_WRITE_BUFFER, BUFFER_SIZE, &raw mut size);
            (self.get_buffer_parameter)(COPY_WRITE_BUFFER, BUFFER_MAPPED, &raw mut is_mapped);
            Target { gl: self, name, previous: previous.cast_unsigned() }
        };
        if offset.checked_add(bytes).and_then(|end| i64::try_from(end).ok()).is_none_or(|end| end > size) {
            return refuse(&format!("it has {size} bytes, and {bytes} were to go at offset {offset}"));
        }
        if is_mapped != 0 { refuse("it is mapped; unmap it first") } else { Ok(target) }
    }
}

/// A buffer object that is bound. The one that was bound before comes back when this is dropped.
pub(super) struct Target<'a> {
    gl: &'a Functions,
    name: u32,
    previous: u32,
}

impl Target<'_> {
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        let (offset, size) = (offset.cast_signed(), bytes.len().cast_signed());
        // SAFETY: the context is current. OpenGL checks the range, and copies the bytes before it returns.
        unsafe { (self.gl.buffer_sub_data)(COPY_WRITE_BUFFER, offset, size, bytes.as_ptr().cast()) }
    }

    /// Waits until OpenGL has done all that it has been given.
    pub fn finish(&self) {
        // SAFETY: the context is current.
        unsafe { (self.gl.finish)() }
    }

    /// Fails if OpenGL refused a write.
    pub fn check(&self) -> Result<()> {
        let name = self.name;
        // SAFETY: the context is current.
        match unsafe { (self.gl.get_error)() } {
            0 => Ok(()),
            OUT_OF_MEMORY => Err(Error::new(ErrorKind::OutOfMemory, "OpenGL is out of memory")),
            code => Err(invalid(format!(
                "OpenGL refused a write to its buffer {name} with error {code:#x}; immutable storage needs \
                 `GL_DYNAMIC_STORAGE_BIT`"
            ))),
        }
    }
}

impl Drop for Target<'_> {
    fn drop(&mut self) {
        // SAFETY: the context is current.
        unsafe { (self.gl.bind_buffer)(COPY_WRITE_BUFFER, self.previous) }
    }
}
