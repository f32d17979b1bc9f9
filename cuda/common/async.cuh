// Copies from global to shared memory that pass through no register, so that a thread can have any number in flight.
#pragma once

template <class T> __device__ void fetch(T* shared, const char* global) {
#if __CUDA_ARCH__ >= 800
    const unsigned address = __cvta_generic_to_shared(shared);
    if constexpr (sizeof(T) == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(global));
    else asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(address), "l"(global), "n"(sizeof(T)));
#else
    *shared = *reinterpret_cast<const T*>(global);
#endif
}

// Waits for this thread's copies. Other threads see them after the next barrier.
__device__ inline void await_fetches() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}
