#include "prelude.h"

__attribute__((noinline)) void bump(uint *anywhere, uint by) { *anywhere = *anywhere * 3 + by; }

KERNEL {
    uint own = 1;
    scratch[L] = 2;
    OUT(0) = 3;
    for (uint round = 0; round < 5; round++) {
        uint choice = IN(round) % 30;
        bump(choice < 10 ? (uint *)&own : choice < 20 ? (uint *)&scratch[L] : (uint *)&OUT(0), round);
    }
    OUT(1) = own;
    OUT(2) = scratch[L];
}
