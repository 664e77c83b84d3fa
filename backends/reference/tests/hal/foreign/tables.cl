#include "prelude.h"

typedef struct { uchar weight; float scale; } Entry;
constant Entry entries[3] = {{3, 0.5f}, {5, 1.5f}, {7, -2.0f}};
constant ushort grid[2][3] = {{1, 2, 3}, {40, 50, 60}};
constant char word[] = "reference";

KERNEL {
    uint counts[8] = {0}, primes[5] = {2, 3, 5, 7, 11};
    for (uint i = 0; i < 12; i++) counts[IN(i) % 8] += primes[i % 5]++;
    for (uint i = 0; i < 8; i++) OUT(i) = counts[i];
    OUTF(8, entries[L % 3].weight * entries[I % 3].scale);
    OUT(9) = grid[L % 2][I % 3] + word[L % 10];
}
