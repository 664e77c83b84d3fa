typedef uchar u8; typedef ushort u16; typedef uint u32; typedef ulong u64;
typedef char i8; typedef short i16; typedef int i32; typedef long i64;
typedef float f32;
#define MAY_ALIAS(T) typedef T __attribute__((may_alias)) any_##T;
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
MAY_ALIAS(f64) MAY_ALIAS(double2)
#endif
#ifdef cl_khr_int64_extended_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif
typedef u8 any_u8;
MAY_ALIAS(u16) MAY_ALIAS(u32) MAY_ALIAS(u64) MAY_ALIAS(f32)
MAY_ALIAS(uchar2) MAY_ALIAS(ushort2) MAY_ALIAS(uint2) MAY_ALIAS(ulong2) MAY_ALIAS(float2)
MAY_ALIAS(uchar4) MAY_ALIAS(ushort4) MAY_ALIAS(uint4) MAY_ALIAS(float4)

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

// PoCL's `tgamma` loses digits to underflow below `limit`, so it is given a larger argument, by the recurrence.
#define GAMMA(T, limit, steps) static T gamma_##T(T x) { \
    T product = 1; \
    if (x < limit && x > limit - 2 * steps) for (int k = 0; k < steps; k++) product *= x, x += 1; \
    return tgamma(x) / product; \
}
GAMMA(f32, -32, 10)
#ifdef cl_khr_fp64
GAMMA(f64, -168, 16)
#endif
