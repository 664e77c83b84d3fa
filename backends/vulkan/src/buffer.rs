//! Buffers, each with its memory and its address on the device.

use std::sync::Arc;

use ash::vk::{self, BufferUsageFlags as Usage, Handle};
use falx_hal::{Error, Result};
use gpu_allocator::vulkan::{Allocation, AllocationCreateDesc, AllocationScheme};
use gpu_allocator::{AllocationError, MemoryLocation};

use crate::context::Context;
use crate::error::check;
use crate::memory_types::{MAPPED, Purpose};
use crate::strided::Place;

/// The HAL promises 16. A start on a cache line makes the accesses of a sub-group cheaper.
const ALIGNMENT: u64 = 256;
const HOST_POINTER: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT;

/// It may be dropped only after all the work that uses it has ended.
pub(crate) struct Buffer {
    context: Arc<Context>,
    pub raw: vk::Buffer,
    pub bytes: usize,
    pub address: u64,
    /// The host's address of the first byte, if the host may use the memory.
    pub mapped: Option<u64>,
    /// Whether the host reads the mapped memory at its usual speed.
    pub is_cached: bool,
    allocation: Allocation,
    /// The memory, if it is imported and not allocated.
    import: vk::DeviceMemory,
}

/// A box in a buffer.
#[derive(Clone, Copy)]
pub(crate) struct Area {
    pub buffer: vk::Buffer,
    /// The address of the buffer on the device.
    pub address: u64,
    /// Where the box lies, counting from the start of the buffer.
    pub place: Place,
}

impl Buffer {
    fn without_memory(context: &Arc<Context>, bytes: usize, is_imported: bool) -> Result<Self> {
        let own = Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::STORAGE_BUFFER | Usage::SHADER_DEVICE_ADDRESS;
        // A program that shares the device may draw from a buffer.
        let drawing = Usage::VERTEX_BUFFER | Usage::INDEX_BUFFER | Usage::INDIRECT_BUFFER | Usage::UNIFORM_BUFFER;
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(HOST_POINTER);
        let mut request = vk::BufferCreateInfo::default().size(bytes.next_multiple_of(16) as u64);
        request = if is_imported { request.usage(own).push_next(&mut external) } else { request.usage(own | drawing) };
        if context.queues.families.len() > 1 {
            request = request.sharing_mode(vk::SharingMode::CONCURRENT).queue_family_indices(&context.queues.families);
        }
        // SAFETY: the size is not zero, and is within the device's limit.
        let raw = check("vkCreateBuffer", unsafe { context.create_buffer(&request, None) })?;
        let (context, (allocation, import)) = (Arc::clone(context), Default::default());
        Ok(Self { context, raw, bytes, address: 0, mapped: None, is_cached: false, allocation, import })
    }

    fn requirements(&self) -> vk::MemoryRequirements {
        // SAFETY: the buffer is alive.
        unsafe { self.context.get_buffer_memory_requirements(self.raw) }
    }

