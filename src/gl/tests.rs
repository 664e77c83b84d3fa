//! A bridge whose driver fails to share, on a mock of OpenGL that has one buffer of 8 bytes.

use std::cell::RefCell;
use std::ffi::c_char;

use super::*;
use crate::Buffer;

thread_local!(static STORAGE: RefCell<[u8; 8]> = const { RefCell::new([0; 8]) });

fn load(name: &CStr) -> *const c_void {
    const BUFFER_SIZE: u32 = 0x8764;
    unsafe extern "system" fn buffer_sub_data(_: u32, offset: isize, size: isize, data: *const u8) {
        // SAFETY: the caller gives that many bytes.
        let bytes = unsafe { std::slice::from_raw_parts(data, size as usize) };
        STORAGE.with_borrow_mut(|storage| storage[offset as usize..][..bytes.len()].copy_from_slice(bytes));
    }
    extern "system" fn bind_buffer(_: u32, _: u32) {}
    extern "system" fn finish() {}
    extern "system" fn get_buffer_parameter(_: u32, name: u32, value: &mut i64) {
        *value = if name == BUFFER_SIZE { 8 } else { 0 };
    }
    extern "system" fn get_error() -> u32 {
        0
    }
    extern "system" fn get_integer(_: u32, _: *mut i32) {}
    extern "system" fn get_string(_: u32) -> *const c_char {
        c"4.6".as_ptr()
    }
    extern "system" fn is_buffer(_: u32) -> u8 {
        1
    }
    match name.to_bytes() {
        b"glBindBuffer" => bind_buffer as _,
        b"glBufferSubData" => buffer_sub_data as _,
        b"glFinish" => finish as _,
        b"glGetBufferParameteri64v" => get_buffer_parameter as _,
        b"glGetError" => get_error as _,
        b"glGetIntegerv" => get_integer as _,
        b"glGetString" => get_string as _,
        b"glIsBuffer" => is_buffer as _,
        _ => std::ptr::null(),
    }
}

#[test]
fn a_write_that_the_driver_fails_to_share_is_copied_and_so_are_later_ones() -> Result<()> {
    let (queue, data) = (Queue::on(&Device::reference())?, Buffer::<u8>::new(4));
    // SAFETY: the mock's functions have OpenGL's prototypes.
    let bridge = unsafe { Bridge::new(queue.device(), load) }?;
    // The reference device stands for a driver that made a sharing context, and then refuses the buffer.
    let bridge = Bridge { queue: Some(queue.clone()), ..bridge };
    assert!(bridge.is_shared());
    for (value, offset) in [(7, 0), (9, 3)] {
        queue.fill(&data, value)?;
        // SAFETY: the mock is always current.
        unsafe { bridge.write(&data, 1, offset) }?;
        assert!(!bridge.is_shared());
    }
    assert_eq!(STORAGE.take(), [7, 7, 7, 9, 9, 9, 9, 0]);
    Ok(())
}
