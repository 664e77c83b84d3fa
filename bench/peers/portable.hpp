// Lets one source compile as SYCL, with device pointers on an in-order queue, or as CUDA on one stream.
#pragma once
#include <cmath>
#include <cstdlib>
#include "harness.hpp"

// DPC++ leaves short loops rolled unless it is asked, and then runs `lbm` five times slower.
#define UNROLL _Pragma("unroll")

#ifdef __CUDACC__
#define KERNEL [=] __device__
#define DEVICE __device__ inline
namespace math { using ::cos, ::erfc, ::exp, ::fmax, ::fmin, ::log, ::max, ::min, ::sqrt; }
inline void check(cudaError_t e) {
    if (e != cudaSuccess) fprintf(stderr, "%s\n", cudaGetErrorString(e)), exit(1);
}
inline void finish() { check(cudaGetLastError()), check(cudaDeviceSynchronize()); }
inline void* allocate(size_t bytes) { void* p; return check(cudaMalloc(&p, bytes)), p; }
inline void release(void* p) { cudaFree(p); }
inline void copy(void* to, const void* from, size_t bytes) { check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault)), finish(); }
template <class F> __global__ void line(int n, F f) {
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i < n) f(i);
}
template <class F> __global__ void plane(int h, int w, F f) {
    int y = blockIdx.y * 8 + threadIdx.y, x = blockIdx.x * 32 + threadIdx.x;
    if (y < h && x < w) f(y, x);
}
template <class F> void each(int n, F f) { line<<<(n + 255) / 256, 256>>>(n, f); }
template <class F> void each(int h, int w, F f) { plane<<<dim3((w + 31) / 32, (h + 7) / 8), dim3(32, 8)>>>(h, w, f); }
#else
#include <sycl/sycl.hpp>
#define KERNEL [=]
#define DEVICE inline
namespace math = sycl;
inline sycl::queue& q() { static sycl::queue queue{sycl::property::queue::in_order{}}; return queue; }
inline void finish() { q().wait_and_throw(); }
inline void* allocate(size_t bytes) { return sycl::malloc_device(bytes, q()); }
inline void release(void* p) { sycl::free(p, q()); }
inline void copy(void* to, const void* from, size_t bytes) { q().memcpy(to, from, bytes).wait(); }
template <class F> void each(int n, F f) { q().parallel_for(size_t(n), [=](sycl::id<1> i) { f(int(i[0])); }); }
template <class F> void each(int h, int w, F f) {
    q().parallel_for(sycl::range<2>(h, w), [=](sycl::id<2> i) { f(int(i[0]), int(i[1])); });
}
#endif

template <class T> struct Array {
    T* p;
    size_t n;
    explicit Array(const std::vector<T>& v) : p((T*)allocate(v.size() * sizeof(T))), n(v.size()) { copy(p, v.data(), n * sizeof(T)); }
    explicit Array(size_t n) : Array(std::vector<T>(n)) {}
    Array(const Array&) = delete;
    ~Array() { release(p); }
    void assign(const Array& from) { copy(p, from.p, n * sizeof(T)); }
    double sum() const {
        std::vector<T> host(n);
        copy(host.data(), p, n * sizeof(T));
        return checksum(host.data(), n);
    }
};

template <class Reset, class Run> double timed(Reset reset, Run run) { return median_ms(reset, [&] { run(), finish(); }); }
template <class Run> double timed(Run run) { return timed([] {}, run); }
