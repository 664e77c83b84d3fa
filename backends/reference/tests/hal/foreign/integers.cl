#include "prelude.h"

KERNEL {
    uint a = IN(0), b = IN(1) >> 20 | 1;
    int s = a, t = L % 2 ? (int)b + 1 : -(int)b - 1;
    OUT(0) = a * b + (a ^ ~b);
    OUT(1) = a / b;
    OUT(2) = IN(2) % b;
    OUT(3) = s / t;
    OUT(4) = (int)IN(3) % t;
    OUT(5) = (a << b) ^ (a >> (b + 1)) ^ (s >> (b + 2));
    OUT(6) = (s < t) + 2 * (a < b) + 4 * (s >= 0 && t <= 0) + 8 * !a;
    OUT(7) = (char)a * (short)b + (uchar)(a >> 8) / (ushort)b;
    OUTL(8, (long)s * t / 7 + ((ulong)a << 31) % b);
}
