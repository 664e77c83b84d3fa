// Device memory and error checks, for the peers that call NVIDIA's libraries.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <vector>

// The CUDA runtime, cuBLAS and cuFFT all give zero for success.
template <class Status> void check(Status status) {
    if (int(status) != 0) fprintf(stderr, "a CUDA call failed with status %d\n", int(status)), exit(1);
}

template <class T> struct DeviceArray {
    T* data = nullptr;
    size_t n;

    explicit DeviceArray(size_t n) : n(n) { check(cudaMalloc(&data, n * sizeof(T))); }
    explicit DeviceArray(const std::vector<T>& host) : DeviceArray(host.size()) { fill_from(host.data()); }
    DeviceArray(const DeviceArray&) = delete;
    ~DeviceArray() { cudaFree(data); }

    // Copies `n` elements from the host or the device, and waits for them.
    void fill_from(const T* source) {
        check(cudaMemcpy(data, source, n * sizeof(T), cudaMemcpyDefault)), check(cudaDeviceSynchronize());
    }

    std::vector<T> to_vector() const {
        std::vector<T> host(n);
        check(cudaMemcpy(host.data(), data, n * sizeof(T), cudaMemcpyDefault));
        return host;
    }
};
