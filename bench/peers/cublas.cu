// cuBLAS on the work of src/bin/libraries/linalg.rs. Both sides time the launches and one wait, and sum in float.
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "device_array.hpp"
#include "harness.hpp"

// How many short products are timed together, so that the wait at the end counts for little.
const int REPEATS = 20;

template <class T> std::vector<T> signed_values(size_t n, uint32_t salt) {
    std::vector<T> values;
    for (float x : uniform<float>(n, salt)) values.push_back(T(x - 0.25f));
    return values;
}

// cuBLAS stores columns, so it sees each matrix as its transpose, and multiplies them in the other order.
template <class T, cudaDataType TYPE> Result product(size_t m, size_t n, size_t k, int repeats) {
    DeviceArray<T> a(signed_values<T>(m * k, 1)), b(signed_values<T>(k * n, 2));
    DeviceArray<float> c(m * n);
    cublasHandle_t handle;
    check(cublasCreate(&handle));
    const float one = 1, zero = 0;
    double ms = median_ms([&] {
        for (int i = 0; i < repeats; i++)
            check(cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, int(n), int(m), int(k), &one, b.data, TYPE, int(n), a.data,
                               TYPE, int(k), &zero, c.data, CUDA_R_32F, int(n), CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
        check(cudaDeviceSynchronize());
    });
    check(cublasDestroy(handle));
    return {ms / repeats, checksum(c.to_vector().data(), m * n)};
}

template <class T, cudaDataType TYPE> Result square(size_t n) { return product<T, TYPE>(n, n, n, 1); }
template <class T, cudaDataType TYPE> Result wide(size_t n) { return product<T, TYPE>(128, 4 * n, n, REPEATS); }
template <class T, cudaDataType TYPE> Result ragged(size_t n) { return product<T, TYPE>(n, n, n, REPEATS); }

int main(int argc, char** argv) {
    return run_workloads(argc, argv, {{"gemm_f32", square<float, CUDA_R_32F>, 1024, 4096},
                                      {"gemm_f16", square<__half, CUDA_R_16F>, 1024, 4096},
                                      {"gemm_bf16", square<__nv_bfloat16, CUDA_R_16BF>, 1024, 4096},
                                      {"gemm_wide_f32", wide<float, CUDA_R_32F>, 768, 768},
                                      {"gemm_wide_f16", wide<__half, CUDA_R_16F>, 768, 768},
                                      {"gemm_ragged_f32", ragged<float, CUDA_R_32F>, 250, 1000},
                                      {"gemm_ragged_f16", ragged<__half, CUDA_R_16F>, 250, 1000}});
}
