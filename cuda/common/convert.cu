// The casts that CuPy's own would get wrong: it flushes subnormals, and wraps pivots that do not fit.
#include "common/index.cuh"
#include "common/scalar.cuh"

template <class To, class From> __device__ void assign(To& target, From value) { target = To(value); }
template <class From> __device__ void assign(int& target, From value) {
    const int narrow = int(value);
    target = From(narrow) == value && (narrow < 0) == (value < From(0)) ? narrow : 0;
}

template <class From, class To, int AXES>
__global__ void convert(GRID_CONSTANT Loop<2, AXES> elements, char* source, char* target) {
    const Index index = thread_in_grid();
    if (index < elements.count)
        assign(at<To>(target, elements.offset(1, index)), at<From>(source, elements.offset(0, index)));
}
