// Times a device copy that moves as many bytes as each workload does, so a ratio is Falx's share of a copy's
// bandwidth. The checksums are worked out on the host. Build it in the same way as cuda.cu.
#include <cstdlib>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include "harness.hpp"

static void check(cudaError_t e) {
    if (e != cudaSuccess) fprintf(stderr, "%s\n", cudaGetErrorString(e)), exit(1);
}

// Times a copy whose reads and writes together are `bytes`.
static double copy_ms(size_t bytes) {
    std::vector<uint32_t> data = words(bytes / 8, 1);
    void *from, *to;
    check(cudaMalloc(&from, bytes / 2)), check(cudaMalloc(&to, bytes / 2));
    check(cudaMemcpy(from, data.data(), bytes / 2, cudaMemcpyDefault));
    double ms = median_ms([&] { check(cudaMemcpy(to, from, bytes / 2, cudaMemcpyDefault)), check(cudaDeviceSynchronize()); });
    return check(cudaFree(from)), check(cudaFree(to)), ms;
}

template <class Half> static Result triad(size_t n) {
    auto rounded = [](float x) { return float(Half(x)); };
    std::vector<float> a = uniform<float>(n, 1), c = uniform<float>(n, 2);
    for (size_t i = 0; i < n; i++) a[i] = rounded(rounded(a[i]) + rounded(3 * rounded(c[i])));
    return {copy_ms(6 * n), checksum(a.data(), n)};
}

static Result copy_structs(size_t n) {
    double sum = 0;
    for (uint32_t field = 1; field <= 4; field++) sum += field * checksum(uniform<float>(n, field).data(), n);
    return {copy_ms(32 * n), sum};
}

int main(int argc, char** argv) {
    return run_workloads(argc, argv, {
        {"triad_f16", triad<__half>, 1 << 26, 1 << 29}, {"triad_bf16", triad<__nv_bfloat16>, 1 << 26, 1 << 29},
        {"copy_structs", copy_structs, 1 << 24, 1 << 27}});
}
