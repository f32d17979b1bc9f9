// A triangular solve in one thread's registers.
#include "drivers/call.cuh"
#include "drivers/per_thread.cuh"
#include "triangular/registers.cuh"

struct TriangularPerThread : Call {
    template <class T, int N, int AXES> __device__ __forceinline__ bool run(const Warp<T, N, AXES>& warp) const {
        T a[N][N];
        warp.read_matrix(a);
        const int zero = unit ? 0 : first_zero_on_diagonal(a);
        warp.report(zero);
        const Triangles<T, N> triangles(a);
        warp.solve_columns(zero, [&](T(&column)[N]) {
            if (upper) triangles.template sweep<false>(!unit, column);
            else triangles.template sweep<true>(!unit, column);
        });
        return true;
    }
};
