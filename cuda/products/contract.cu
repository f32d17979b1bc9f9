// Sums of products over any strides. `lanes` neighbouring threads share one element of the result, and the grid's y
// axis divides the terms into parts whose totals another launch adds up. Without a second operand the kernel sums, or
// with one term converts, which CuPy's own kernels would do with subnormals flushed.
#include "common/index.cuh"
#include "common/scalar.cuh"

constexpr int THREADS = 256;

template <int AXES>
struct Sums {
    Loop<3, AXES> elements;  // a, b, out
    Loop<2, AXES> terms;     // a, b
    alignas(8) int lanes;    // a power of two
    Index part_stride;
    alignas(8) bool conjugate_a, conjugate_b;
};

// Signed integers are passed as unsigned ones, and C++ would turn the short ones back into ints, which may not wrap.
template <class T> struct TotalOf { using Type = T; };
template <> struct TotalOf<Half> { using Type = float; };
template <> struct TotalOf<unsigned short> { using Type = unsigned; };

template <class From, class To, bool MULTIPLIES, int AXES>
__global__ void __launch_bounds__(THREADS)
contract(GRID_CONSTANT Sums<AXES> sums, char* a, char* b, char* out) {
    using Total = typename TotalOf<To>::Type;
    __shared__ Total totals[THREADS];
    const int lanes = sums.lanes, lane = threadIdx.x & (lanes - 1);
    const Index element = thread_in_grid() >> (__ffs(lanes) - 1);
    const bool inside = element < sums.elements.count;
    Total total = Total(0);
    if (inside) {
        a += sums.elements.offset(0, element), b += sums.elements.offset(1, element);
        for (Index term = blockIdx.y * lanes + lane; term < sums.terms.count; term += gridDim.y * lanes) {
            Total value = Total(at<From>(a, sums.terms.offset(0, term)));
            if (sums.conjugate_a) value = conjugate(value);
            if constexpr (MULTIPLIES) {
                const Total factor = Total(at<From>(b, sums.terms.offset(1, term)));
                value = value * either(sums.conjugate_b, conjugate(factor), factor);
            }
            total = sums.terms.count == 1 ? value : Total(total + value);  // adding to 0 would lose the sign of -0
        }
    }
    for (int distance = lanes / 2; distance; distance /= 2) {
        if (lane >= distance && lane < 2 * distance) totals[threadIdx.x] = total;
        __syncthreads();
        if (lane < distance) total = total + totals[threadIdx.x + distance];
    }
    if (inside && lane == 0) at<To>(out, sums.elements.offset(2, element) + blockIdx.y * sums.part_stride) = To(total);
}
