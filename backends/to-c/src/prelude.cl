typedef uchar u8; typedef ushort u16; typedef uint u32; typedef ulong u64;
typedef char i8; typedef short i16; typedef int i32; typedef long i64;
typedef float f32;
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
typedef f64 __attribute__((may_alias)) any_f64;
#endif
#ifdef cl_khr_int64_extended_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif
typedef u8 any_u8;
typedef u16 __attribute__((may_alias)) any_u16;
typedef u32 __attribute__((may_alias)) any_u32;
typedef u64 __attribute__((may_alias)) any_u64;
typedef f32 __attribute__((may_alias)) any_f32;

#if defined(__NV_CL_C_VERSION) || defined(cl_nv_pragma_unroll)
#define NVIDIA
#endif

// NVIDIA's assembler gives 32768 for the 16-bit negation of -32768, so it must not see that operation.
u32 in_32_bits(u32 value) {
#ifdef NVIDIA
    asm("" : "+r"(value));
#endif
    return value;
}

// OpenCL C 1.2 has no fence that reaches beyond a work-group. With any other compiler, a kernel that needs such a fence
// fails to build, and the log shows this name.
#ifdef NVIDIA
#define FENCE() asm volatile("membar.gl;" ::: "memory")
#elif defined(__clang__)
#define FENCE() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#else
#define FENCE() (void)this_driver_has_no_fence_for_ordered_atomics
#endif
