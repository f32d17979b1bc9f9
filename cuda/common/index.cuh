// Strided indexing. Strides and offsets are 64-bit counts of bytes.
#pragma once

// Older cards lack the qualifier, and work on a copy of the argument.
#if __CUDA_ARCH__ >= 700
#define GRID_CONSTANT const __grid_constant__
#else
#define GRID_CONSTANT const
#endif

using Index = long long;

template <class T> __device__ T& at(char* base, Index offset = 0) { return *reinterpret_cast<T*>(base + offset); }

__device__ inline Index thread_in_grid() { return Index(blockIdx.x) * blockDim.x + threadIdx.x; }

// Nested loops that step through several arrays at once, innermost first. `launch.loop` packs one.
// A kernel takes it as GRID_CONSTANT, or else indexing `axes` copies it to local memory.
template <int ARRAYS, int AXES>
struct Loop {
    Index count;
    alignas(8) int rank;  // at least 1
    struct {
        Index extent, strides[ARRAYS];
    } axes[AXES];

    // Where iteration `index` lies in one of the arrays. A loop of one axis costs one product.
    __device__ Index offset(int array, Index index) const {
        if (AXES == 1 || rank == 1) return index * axes[0].strides[array];
        Index sum = 0;
#pragma unroll 1
        for (int axis = 0; axis < rank; ++axis) {
            const Index outer = static_cast<unsigned long long>(index) / axes[axis].extent;
            sum += (index - outer * axes[axis].extent) * axes[axis].strides[array];
            index = outer;
        }
        return sum;
    }
};
