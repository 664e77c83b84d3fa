#include "prelude.h"

KERNEL {
    uchar4 bytes = as_uchar4(IN(0));
    ushort8 halves = as_ushort8((uint4)(IN(1), IN(2), IN(3), IN(4)));
    OUT(0) = as_uint(bytes.wzyx + (uchar)L);
    OUTL(2, as_ulong(halves.s7025));
    union { float f; uint u; uchar c[4]; } both = {UNIT(0)};
    both.c[L % 3] ^= 0x55;
    OUT(4) = both.u;
    ((global uchar *)&OUT(5))[L % 4] = ((global const uchar *)in)[I * 3 + 1];
}
