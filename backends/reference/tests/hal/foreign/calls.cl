#include "prelude.h"

__attribute__((noinline)) uint scramble(uint x) { return (x ^ x >> 15) * 0x2c1b3c6du; }

__attribute__((noinline)) void swap(private uint *a, private uint *b) {
    uint kept = *a;
    *a = scramble(*b);
    *b = kept;
}

__attribute__((noinline)) uint2 both(uint a, uint b) {
    if (a < b) return (uint2)(scramble(a), scramble(scramble(b)));
    swap(&a, &b);
    return (uint2)(a, b);
}

KERNEL {
    uint2 first = both(IN(0), IN(1));
    vstore2(first + both(first.y, first.x), 0, &OUT(0));
}
