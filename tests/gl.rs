//! Writes to OpenGL's buffers from every device, in a GLX context. It needs an X server: `xvfb-run cargo test ...`.
#![cfg(target_os = "linux")]

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::Mutex;

use falx::ErrorKind;
use falx::gl::Bridge;
use falx::prelude::*;

type Pointer = *mut c_void;

const ARRAY_BUFFER: u32 = 0x8892;
const COPY_WRITE_BUFFER: u32 = 0x8F37;
const DYNAMIC_DRAW: u32 = 0x88E8;
const READ_ONLY: u32 = 0x88B8;

#[link(name = "X11")]
unsafe extern "C" {
    fn XOpenDisplay(name: *const c_char) -> Pointer;
}

#[link(name = "GL")]
unsafe extern "C" {
    fn glXChooseFBConfig(display: Pointer, screen: i32, attributes: *const i32, count: *mut i32) -> *mut Pointer;
    fn glXCreateNewContext(display: Pointer, config: Pointer, kind: i32, shared: Pointer, direct: i32) -> Pointer;
    fn glXCreatePbuffer(display: Pointer, config: Pointer, attributes: *const i32) -> usize;
    fn glXMakeContextCurrent(display: Pointer, draw: usize, read: usize, context: Pointer) -> i32;
    fn glXGetProcAddress(name: *const c_char) -> *const c_void;
    fn glBufferData(target: u32, size: isize, data: *const u32, usage: u32);
    fn glBufferStorage(target: u32, size: isize, data: *const u32, flags: u32);
    fn glGenBuffers(count: i32, names: *mut u32);
    fn glGetBufferSubData(target: u32, offset: isize, size: isize, data: *mut u32);
    fn glGetIntegerv(name: u32, value: *mut u32);
    safe fn glBindBuffer(target: u32, name: u32);
    safe fn glGetError() -> u32;
    safe fn glMapBuffer(target: u32, access: u32) -> Pointer;
}

/// Runs `body` with a new context current, unless there is no X server. Afterwards none is current.
fn in_a_context(body: impl FnOnce()) {
    const DRAWABLE_TYPE_IS_PBUFFER: [i32; 3] = [0x8010, 4, 0];
    const ONE_PIXEL: [i32; 5] = [0x8040, 1, 0x8041, 1, 0];
    const RGBA: i32 = 0x8014;
    static OPENING: Mutex<()> = Mutex::new(());
    // SAFETY: each call has what GLX asks for, and each thread has a display of its own.
    unsafe {
        let alone = OPENING.lock().unwrap();
        let (display, mut count) = (XOpenDisplay(null()), 0);
        if display.is_null() {
            return assert!(!std::env::var("FALX_TEST_REQUIRE").unwrap_or_default().contains("opengl"), "no X server");
        }
        let configs = glXChooseFBConfig(display, 0, DRAWABLE_TYPE_IS_PBUFFER.as_ptr(), &raw mut count);
        assert!(count > 0, "the X server has no GLX");
        let surface = glXCreatePbuffer(display, *configs, ONE_PIXEL.as_ptr());
        let context = glXCreateNewContext(display, *configs, RGBA, null_mut(), 1);
        assert_ne!(glXMakeContextCurrent(display, surface, surface, context), 0);
        drop(alone);
        body();
        glXMakeContextCurrent(display, 0, 0, null_mut());
    }
}

fn bridge(device: &Device) -> falx::Result<Bridge> {
    // SAFETY: this is GLX's loader, and no context is ever destroyed.
    unsafe { Bridge::new(device, |name: &CStr| glXGetProcAddress(name.as_ptr())) }
}

fn on_every_bridge(test: impl Fn(&Queue, &Bridge) -> falx::Result<()>) {
    in_a_context(|| {
        falx_test_harness::on_every_device(|queue| {
            let bridge = bridge(queue.device())?;
            assert_eq!(bridge.is_shared(), bridge.device() != queue.device());
            test(&Queue::on(bridge.device())?, &bridge)
        });
    });
}

fn write<const D: usize>(bridge: &Bridge, from: falx::View<'_, u32, D>, to: u32, offset: usize) -> falx::Result<()> {
    // SAFETY: contexts are all GLX's, are never destroyed, and share no buffer.
    unsafe { bridge.write(from, to, offset) }
}

/// Makes a buffer object with no storage, and leaves it bound.
fn bound_buffer() -> u32 {
    let mut name = 0;
    // SAFETY: there is room for one name.
    unsafe { glGenBuffers(1, &raw mut name) };
    glBindBuffer(ARRAY_BUFFER, name);
    name
}

fn gl_buffer(values: &[u32]) -> u32 {
    let name = bound_buffer();
    // SAFETY: the size is that of the values.
    unsafe { glBufferData(ARRAY_BUFFER, size_of_val(values) as isize, values.as_ptr(), DYNAMIC_DRAW) };
    name
}

fn contents<const N: usize>(name: u32) -> [u32; N] {
    let mut values = [0; N];
    glBindBuffer(ARRAY_BUFFER, name);
    // SAFETY: the size is that of the values.
    unsafe { glGetBufferSubData(ARRAY_BUFFER, 0, size_of_val(&values) as isize, values.as_mut_ptr()) };
    values
}

#[kernel]
fn squares(it: Item, out: &mut [u32]) {
    out[it.index()] = (it.index() * it.index()) as u32;
}

