#include "prelude.h"

KERNEL {
    float u = UNIT(0), x = UNIT(1) * 8 - 4, c;
    OUTF(0, sin(x));
    OUTF(1, cos(x));
    OUTF(2, tan(u));
    OUTF(3, asin(u));
    OUTF(4, acos(u));
    OUTF(5, atan(x));
    OUTF(6, atan2(x, u));
    OUTF(7, sinh(x));
    OUTF(8, cosh(x));
    OUTF(9, tanh(x));
    OUTF(10, asinh(x));
    OUTF(11, acosh(u + 1));
    OUTF(12, atanh(u / 2));
    OUTF(13, sinpi(x));
    OUTF(14, cospi(x));
    OUTF(15, tanpi(u / 4));
    OUTF(16, asinpi(u));
    OUTF(17, acospi(u));
    OUTF(18, atanpi(x));
    OUTF(19, atan2pi(u, x));
    OUTF(20, sincos(x, &c) + 2 * c);
    OUTF(21, degrees(u));
    OUTF(22, radians(x));
}