    /// # Safety
    ///
    /// The buffer has no memory yet, and this meets its requirements.
    unsafe fn bind(mut self, memory: vk::DeviceMemory, offset: u64) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            check("vkBindBufferMemory", self.context.bind_buffer_memory(self.raw, memory, offset))?;
            self.address =
                self.context.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(self.raw));
        }
        Ok(self)
    }

    pub fn new(context: &Arc<Context>, bytes: usize, purpose: Purpose) -> Result<Self> {
        let mut buffer = Self::without_memory(context, bytes, false)?;
        let needs = buffer.requirements();
        let types =
            context.memory_types.suited_to(purpose).iter().filter(|&index| needs.memory_type_bits >> index & 1 == 1);
        let mut found = Err(AllocationError::NoCompatibleMemoryTypeFound);
        // A device that has no room for another block may still have room for the buffer alone.
        let schemes = [AllocationScheme::GpuAllocatorManaged, AllocationScheme::DedicatedBuffer(buffer.raw)];
        for (index, allocation_scheme) in types.flat_map(|index| schemes.map(|scheme| (index, scheme))) {
            found = found.or_else(|_| {
                context.allocator.lock().allocate(&AllocationCreateDesc {
                    name: "",
                    requirements: needs.memory_type_bits(1 << index).alignment(needs.alignment.max(ALIGNMENT)),
                    location: MemoryLocation::Unknown,
                    linear: true,
                    allocation_scheme,
                })
            });
        }
        // The allocator passes on only the text of the driver's other errors, which are all about exhaustion too.
        buffer.allocation =
            found.map_err(|error| Error::OutOfMemory(format!("{bytes} bytes were refused ({error})")))?;
        if context.memory_types.is_mapped(purpose, buffer.allocation.memory_properties()) {
            buffer.mapped = buffer.allocation.mapped_ptr().map(|start| start.as_ptr().expose_provenance() as u64);
            buffer.is_cached = buffer.allocation.memory_properties().contains(vk::MemoryPropertyFlags::HOST_CACHED);
        }
        // SAFETY: the allocator has met the requirements, and the buffer owns its part of the memory.
        unsafe {
            let (memory, offset) = (buffer.allocation.memory(), buffer.allocation.offset());
            buffer.bind(memory, offset)
        }
    }

    /// A buffer whose memory is the host's pages.
    ///
    /// # Safety
    ///
    /// The device can import memory, and both numbers are multiples of the alignment for that. The pages outlive the
    /// buffer.
    pub unsafe fn import(context: &Arc<Context>, start: u64, bytes: usize) -> Result<Self> {
        let mut buffer = Self::without_memory(context, bytes, true)?;
        let (needs, pointer) = (buffer.requirements(), std::ptr::with_exposed_provenance_mut(start as usize));
        let mut pages = vk::MemoryHostPointerPropertiesEXT::default();
        // SAFETY: the caller's promise. Without the extension's function, the device could not import memory.
        unsafe {
            let functions = ash::ext::external_memory_host::Device::new(&context.instance, context);
            let code = (functions.fp().get_memory_host_pointer_properties_ext)(
                context.handle(),
                HOST_POINTER,
                pointer,
                &mut pages,
            );
            check("vkGetMemoryHostPointerPropertiesEXT", code.result())?;
            let mut types = (0..).zip(context.properties.memory.memory_types_as_slice());
            let allowed = needs.memory_type_bits & pages.memory_type_bits;
            let found = types.find(|(index, it)| allowed >> index & 1 == 1 && it.property_flags.contains(MAPPED));
            let Some((index, _)) = found.filter(|_| needs.size <= bytes as u64) else {
                return Err(Error::Unsupported("no type of memory suits these pages".into()));
            };
            let mut source =
                vk::ImportMemoryHostPointerInfoEXT::default().handle_type(HOST_POINTER).host_pointer(pointer);
            let mut flags = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
            let request = vk::MemoryAllocateInfo::default().allocation_size(bytes as u64).memory_type_index(index);
            let memory = context.allocate_memory(&request.push_next(&mut source).push_next(&mut flags), None);
            let memory = check("vkAllocateMemory", memory)?;
            (buffer.import, buffer.mapped) = (memory, Some(start));
            buffer.bind(memory, 0)
        }
    }

    pub fn area(&self, place: Place) -> Area {
        Area { buffer: self.raw, address: self.address, place }
    }

    /// Where the host finds a box of the buffer, if it is mapped.
    pub fn on_host(&self, place: Place) -> Option<Place> {
        self.mapped.map(|start| Place { start: start + place.start, ..place })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the work that used the buffer has ended.
        unsafe {
            self.context.destroy_buffer(self.raw, None);
            if !self.import.is_null() {
                self.context.free_memory(self.import, None);
            }
        }
        let freed = self.context.allocator.lock().free(std::mem::take(&mut self.allocation));
        if let Err(error) = freed {
            log::warn!("a buffer's memory was not freed: {error}");
        }
    }
}