#[test]
fn what_a_kernel_wrote_arrives_whole_or_packed_from_a_view_and_no_binding_changes() {
    on_every_bridge(|queue, bridge| {
        let (data, bystander, to) = (Buffer::new(9), gl_buffer(&[0]), gl_buffer(&[7; 10]));
        glBindBuffer(COPY_WRITE_BUFFER, bystander);
        queue.parallel_for(9, squares(&data))?;
        write(bridge, data.view(), to, 4)?;
        assert_eq!(contents(to), [7, 0, 1, 4, 9, 16, 25, 36, 49, 64]);
        write(bridge, data.reshape([3, 3])?.slice([1..3, 1..3])?, to, 8)?;
        write(bridge, data.slice(..0)?, to, 40)?;
        assert_eq!(contents(to), [7, 0, 16, 25, 49, 64, 25, 36, 49, 64]);
        let mut bound = 0;
        // SAFETY: the query gives one number.
        unsafe { glGetIntegerv(COPY_WRITE_BUFFER, &raw mut bound) };
        assert_eq!((bound, glGetError()), (bystander, 0));
        Ok(())
    });
}

#[test]
fn a_target_that_cannot_take_the_data_is_refused_with_the_reason() {
    on_every_bridge(|_, bridge| {
        let (data, small) = (Buffer::from(vec![1, 2]), gl_buffer(&[7; 2]));
        let mapped = gl_buffer(&[7; 2]);
        assert!(!glMapBuffer(ARRAY_BUFFER, READ_ONLY).is_null());
        let mut cases = vec![
            (small, 4, "it has 8 bytes, and 8 were to go at offset 4"),
            (small, usize::MAX, "it has 8 bytes"),
            (0, 0, "none of that name"),
            (9999, 0, "none of that name"),
            (mapped, 0, "it is mapped"),
        ];
        if !bridge.is_shared() {
            cases.push((bound_buffer(), 0, "GL_DYNAMIC_STORAGE_BIT"));
            // SAFETY: it is given no data.
            unsafe { glBufferStorage(ARRAY_BUFFER, 8, null(), 0) };
        }
        for (to, offset, reason) in cases {
            let error = write(bridge, data.view(), to, offset).unwrap_err();
            assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(reason), "{error:?}");
        }
        assert_eq!(contents(small), [7; 2]);
        // An OpenGL error that the program left behind must not fail the write.
        glBindBuffer(0, 0);
        write(bridge, data.view(), small, 0)
    });
}

#[test]
fn poisoned_data_is_an_error_and_is_not_written() {
    on_every_bridge(|queue, bridge| {
        let (data, to) = (Buffer::new(2), gl_buffer(&[7; 2]));
        queue.parallel_for(3, squares(&data))?;
        assert_eq!((write(bridge, data.view(), to, 0).unwrap_err().kind(), contents(to)), (ErrorKind::Fault, [7; 2]));
        Ok(())
    });
}

#[test]
fn a_write_that_the_driver_fails_to_share_is_copied_and_so_are_later_ones() {
    let folder = tempfile::tempdir().unwrap();
    let mock = folder.path().join("libmock.so");
    let mut compile = std::process::Command::new("cc");
    compile.args(["-shared", "-fPIC", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/gl/broken_sharing.c")]);
    assert!(compile.args(["-Wl,--no-as-needed", "-lOpenCL", "-ldl", "-o"]).arg(&mock).status().unwrap().success());
    falx_test_harness::alone(&[("OPENCL_DYLIB_PATH", mock.to_str().unwrap())], || {
        on_every_bridge(|queue, bridge| {
            let (data, to, is_opencl) = (Buffer::new(3), gl_buffer(&[7; 7]), queue.device().info().backend == "opencl");
            // Poisoned data is no reason to stop sharing.
            queue.parallel_for(4, squares(&data))?;
            assert_eq!(write(bridge, data.view(), to, 0).unwrap_err().kind(), ErrorKind::Fault);
            assert_eq!(bridge.is_shared(), is_opencl);

            let data = Buffer::new(3);
            queue.parallel_for(3, squares(&data))?;
            for offset in [0, 16] {
                write(bridge, data.view(), to, offset)?;
                assert!(!bridge.is_shared());
            }
            assert_eq!(contents(to), [0, 1, 4, 7, 0, 1, 4]);
            Ok(())
        });
        Ok(())
    });
}

#[test]
fn a_bridge_needs_its_own_context_and_every_function() {
    let (device, data) = (Device::reference(), Buffer::from(vec![1]));
    assert!(bridge(&device).unwrap_err().to_string().contains("no OpenGL context is current"));
    in_a_context(|| {
        // SAFETY: null is always allowed.
        assert_eq!(unsafe { Bridge::new(&device, |_| null()) }.unwrap_err().kind(), ErrorKind::Unsupported);
        let first = bridge(&device).unwrap();
        let is_refused = |to| write(&first, data.view(), to, 0).unwrap_err().to_string().contains("is not current");
        in_a_context(|| assert!(is_refused(gl_buffer(&[0]))));
        assert!(is_refused(1));
    });
}

#[test]
fn a_context_that_is_too_old_is_refused() {
    thread_local!(static VERSION: Cell<&'static CStr> = const { Cell::new(c"") });
    extern "system" fn get_string(_: u32) -> *const c_char {
        VERSION.get().as_ptr()
    }
    let refusal = |version| {
        VERSION.set(version);
        // SAFETY: it takes any name.
        let real = |name: &CStr| unsafe { glXGetProcAddress(name.as_ptr()) };
        let load = |name: &CStr| if name == c"glGetString" { get_string as _ } else { real(name) };
        // SAFETY: this is GLX's loader, but for one function with the right prototype.
        unsafe { Bridge::new(&Device::reference(), load) }.err().map(|error| error.kind())
    };
    assert_eq!([c"3.1 Mesa 22", c"OpenGL ES 2.0", c"OpenGL ES-CM 1.1"].map(refusal), [Some(ErrorKind::Unsupported); 3]);
    assert_eq!([c"3.2.0 NVIDIA", c"10.0", c"OpenGL ES 3.0 Mesa"].map(refusal), [None; 3]);
}
