typedef unsigned char u8; typedef unsigned short u16; typedef unsigned int u32; typedef unsigned long long u64;
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef float f32; typedef double f64;

#define INLINE static __device__ __forceinline__
#define FENCE() __threadfence()

// An access to a member of a union with bytes may alias anything. NVRTC often splits a memcpy into single bytes.
template <class T> union Any { T value; u8 bytes[sizeof(T)]; };
template <class T> INLINE T load_any(const T* from) { return ((const Any<T>*)from)->value; }
template <class T> INLINE void store_any(T* to, T value) { ((Any<T>*)to)->value = value; }

// NVIDIA's assembler gives 32768 for the 16-bit negation of -32768, so it must not see that operation.
INLINE u32 in_32_bits(u32 value) {
    asm("" : "+r"(value));
    return value;
}

// The backend may start a kernel before the writes of the one ahead of it are visible.
INLINE void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

INLINE u32 group_items() { return GROUP_X * GROUP_Y * GROUP_Z; }
INLINE u32 local_id(u32 id, u32 extent) {
    __builtin_assume(id < extent);
    return extent == 1 ? 0 : id;
}
INLINE u32 local_index() {
    u32 row = local_id(threadIdx.z, GROUP_Z) * GROUP_Y + local_id(threadIdx.y, GROUP_Y);
    return row * GROUP_X + local_id(threadIdx.x, GROUP_X);
}
INLINE u32 warp_items() { return group_items() % 32 == 0 ? 32 : min(32u, group_items() - (local_index() & ~31u)); }
INLINE u32 warp_mask() { return ~0u >> (32 - warp_items()); }

// The native instruction takes subnormal numbers for zero. Beside an addend this large they make no difference.
INLINE f32 atomic_add_f32(f32* to, f32 addend) {
    if (!(fabsf(addend) < 1e-30f)) return atomicAdd(to, addend);
    u32 old = *(volatile u32*)to;
    for (;;) {
        u32 sum = __float_as_uint(__uint_as_float(old) + addend);
        u32 found = sum == old ? old : atomicCAS((u32*)to, old, sum);
        if (found == old) return __uint_as_float(old);
        old = found;
    }
}
