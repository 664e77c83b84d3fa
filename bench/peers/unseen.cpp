// The group `unseen`, for DPC++ and for CUDA. It is built in the same ways as field.cpp.
#include "portable.hpp"

void lower_bounds(int n, int length, const uint32_t* sorted, const uint32_t* keys, uint32_t* places) {
    each(n, KERNEL(int i) {
        uint32_t key = keys[i];
        int low = 0, high = length;
        while (low < high) {
            int middle = (low + high) / 2;
            if (sorted[middle] < key) low = middle + 1; else high = middle;
        }
        places[i] = low;
    });
}
Result search(size_t n) {
    auto values = words(100000, 1);
    std::sort(values.begin(), values.end());
    Array<uint32_t> sorted(values), keys(words(n, 2)), places(n);
    return {timed([&] { lower_bounds(n, sorted.n, sorted.p, keys.p, places.p); }), places.sum()};
}

constexpr int RECORD_BYTES = 96;
void checksums(int n, const uint32_t* table, const uint8_t* bytes, uint32_t* sums) {
    each(n, KERNEL(int i) {
        uint32_t sum = ~0u;
        for (int k = 0; k < RECORD_BYTES; k++) sum = table[(sum ^ bytes[i * RECORD_BYTES + k]) & 255] ^ (sum >> 8);
        sums[i] = ~sum;
    });
}
Result crc(size_t n) {
    std::vector<uint32_t> entries;
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t sum = byte;
        for (int k = 0; k < 8; k++) sum = (sum >> 1) ^ ((sum & 1) * 0xEDB88320);
        entries.push_back(sum);
    }
    auto data = words(n * RECORD_BYTES, 1);
    Array<uint32_t> table(entries), sums(n);
    Array<uint8_t> bytes(std::vector<uint8_t>(data.begin(), data.end()));
    return {timed([&] { checksums(n, table.p, bytes.p, sums.p); }), sums.sum()};
}

struct alignas(16) Sphere { float x, y, z, radius; };
void trace(int n, int count, const Sphere* spheres, float* picture) {
    each(n, n, KERNEL(int row, int column) {
        float u = column / float(n) - 0.5f, v = row / float(n) - 0.5f, dz = 1.0f / math::sqrt(u * u + v * v + 1.0f);
        float dx = u * dz, dy = v * dz, nearest = INFINITY;
        int hit = 0;
        for (int k = 0; k < count; k++) {
            Sphere s = spheres[k];
            float along = s.x * dx + s.y * dy + s.z * dz;
            float inside = along * along - (s.x * s.x + s.y * s.y + s.z * s.z) + s.radius * s.radius;
            if (inside > 0 && along - math::sqrt(inside) < nearest) nearest = along - math::sqrt(inside), hit = k;
        }
        Sphere s = spheres[hit];
        picture[row * n + column] = nearest < INFINITY ? 1.0f + 0.1f * (s.z - nearest * dz) / s.radius : 1.0f;
    });
}
Result rays(size_t n) {
    auto x = uniform<float>(48, 1), y = uniform<float>(48, 2), z = uniform<float>(48, 3), r = uniform<float>(48, 4);
    std::vector<float> fields;
    for (int k = 0; k < 48; k++) fields.insert(fields.end(), {4 * x[k] - 2, 4 * y[k] - 2, 4 + 2 * z[k], 0.125f + 0.25f * r[k]});
    Array<float> spheres(fields), picture(n * n);
    return {timed([&] { trace(n, 48, (Sphere*)spheres.p, picture.p); }), picture.sum()};
}

void rotate(int n, float cos, float sin, const float* in, float* out) {
    each(n, n, KERNEL(int row, int column) {
        float last = n - 2, u = column - 0.5f * last, v = row - 0.5f * last;
        float x = math::fmin(math::fmax(0.5f * last + cos * u - sin * v, 0.0f), last);
        float y = math::fmin(math::fmax(0.5f * last + sin * u + cos * v, 0.0f), last);
        int left = x, top = y;
        float right = x - left, down = y - top;
        float upper = in[top * n + left] * (1 - right) + in[top * n + left + 1] * right;
        float lower = in[(top + 1) * n + left] * (1 - right) + in[(top + 1) * n + left + 1] * right;
        out[row * n + column] = upper * (1 - down) + lower * down;
    });
}
Result warp(size_t n) {
    Array<float> in(uniform<float>(n * n, 1)), out(n * n);
    return {timed([&] { rotate(n, 0.96f, 0.28f, in.p, out.p); }), out.sum()};
}

int main(int argc, char** argv) {
    return run_workloads(argc, argv, {
        {"search", search, 1 << 20, 1 << 25}, {"crc", crc, 1 << 17, 1 << 22},
        {"rays", rays, 1000, 6000}, {"warp", warp, 2000, 12000}});
}
