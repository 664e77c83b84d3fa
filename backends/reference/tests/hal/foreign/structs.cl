#include "prelude.h"

typedef struct { uchar tag; ulong wide; short pair[2]; uint2 vector; } Padded;
typedef struct __attribute__((packed)) { uchar tag; uint value; ushort tail; } Packed;

__attribute__((noinline)) Padded changed(Padded p, uint by) {
    p.wide += by;
    p.pair[by % 2] = by;
    return p;
}

KERNEL {
    local Padded shared[64];
    Padded first = {L, IN(0), {1, 2}, (uint2)(IN(1), G)};
    shared[L] = changed(first, IN(2));
    barrier(CLK_LOCAL_MEM_FENCE);
    Padded other = shared[L ^ 5];
    OUTL(0, other.wide * first.wide);
    OUT(2) = other.tag + other.pair[0] + 3 * other.pair[1] + other.vector.x + first.pair[L % 2];
    Packed packed = ((global const Packed *)in)[I / 2];
    OUT(3) = packed.value + packed.tag + packed.tail + sizeof(Padded);
}
