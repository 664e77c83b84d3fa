#include "prelude.h"

KERNEL {
    local uint a[8][8], b[8][8];
    uint row = L / 8, column = L % 8, top = G / 2 * 8, left = G % 2 * 8, sum = 0;
    for (uint tile = 0; tile < 16; tile += 8) {
        a[row][column] = in[(top + row) * 16 + tile + column];
        b[row][column] = in[(tile + row) * 16 + left + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint i = 0; i < 8; i++) sum += a[row][i] * b[i][column];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    OUT(0) = sum;
}
