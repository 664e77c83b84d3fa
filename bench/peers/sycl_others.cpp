// Three more kernels, which show whether the yardstick's results generalise. Build it in the same way as sycl.cpp.
#include <cmath>
#include <sycl/sycl.hpp>
#include "harness.hpp"
using sycl::accessor, sycl::buffer, sycl::handler, sycl::id, sycl::range;
using sycl::no_init, sycl::read_only, sycl::write_only;

static sycl::queue& q() { static sycl::queue queue; return queue; }
template <class T> buffer<T> upload(const std::vector<T>& v) { return buffer<T>(v.begin(), v.end()); }
template <class T, int D> double checksum(buffer<T, D>& b) {
    sycl::host_accessor host{b, read_only};
    return checksum(host.get_pointer(), b.size());
}

static Result transpose(size_t n) {
    buffer<float> O{n * n}, A = upload(uniform<float>(n * n, 1));
    double ms = median_ms([&] {
        q().submit([&](handler& h) {
            accessor o{O, h, write_only, no_init};
            accessor a{A, h, read_only};
            sycl::local_accessor<float, 2> tile{{16, 17}, h};
            h.parallel_for(sycl::nd_range<2>{{n, n}, {16, 16}}, [=](sycl::nd_item<2> it) {
                size_t y = it.get_local_id(0), x = it.get_local_id(1);
                size_t top = it.get_group(0) * 16, left = it.get_group(1) * 16;
                tile[y][x] = a[(top + y) * n + left + x];
                sycl::group_barrier(it.get_group());
                o[(left + y) * n + top + x] = tile[x][y];
            });
        }).wait();
    });
    return {ms, checksum(O)};
}

static Result stencil3d(size_t n) {
    auto first = uniform<float>(n * n * n, 1), second = first;
    buffer<float, 3> A{first.data(), {n, n, n}}, B{second.data(), {n, n, n}};
    double ms = median_ms([&] {
        for (int k = 0; k < 10; k++)
            q().submit([&](handler& h) {
                accessor b{B, h, write_only};
                accessor a{A, h, read_only};
                h.parallel_for(range<3>{n - 2, n - 2, n - 2}, [=](id<3> at) {
                    size_t z = at[0] + 1, y = at[1] + 1, x = at[2] + 1;
                    float around = a[z - 1][y][x] + a[z + 1][y][x] + a[z][y - 1][x] + a[z][y + 1][x] + a[z][y][x - 1] + a[z][y][x + 1];
                    b[z][y][x] = 0.125f * (around + a[z][y][x] + a[z][y][x]);
                });
            });
        q().wait();
    });
    return {ms, checksum(B)};
}

static Result kmeans(size_t n) {
    size_t k = 32;
    buffer<float> X = upload(uniform<float>(n, 1)), Y = upload(uniform<float>(n, 2));
    buffer<float> CX = upload(uniform<float>(k, 3)), CY = upload(uniform<float>(k, 4));
    buffer<uint32_t> Label{n};
    buffer<double> Cost{1};
    double ms = median_ms([&] {
        q().submit([&](handler& h) {
            accessor label{Label, h, write_only, no_init};
            accessor x{X, h, read_only}, y{Y, h, read_only}, cx{CX, h, read_only}, cy{CY, h, read_only};
            auto cost = sycl::reduction(Cost, h, sycl::plus<>(), sycl::property::reduction::initialize_to_identity{});
            h.parallel_for(range<1>(n), cost, [=](id<1> i, auto& total) {
                float least = INFINITY;
                uint32_t nearest = 0;
                for (size_t c = 0; c < k; c++) {
                    float dx = x[i] - cx[c], dy = y[i] - cy[c], distance = dx * dx + dy * dy;
                    if (distance < least) least = distance, nearest = c;
                }
                label[i] = nearest, total += double(least);
            });
        }).wait();
    });
    return {ms, checksum(Label) + checksum(Cost)};
}

int main(int argc, char** argv) {
    return run_workloads(argc, argv, {
        {"transpose", transpose, 4096, 16384}, {"stencil3d", stencil3d, 200, 800}, {"kmeans", kmeans, 1 << 22, 1 << 26}});
}
