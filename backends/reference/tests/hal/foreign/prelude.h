// Every kernel runs in 2 x 1 x 2 groups of 16 x 4, reads n = 256 words, and may write 32 words a work-item.
#define KERNEL kernel void k(global const uint *in, global uint *out, local uint *scratch, uint n)
#define L ((uint)(get_local_id(0) + 16 * get_local_id(1)))
#define G ((uint)(get_group_id(0) + 2 * get_group_id(2)))
#define I (G * 64 + L)
#define IN(ahead) in[(I + (ahead)) % n]
#define OUT(slot) out[I * 32 + (slot)]
#define OUTF(slot, value) OUT(slot) = as_uint((float)(value))
#define OUTL(slot, value) vstore2(as_uint2(value), 0, &OUT(slot))
// A float in [0, 1).
#define UNIT(ahead) ((float)(IN(ahead) >> 8) * 0x1p-24f)
#pragma OPENCL FP_CONTRACT OFF
