// cuFFT on the work of src/bin/libraries/fourier.rs. Both sides time the launches and one wait, and not the planning.
#include <cufft.h>

#include <cmath>

#include "device_array.hpp"
#include "harness.hpp"

using Points = DeviceArray<cufftComplex>;

std::vector<cufftComplex> noise(size_t n) {
    std::vector<float> re = uniform<float>(n, 1), im = uniform<float>(n, 2);
    std::vector<cufftComplex> points(n);
    for (size_t i = 0; i < n; i++) points[i] = {re[i] - 0.5f, im[i] - 0.5f};
    return points;
}

// Times `run`, and destroys its plan.
template <class Run> Result timed(cufftHandle plan, const Points& output, Run run) {
    double ms = median_ms([&] { check(run()), check(cudaDeviceSynchronize()); });
    check(cufftDestroy(plan));
    std::vector<float> parts;
    for (cufftComplex point : output.to_vector()) parts.insert(parts.end(), {std::abs(point.x), std::abs(point.y)});
    return {ms, checksum(parts.data(), parts.size())};
}

Result complex_transform(cufftHandle plan, size_t n) {
    Points input(noise(n)), output(n);
    return timed(plan, output, [&] { return cufftExecC2C(plan, input.data, output.data, CUFFT_FORWARD); });
}

template <int length> Result rows(size_t n) {
    cufftHandle plan;
    check(cufftPlan1d(&plan, length, CUFFT_C2C, int(n / length)));
    return complex_transform(plan, n / length * length);
}

Result picture(size_t n) {
    int side = int(std::sqrt(double(n)));
    cufftHandle plan;
    check(cufftPlan2d(&plan, side, side, CUFFT_C2C));
    return complex_transform(plan, size_t(side) * side);
}

template <int length> Result real_rows(size_t n) {
    std::vector<float> samples = uniform<float>(n / length * length, 1);
    for (float& sample : samples) sample -= 0.5f;
    DeviceArray<float> input(samples);
    Points output(n / length * (length / 2 + 1));
    cufftHandle plan;
    check(cufftPlan1d(&plan, length, CUFFT_R2C, int(n / length)));
    return timed(plan, output, [&] { return cufftExecR2C(plan, input.data, output.data); });
}

int main(int argc, char** argv) {
    size_t small = 1 << 22, large = 1 << 24;
    return run_workloads(argc, argv, {
        {"fft_4096", rows<4096>, small, large},  {"fft_1000", rows<1000>, small, large},
        {"fft_prime", rows<1009>, small, large}, {"fft_long", rows<1 << 20>, small, large},
        {"fft_2d", picture, small, large},       {"fft_real", real_rows<4096>, small, large},
    });
}
