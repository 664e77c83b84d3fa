#include "prelude.h"

KERNEL {
    uint x = IN(0) % 1000 + 1, steps = 0, state = 0;
    while (x != 1 && steps < 40) {
        steps++;
        // Otherwise LLVM narrows the selector to three bits, which llvm-spirv cannot translate.
        volatile uint selector = x % 8;
        switch (selector) {
        case 0: x /= 2;
        case 2: case 6: x /= 2; continue;
        case 4: state += x; x /= 4; break;
        case 7: if (state > 3000) goto done;
        default: x = 3 * x + 1;
        }
        do state ^= state >> 3; while (state % 5 == 1 && ++steps < 40);
    }
    state += 17;
done:
    OUT(0) = steps;
    OUT(1) = state;
}
