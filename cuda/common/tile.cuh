// Row-major matrices in shared memory. They are padded to whole panels, and the padding starts as garbage.
#pragma once

constexpr int PANEL = 8;

// What one shared-memory instruction moves.
template <class T>
struct alignas(16) Vector {
    static constexpr int LENGTH = 16 / sizeof(T);
    T item[LENGTH];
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
