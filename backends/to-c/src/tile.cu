
INLINE u32 local_address(const void* pointer) { return (u32)__cvta_generic_to_shared(pointer); }

#define LOAD_BLOCKS(form) asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];" \
    : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w) : "r"(local_address(row)) : "memory")
template <bool transposes> INLINE uint4 load_blocks(const uint4* row) {
    uint4 words;
    if (transposes) LOAD_BLOCKS(".trans"); else LOAD_BLOCKS("");
    return words;
}

INLINE void copy_async(u32 to, const uint4* from, bool reads) {
    asm volatile("{ .reg .pred skip; setp.eq.u32 skip, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, skip; }"
        :: "r"(to), "l"(__cvta_generic_to_global(from)), "r"((u32)reads) : "memory");
}
template <int pending> INLINE void await_copies() {
    asm volatile("cp.async.commit_group; cp.async.wait_group %0;" :: "n"(pending) : "memory");
}

// The shuffle shows the compiler that a warp agrees on it, so that descriptors stay in uniform registers.
INLINE u32 warp_group_index() { return group_items() == 128 ? 0 : __shfl_sync(~0u, local_index() / 128, 0); }

// The descriptor of a swizzled matrix. Its fields count in units of 16 bytes: the address, the step from one panel of
// 128 bytes to the next (which matters only where lines run across the depth), and the step over 8 lines.
INLINE u64 describe_matrix(u32 address, u32 panel_bytes) {
    return (address & 0x3ffff) / 16 | (u64)(panel_bytes / 16) << 16 | 64ull << 32 | 1ull << 62;
}

// wgmma sees earlier writes to local memory only if the writer fences them before the barrier.
INLINE void publish_to_tensor_cores() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
