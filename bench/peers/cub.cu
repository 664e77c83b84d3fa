// CUB on the work of src/bin/libraries/algorithms.rs. Both sides time the launches and one wait, and refill a sort's
// input before each run. CUB's temporary memory is allocated once, and Falx reuses that of the run before.
#include <cub/cub.cuh>

#include "device_array.hpp"
#include "harness.hpp"

using Words = DeviceArray<uint32_t>;

// `call` takes the temporary memory and its size. Given none, it only sets the size.
template <class Reset, class Call> double timed(Reset reset, Call call) {
    size_t bytes = 0;
    check(call(nullptr, bytes));
    DeviceArray<char> scratch(bytes);
    return median_ms(reset, [&] { check(call(scratch.data, bytes)), check(cudaDeviceSynchronize()); });
}
template <class Call> double timed(Call call) { return timed([] {}, call); }

Result result(double ms, const Words& array, size_t n) { return {ms, checksum(array.to_vector().data(), n)}; }

Result reduce(size_t n) {
    Words input(words(n, 1)), total(1);
    auto call = [&](void* s, size_t& b) { return cub::DeviceReduce::Sum(s, b, input.data, total.data, int(n)); };
    return result(timed(call), total, 1);
}

Result scan(size_t n) {
    Words input(words(n, 1)), sums(n);
    auto call = [&](void* s, size_t& b) { return cub::DeviceScan::InclusiveSum(s, b, input.data, sums.data, int(n)); };
    return result(timed(call), sums, n);
}

Result compact(size_t n) {
    std::vector<uint8_t> keep;
    for (uint32_t word : words(n, 2)) keep.push_back(word & 1);
    Words input(words(n, 1)), output(n), count(1);
    DeviceArray<uint8_t> flags(keep);
    double ms = timed([&](void* s, size_t& b) {
        return cub::DeviceSelect::Flagged(s, b, input.data, flags.data, output.data, count.data, int(n));
    });
    return result(ms, output, count.to_vector()[0]);
}

// With a double buffer CUB may overwrite its input, as Falx does, and need not copy the result back.
Result sort(size_t n) {
    Words unsorted(words(n, 1)), keys(n), spare(n);
    cub::DoubleBuffer<uint32_t> both;
    double ms = timed([&] { keys.fill_from(unsorted.data); }, [&](void* s, size_t& b) {
        both = {keys.data, spare.data};
        return cub::DeviceRadixSort::SortKeys(s, b, both, int(n));
    });
    return result(ms, both.selector ? spare : keys, n);
}

Result sort_by_key(size_t n) {
    Words unsorted(words(n, 1)), keys(n), spare_keys(n), payload(words(n, 3)), values(n), spare_values(n);
    cub::DoubleBuffer<uint32_t> both_keys, both_values;
    auto refill = [&] { values.fill_from(payload.data), keys.fill_from(unsorted.data); };
    double ms = timed(refill, [&](void* s, size_t& b) {
        both_keys = {keys.data, spare_keys.data}, both_values = {values.data, spare_values.data};
        return cub::DeviceRadixSort::SortPairs(s, b, both_keys, both_values, int(n));
    });
    return result(ms, both_values.selector ? spare_values : values, n);
}

int main(int argc, char** argv) {
    const size_t small = 1 << 22, large = 1 << 26;
    return run_workloads(argc, argv, {{"reduce", reduce, small, large}, {"scan", scan, small, large},
                                      {"compact", compact, small, large}, {"sort", sort, small, large},
                                      {"sort_by_key", sort_by_key, small, large}});
}
