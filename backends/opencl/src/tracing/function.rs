//! OpenCL's functions: their tracing points, and the prototypes of those that Falx calls.

/// A tracing point of the driver. Numbers up to 117 mean the same on Intel's CPU and GPU runtimes. Above that they
/// differ, so select all points and go by [`Call::name`](super::Call::name).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FunctionId(u32);

macro_rules! points {
    ($($constant:ident $name:ident $number:literal,)*) => {$(
        #[doc = concat!("`", stringify!($name), "`.")]
        pub const $constant: Self = Self($number);
    )*};
}

impl FunctionId {
    points! {
        BUILD_PROGRAM clBuildProgram 0,
        CREATE_BUFFER clCreateBuffer 3,
        CREATE_KERNEL clCreateKernel 16,
        CREATE_PROGRAM_WITH_IL clCreateProgramWithIL 21,
        ENQUEUE_COPY_BUFFER clEnqueueCopyBuffer 31,
        ENQUEUE_FILL_BUFFER clEnqueueFillBuffer 36,
        ENQUEUE_MAP_BUFFER clEnqueueMapBuffer 38,
        ENQUEUE_ND_RANGE_KERNEL clEnqueueNDRangeKernel 43,
        ENQUEUE_READ_BUFFER clEnqueueReadBuffer 45,
        ENQUEUE_UNMAP_MEM_OBJECT clEnqueueUnmapMemObject 56,
        ENQUEUE_WRITE_BUFFER clEnqueueWriteBuffer 58,
        FINISH clFinish 61,
        FLUSH clFlush 62,
        RELEASE_MEM_OBJECT clReleaseMemObject 94,
        SET_KERNEL_ARG clSetKernelArg 110,
    }

    /// The point with the driver's number.
    pub const fn from_raw(number: u32) -> Self {
        Self(number)
    }

    /// The driver's number.
    pub const fn raw(self) -> u32 {
        self.0
    }
}

/// The C type of a parameter.
#[derive(Clone, Copy)]
pub(super) enum Type {
    Pointer,
    Size,
    U32,
    U64,
}

/// A function's parameters, or its first few, and whether it returns a status.
pub(super) struct Prototype {
    pub parameters: &'static [(&'static str, Type)],
    pub returns_status: bool,
}

macro_rules! prototypes {
    ($($($name:ident)|+ ($($parameter:ident: $type:ident),*) $status:literal;)*) => {
        pub(super) fn prototype(name: &str) -> Option<Prototype> {
            match name {
                $($(stringify!($name))|+ => Some(Prototype {
                    parameters: &[$((stringify!($parameter), Type::$type)),*],
                    returns_status: $status,
                }),)*
                _ => None,
            }
        }
    };
}

prototypes! {
    clBuildProgram(program: Pointer, num_devices: U32, device_list: Pointer, options: Pointer) true;
    clCreateBuffer(context: Pointer, flags: U64, size: Size, host_ptr: Pointer) false;
    clCreateCommandQueue(context: Pointer, device: Pointer, properties: U64) false;
    clCreateContext(properties: Pointer, num_devices: U32, devices: Pointer) false;
    clCreateKernel(program: Pointer, kernel_name: Pointer) false;
    clCreateProgramWithBinary(context: Pointer, num_devices: U32) false;
    clCreateProgramWithIL(context: Pointer, il: Pointer, length: Size) false;
    clCreateProgramWithSource(context: Pointer, count: U32) false;
    clEnqueueBarrierWithWaitList | clEnqueueMarkerWithWaitList(command_queue: Pointer, num_events: U32) true;
    clEnqueueCopyBuffer(
        command_queue: Pointer, src_buffer: Pointer, dst_buffer: Pointer, src_offset: Size, dst_offset: Size, size: Size
    ) true;
    clEnqueueCopyBufferRect(command_queue: Pointer, src_buffer: Pointer, dst_buffer: Pointer) true;
    clEnqueueFillBuffer(
        command_queue: Pointer, buffer: Pointer, pattern: Pointer, pattern_size: Size, offset: Size, size: Size
    ) true;
    clEnqueueNDRangeKernel(
        command_queue: Pointer, kernel: Pointer, work_dim: U32,
        global_work_offset: Pointer, global_work_size: Pointer, local_work_size: Pointer
    ) true;
    clEnqueueReadBuffer | clEnqueueWriteBuffer(
        command_queue: Pointer, buffer: Pointer, blocking: U32, offset: Size, size: Size, ptr: Pointer
    ) true;
    clEnqueueReadBufferRect | clEnqueueWriteBufferRect(command_queue: Pointer, buffer: Pointer, blocking: U32) true;
    clFinish | clFlush | clReleaseCommandQueue(command_queue: Pointer) true;
    clGetEventInfo | clGetEventProfilingInfo(event: Pointer, param_name: U32) true;
    clGetKernelInfo(kernel: Pointer, param_name: U32) true;
    clGetKernelWorkGroupInfo(kernel: Pointer, device: Pointer, param_name: U32) true;
    clGetProgramInfo(program: Pointer, param_name: U32) true;
    clReleaseContext(context: Pointer) true;
    clReleaseEvent(event: Pointer) true;
    clReleaseKernel(kernel: Pointer) true;
    clReleaseMemObject(memobj: Pointer) true;
    clReleaseProgram(program: Pointer) true;
    clSetKernelArg(kernel: Pointer, arg_index: U32, arg_size: Size, arg_value: Pointer) true;
    clWaitForEvents(num_events: U32, event_list: Pointer) true;
}
