// Row-major matrices in shared memory. Rows are padded to whole vectors, and the padding starts as garbage.
#pragma once
#include "common/index.cuh"
#include "common/scalar.cuh"

// What one shared-memory instruction moves.
template <class T>
struct alignas(16) Vector {
    static constexpr int LENGTH = 16 / sizeof(T);
    T item[LENGTH];
    __device__ T& operator[](int index) { return item[index]; }
};

template <class T> __device__ __forceinline__ void subtract_multiple(Vector<T>& sum, T factor, Vector<T> row) {
#pragma unroll
    for (int v = 0; v < Vector<T>::LENGTH; ++v) sum[v] = minus_product(sum[v], factor, row[v]);
}

// The pitch is an odd number of vectors, so that neither a row nor a column of vectors has a bank conflict.
template <class T>
struct Tile {
    T* origin;
    int pitch;

    // In bytes, or the compiler would scale the index in 64 bits.
    __device__ T& operator()(int i, int j) const {
        return (&at<T>(reinterpret_cast<char*>(origin), i * pitch * int(sizeof(T))))[j];
    }
    __device__ Tile from(int i, int j) const { return {&(*this)(i, j), pitch}; }
    __device__ Vector<T>& vector(int i, int j) const { return reinterpret_cast<Vector<T>&>((*this)(i, j)); }
};

__device__ inline unsigned shared_address(const void* place) { return __cvta_generic_to_shared(place); }

// Stores the vector, or its first half, at the address plus SKIP vectors. In a long kernel, the compiler would store it
// by elements.
template <int SKIP = 0, class T>
__device__ __forceinline__ void store(unsigned address, Vector<T> value, bool half = false) {
    const Real<T>* const x = reinterpret_cast<Real<T>*>(value.item);
#define STORE(type, values, ...) \
    asm volatile("st.shared." type " [%0 + %1], " values ";" ::"r"(address), "n"(16 * SKIP), __VA_ARGS__ : "memory")
    if constexpr (sizeof(Real<T>) == 8) {
        if (half) STORE("f64", "%2", "d"(x[0]));
        else STORE("v2.f64", "{%2, %3}", "d"(x[0]), "d"(x[1]));
    } else {
        if (half) STORE("v2.f32", "{%2, %3}", "f"(x[0]), "f"(x[1]));
        else STORE("v4.f32", "{%2, %3, %4, %5}", "f"(x[0]), "f"(x[1]), "f"(x[2]), "f"(x[3]));
    }
#undef STORE
}
