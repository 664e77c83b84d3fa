// The yardstick in plain CUDA C++, on one stream and not tuned.
// Build: nvcc -O3 -arch=native --extended-lambda cuda.cu
#include <cstdlib>
#include <cub/block/block_reduce.cuh>
#include "harness.hpp"

static void check(cudaError_t e) {
    if (e != cudaSuccess) fprintf(stderr, "%s\n", cudaGetErrorString(e)), exit(1);
}
static void finish() { check(cudaGetLastError()), check(cudaDeviceSynchronize()); }

template <class T> struct Array {
    T* p;
    size_t n;
    explicit Array(size_t n) : n(n) { check(cudaMalloc(&p, n * sizeof(T))); }
    explicit Array(const std::vector<T>& v) : Array(v.size()) { check(cudaMemcpy(p, v.data(), n * sizeof(T), cudaMemcpyDefault)); }
    Array(const Array&) = delete;
    ~Array() { cudaFree(p); }
    void zero() { check(cudaMemsetAsync(p, 0, n * sizeof(T))); }
    void assign(const Array& from) { check(cudaMemcpyAsync(p, from.p, n * sizeof(T), cudaMemcpyDefault)); }
    double sum() const {
        std::vector<T> host(n);
        check(cudaMemcpy(host.data(), p, n * sizeof(T), cudaMemcpyDefault));
        return checksum(host.data(), n);
    }
};

template <class F> __global__ void each_kernel(uint32_t n, F f) {
    uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) f(i);
}
template <class F> void each(size_t n, F f) { each_kernel<<<(n + 255) / 256, 256>>>(n, f); }
template <class F> void map2(Array<float>& O, Array<float>& A, Array<float>& B, F f) {
    each(O.n, [o = O.p, a = A.p, b = B.p, f] __device__(uint32_t i) { o[i] = f(a[i], b[i]); });
}

__global__ void step(uint32_t* a, uint32_t k) { a[threadIdx.x] = a[threadIdx.x] * 3 + k + threadIdx.x; }

__global__ void inner_kernel(double* s, const double* a, const double* b, uint32_t n) {
    using Reduce = cub::BlockReduce<double, 512>;
    __shared__ Reduce::TempStorage scratch;
    double sum = 0;
    for (uint32_t i = blockIdx.x * 512 + threadIdx.x; i < n; i += gridDim.x * 512) sum += a[i] * b[i];
    sum = Reduce(scratch).Sum(sum);
    if (threadIdx.x == 0) atomicAdd(s, sum);
}
void inner(Array<double>& s, Array<double>& a, Array<double>& b) {
    s.zero();
    inner_kernel<<<1056, 512>>>(s.p, a.p, b.p, a.n);
}

Result chain(size_t n) {
    Array<uint32_t> a(64);
    double ms = median_ms([&] { a.zero(), finish(); }, [&] {
        for (uint32_t k = 0; k < n; k++) step<<<1, 64>>>(a.p, k);
        finish();
    });
    return {ms, a.sum()};
}

Result roundtrip(size_t n) {
    Array<uint32_t> a(64);
    uint32_t* host;
    check(cudaMallocHost(&host, 256));
    double ms = median_ms([&] { a.zero(), finish(); }, [&] {
        uint32_t seen = 1;
        for (size_t k = 0; k < n; k++) {
            step<<<1, 64>>>(a.p, seen);
            check(cudaMemcpy(host, a.p, 256, cudaMemcpyDeviceToHost));
            seen = host[1] >> 3;
        }
    });
    return {ms, a.sum()};
}

Result triad(size_t n) {
    Array<double> A(n), B(uniform<double>(n, 1)), C(uniform<double>(n, 2));
    auto body = [a = A.p, b = B.p, c = C.p] __device__(uint32_t i) { a[i] = b[i] + 0.4 * c[i]; };
    return {median_ms([&] { each(n, body), finish(); }), A.sum()};
}

Result dot(size_t n) {
    Array<double> s(1), a(uniform<double>(n, 1)), b(uniform<double>(n, 2));
    return {median_ms([&] { inner(s, a, b), finish(); }), s.sum()};
}

__global__ void matmul_kernel(float* c, const float* a, const float* b, uint32_t n) {
    __shared__ float ta[16][16], tb[16][16];
    uint32_t y = threadIdx.y, x = threadIdx.x, row = blockIdx.y * 16 + y, col = blockIdx.x * 16 + x;
    float sum = 0;
    for (uint32_t t = 0; t < n; t += 16) {
        ta[y][x] = a[row * n + t + x], tb[y][x] = b[(t + y) * n + col];
        __syncthreads();
        for (int k = 0; k < 16; k++) sum += ta[y][k] * tb[k][x];
        __syncthreads();
    }
    c[row * n + col] = sum;
}
Result matmul(size_t n) {
    Array<float> c(n * n), a(uniform<float>(n * n, 1)), b(uniform<float>(n * n, 2));
    return {median_ms([&] { matmul_kernel<<<dim3(n / 16, n / 16), dim3(16, 16)>>>(c.p, a.p, b.p, n), finish(); }), c.sum()};
}

Result nbody(size_t n) {
    Array<float> F(n), X(uniform<float>(n, 1)), Y(uniform<float>(n, 2)), Z(uniform<float>(n, 3));
    auto body = [f = F.p, x = X.p, y = Y.p, z = Z.p, n = uint32_t(n)] __device__(uint32_t i) {
        float ax = 0, ay = 0, az = 0;
        for (uint32_t j = 0; j < n; j++) {
            float dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
            float inv = 1.0f / sqrtf(dx * dx + dy * dy + dz * dz + 0.01f), w = inv * inv * inv;
            ax += dx * w, ay += dy * w, az += dz * w;
        }
        f[i] = sqrtf(ax * ax + ay * ay + az * az);
    };
    return {median_ms([&] { each(n, body), finish(); }), F.sum()};
}

