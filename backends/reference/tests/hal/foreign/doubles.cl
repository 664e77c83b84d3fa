#include "prelude.h"

KERNEL {
    double x = (int)IN(0) * 1e-3, y = IN(1) + 1.0, sum = 0;
    for (int term = 1; term < 9; term++) sum = sum * 0.5 + x / (y + term);
    OUTL(0, sum);
    OUTL(2, sqrt(y));
    OUTL(4, fma(x, y, sum));
    OUTL(6, fmod(x, 7.5) + floor(-x));
    OUTL(8, (long)(x * y));
}
