#include "prelude.h"

KERNEL {
    float p = UNIT(0) * 3 + 0.125f, x = UNIT(1) * 8 - 4;
    OUTF(0, exp(x));
    OUTF(1, exp2(x));
    OUTF(2, exp10(x));
    OUTF(3, expm1(x));
    OUTF(4, log(p));
    OUTF(5, log2(p));
    OUTF(6, log10(p));
    OUTF(7, log1p(p));
    OUTF(8, pow(p, x));
    OUTF(9, powr(p, x));
    OUTF(10, pown(-p, (int)L % 7 - 3));
    OUTF(11, rootn(-p, 3));
    OUTF(12, cbrt(x));
    OUTF(13, rsqrt(p));
    OUTF(14, hypot(x, p));
    OUTF(15, erf(x));
    OUTF(16, erfc(x));
    OUTF(17, tgamma(p));
    OUTF(18, lgamma(p));
    OUTF(19, mix(x, p, 0.25f));
    OUTF(20, smoothstep(-1.0f, 2.0f, x));
    OUTF(21, mad(x, p, 1.0f));
    OUTF(22, exp((double)x) * sin((double)p));
}