__global__ void jacobi_kernel(float* __restrict__ b, const float* __restrict__ a, uint32_t n) {
    uint32_t row = blockIdx.y + 1, col = blockIdx.x * 256 + threadIdx.x + 1, i = row * n + col;
    if (col < n - 1) b[i] = 0.25f * (a[i - n] + a[i - 1] + a[i + 1] + a[i + n]);
}
Result jacobi(size_t n) {
    Array<float> first(uniform<float>(n * n, 1)), a(n * n), b(n * n);
    double ms = median_ms([&] { a.assign(first), b.assign(first), finish(); }, [&] {
        for (int k = 0; k < 50; k++, std::swap(a.p, b.p)) jacobi_kernel<<<dim3(n / 256, n - 2), 256>>>(b.p, a.p, n);
        finish();
    });
    return {ms, a.sum()};
}

__global__ void histogram_kernel(uint32_t* bins, const uint32_t* v) {
    __shared__ uint32_t part[256];
    uint32_t l = threadIdx.x, base = blockIdx.x * 256 * 64;
    part[l] = 0;
    __syncthreads();
    for (int k = 0; k < 64; k++) atomicAdd(&part[v[base + k * 256 + l] >> 24], 1);
    __syncthreads();
    atomicAdd(&bins[l], part[l]);
}
Result histogram(size_t n) {
    Array<uint32_t> v(words(n, 1)), bins(256);
    double ms = median_ms([&] { bins.zero(), finish(); }, [&] { histogram_kernel<<<n / 64 / 256, 256>>>(bins.p, v.p), finish(); });
    return {ms, bins.sum()};
}

Result transcend(size_t n) {
    Array<float> o(n), a(uniform<float>(n, 1)), b(uniform<float>(n, 2));
    auto f = [] __device__(float x, float y) { return expf(-x * y) * logf(1 + x) + sinf(3 * y) * sqrtf(x); };
    return {median_ms([&] { map2(o, a, b, f), finish(); }), o.sum()};
}

Result mandelbrot(size_t n) {
    Array<uint32_t> O(n * n);
    auto body = [o = O.p, n = uint32_t(n), pixel = 2.5f / n] __device__(uint32_t i) {
        float cx = i % n * pixel - 2, cy = i / n * pixel - 1.25f, x = 0, y = 0;
        uint32_t k = 0;
        for (; k < 256 && x * x + y * y <= 4; k++) {
            float t = x * x - y * y + cx;
            y = 2 * x * y + cy, x = t;
        }
        o[i] = k;
    };
    return {median_ms([&] { each(n * n, body), finish(); }), O.sum()};
}

void six_stages(Array<float>& o, Array<float>& a, Array<float>& b, Array<float>& s, Array<float>& t) {
    map2(s, a, b, [] __device__(float x, float y) { return x + y; });
    map2(t, s, a, [] __device__(float x, float y) { return x * y; });
    map2(s, t, b, [] __device__(float x, float y) { return x - 0.5f * y; });
    map2(t, s, a, [] __device__(float x, float y) { return fmaxf(x, 0.25f * y); });
    map2(s, t, b, [] __device__(float x, float y) { return x * x + y; });
    map2(o, s, a, [] __device__(float x, float y) { return 0.5f * (x + y); });
}
Result pipeline(size_t n) {
    Array<float> o(n), a(uniform<float>(n, 1)), b(uniform<float>(n, 2)), s(n), t(n);
    return {median_ms([&] { six_stages(o, a, b, s, t), finish(); }), o.sum()};
}

struct Solver {
    Array<uint32_t> Start, Column;
    Array<double> Value, X, R, P, W, RR, Next, PW;
    Solver(const Csr& m, size_t n) : Start(m.start), Column(m.column), Value(m.value), X(n), R(n), P(n), W(n), RR(1), Next(1), PW(1) {}
    void iterate() {
        double *x = X.p, *r = R.p, *p = P.p, *w = W.p, *rr = RR.p, *next = Next.p, *pw = PW.p, *value = Value.p;
        uint32_t *start = Start.p, *column = Column.p;
        each(X.n, [=] __device__(uint32_t i) {
            double sum = 0;
            for (uint32_t j = start[i]; j < start[i + 1]; j++) sum += value[j] * p[column[j]];
            w[i] = sum;
        });
        inner(PW, P, W);
        each(X.n, [=] __device__(uint32_t i) {
            double alpha = *rr / *pw;
            x[i] += alpha * p[i], r[i] -= alpha * w[i];
        });
        inner(Next, R, R);
        each(X.n, [=] __device__(uint32_t i) { p[i] = r[i] + *next / *rr * p[i]; });
        std::swap(RR.p, Next.p);
    }
};
Result cg(size_t side) {
    Solver s(Csr(side), side * side);
    Array<double> rhs(uniform<double>(side * side, 1));
    double ms = median_ms([&] { s.X.zero(), s.R.assign(rhs), s.P.assign(rhs), inner(s.RR, s.R, s.R), finish(); }, [&] {
        for (int k = 0; k < 100; k++) s.iterate();
        finish();
    });
    return {ms, s.X.sum()};
}

int main(int argc, char** argv) { return run_workloads(argc, argv, WORKLOADS); }
