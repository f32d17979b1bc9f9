// Row-major matrices in shared memory. Rows are padded to whole vectors, and the padding starts as garbage.
#pragma once
#include "common/scalar.cuh"

constexpr int PANEL = 8;

// What one shared-memory instruction moves.
template <class T>
struct alignas(16) Vector {
    static constexpr int LENGTH = 16 / sizeof(T);
    T item[LENGTH];
    __device__ T& operator[](int index) { return item[index]; }
};

template <class T>
struct alignas(16) Strip {
    T item[PANEL];
    __device__ T& operator[](int index) { return item[index]; }
};

// The pitch is an odd number of vectors, so that neither a row nor a column of vectors has a bank conflict.
template <class T>
struct Tile {
    T* origin;
    int pitch;

    __device__ T& operator()(int i, int j) const { return origin[i * pitch + j]; }
    __device__ Tile from(int i, int j) const { return {&(*this)(i, j), pitch}; }
    __device__ Vector<T>& vector(int i, int j) const { return reinterpret_cast<Vector<T>&>((*this)(i, j)); }
    __device__ Strip<T>& strip(int i) const { return reinterpret_cast<Strip<T>&>((*this)(i, 0)); }
};

__device__ inline unsigned shared_address(const void* place) { return __cvta_generic_to_shared(place); }

// In a long kernel, the compiler would store a Vector by elements.
template <class T> __device__ __forceinline__ void store(unsigned address, Vector<T> value) {
    const Real<T>* const parts = reinterpret_cast<Real<T>*>(value.item);
    if constexpr (sizeof(Real<T>) == 4)
        asm volatile("st.shared.v4.f32 [%0], {%1, %2, %3, %4};" ::"r"(address), "f"(parts[0]), "f"(parts[1]),
                     "f"(parts[2]), "f"(parts[3]) : "memory");
    else asm volatile("st.shared.v2.f64 [%0], {%1, %2};" ::"r"(address), "d"(parts[0]), "d"(parts[1]) : "memory");
}
