// Times the CUDA runtime's copies, to compare with Falx's. Build it in the same way as cuda.cu.
#include <cstdlib>
#include "harness.hpp"

static void check(cudaError_t e) {
    if (e != cudaSuccess) fprintf(stderr, "%s\n", cudaGetErrorString(e)), exit(1);
}

// Times copies of `n` words from `from` to the device.
static Result copy_from(const uint32_t* from, size_t n) {
    uint32_t* to;
    check(cudaMalloc(&to, 4 * n));
    double ms = median_ms([&] { check(cudaMemcpy(to, from, 4 * n, cudaMemcpyDefault)), check(cudaDeviceSynchronize()); });
    std::vector<uint32_t> back(n);
    check(cudaMemcpy(back.data(), to, 4 * n, cudaMemcpyDefault)), check(cudaFree(to));
    return {ms, checksum(back.data(), n)};
}

static Result upload_pageable(size_t n) { return copy_from(words(n, 1).data(), n); }

static Result upload_pinned(size_t n) {
    uint32_t* from;
    check(cudaMallocHost(&from, 4 * n));
    memcpy(from, words(n, 1).data(), 4 * n);
    Result result = copy_from(from, n);
    return check(cudaFreeHost(from)), result;
}

static Result device_copy(size_t n) {
    uint32_t* from;
    check(cudaMalloc(&from, 4 * n)), check(cudaMemcpy(from, words(n, 1).data(), 4 * n, cudaMemcpyDefault));
    Result result = copy_from(from, n);
    return check(cudaFree(from)), result;
}

int main(int argc, char** argv) {
    return run_workloads(argc, argv, {
        {"upload_pageable", upload_pageable, 1 << 24, 1 << 27}, {"upload_pinned", upload_pinned, 1 << 24, 1 << 27},
        {"device_copy", device_copy, 1 << 26, 1 << 29}});
}
