#include "prelude.h"

KERNEL {
    float x = (UNIT(0) - 0.5f) * 100, y = UNIT(1) + 0.25f, any = as_float(IN(2)), whole;
    int exponent;
    OUTF(0, x * y - x / y);
    OUTF(1, fma(x, y, -x));
    OUTF(2, sqrt(y));
    OUTF(3, floor(x) + 100 * ceil(x));
    OUTF(4, trunc(x) + 100 * round(x) + 10000 * rint(x));
    OUTF(5, fmod(x, y));
    OUTF(6, remainder(x, y));
    OUTF(7, copysign(fabs(y), -x));
    OUTF(8, fmin(x, y) + fmax(any != any ? any : x, y));
    OUTF(9, fract(x, &whole) + 2 * whole);
    OUTF(10, modf(x, &whole) + 2 * whole);
    OUTF(11, frexp(x, &exponent) + exponent);
    OUTF(12, ldexp(x, (int)L - 32));
    OUTF(13, nextafter(x, y));
    OUTF(14, fdim(x, y) + sign(x) + step(y, x) + clamp(x, -1.0f, 2.0f));
    OUTF(15, maxmag(x, 10.0f) + minmag(x, y) + logb(y) + ilogb(y));
    OUT(16) = isnan(any) + 2 * isinf(any) + 4 * isfinite(any) + 8 * isnormal(any) + 16 * signbit(any);
    OUT(17) = (any < x) + 2 * !(any >= x) + 4 * (any != x) + 8 * isunordered(any, x) + 16 * islessgreater(any, x);
}
