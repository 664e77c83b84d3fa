#include "prelude.h"

KERNEL {
    uint a = IN(0);
    int s = a;
    float f = (UNIT(1) - 0.5f) * 600;
    double d = (double)s / 3;
    OUT(0) = convert_char_sat(s >> L) ^ convert_ushort_sat(s >> L) << 8;
    OUT(1) = convert_int_sat(a) ^ convert_uint_sat(s >> 1);
    OUT(2) = (int)f;
    OUT(3) = convert_int_rte(f);
    OUT(4) = convert_int_rtp(f);
    OUT(5) = convert_int_rtn(f);
    OUT(6) = convert_uchar_sat_rte(f);
    OUT(7) = convert_int_sat(f * 1e7f);
    OUTF(8, a);
    OUTF(9, convert_float_rtz(s));
    OUTF(10, convert_float_rtp(s));
    OUTF(11, convert_float_rtn(s));
    OUTF(12, convert_float_rtz(d));
    OUTF(13, convert_float_rtp(d));
    OUTF(14, convert_float_rtn(d));
    OUTF(15, upsample(a, IN(2)));
    OUTL(16, (double)upsample(s, IN(2)));
}
