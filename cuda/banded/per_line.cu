// A long, narrow system with one right-hand side to each warp, whose lanes take a stretch of its rows each.
//
// A lane starts from a guess, and then again and again from where its neighbour ended, until no start changes. By then
// the lanes have done just what one thread would, pivots included. Most systems soon forget a wrong start, and take a
// few rounds. One that never does takes a round for each lane, and so as many steps as it has rows.
#include "banded/systems.cuh"
#include "banded/window.cuh"
#include "common/async.cuh"
#include "common/team.cuh"

__device__ inline bool same_bits(float a, float b) { return __float_as_int(a) == __float_as_int(b); }
__device__ inline bool same_bits(double a, double b) { return __double_as_longlong(a) == __double_as_longlong(b); }
template <class R> __device__ bool same_bits(Complex<R> a, Complex<R> b) {
    return same_bits(a.re, b.re) && same_bits(a.im, b.im);
}

// Calls pass(state, is_final) until the state is the one that the lane `before` hands over, if the lane `follows` one.
template <class T, class State, class Pass> __device__ void settle(int before, bool follows, Pass pass) {
    State state;
    T start[State::SAVED], end[State::SAVED];
    state.template exchange<1>(true, start);
    bool changed;
    do {
        pass(state, false);
        state.template exchange<1>(true, end);
        changed = false;
#pragma unroll
        for (int i = 0; i < State::SAVED; ++i) {
            const T handed = partwise(end[i], [=](Real<T> part) { return __shfl_sync(ALL_LANES, part, before); });
            changed |= follows && !same_bits(handed, start[i]);
            start[i] = either(follows, handed, start[i]);
        }
        state.template exchange<1>(false, start);
    } while (__any_sync(ALL_LANES, changed));
    pass(state, true);
}

// Shared memory has a plane for each diagonal and one for B, which U and X replace. Step i takes row i.
template <class T, int LOWER, int UPPER, int AXES, int REPEAT_AXES>
__global__ __launch_bounds__(WARP, 1) void per_line(GRID_CONSTANT Systems<AXES, REPEAT_AXES> call, SYSTEM_ARRAYS) {
    constexpr int WIDTH = LOWER + UPPER + 1;
    extern __shared__ __align__(16) char shared[];
    const Arrays arrays = GIVEN_ARRAYS;
    const Index member = blockIdx.x / unsigned(call.columns.count), column = blockIdx.x % unsigned(call.columns.count);
    const int n = call.n, steps = n + LOWER, lane = threadIdx.x;
    const auto entry = [&](int step, int plane) -> T& { return reinterpret_cast<T*>(shared)[plane * steps + step]; };
#pragma unroll
    for (int plane = 0; plane <= WIDTH; ++plane) {
        const int k = plane < WIDTH ? plane - LOWER : 0;
        char* line = plane < WIDTH ? call.diagonal(arrays, member, k) : call.column(arrays, member, column, false);
        for (int i = lane; i < steps; i += WARP) {
            if (i < -k || i >= n - max(k, 0)) entry(i, plane) = T(0);
            else fetch(&entry(i, plane), line + i * call.steps[plane < WIDTH ? array_of(k) : RHS]);
        }
    }
    await_fetches();
    __syncwarp();

    const int stretch = (steps + WARP - 1) / WARP | 1;  // odd, against bank conflicts
    const int first = lane * stretch, stop = min(first + stretch, steps);
    settle<T, Window<T, LOWER, WIDTH>>(lane - 1, 0 < first && first < steps, [&](auto& window, bool is_final) {
#pragma unroll 2
        for (int step = first; step < stop; ++step) {
            T row[WIDTH + 1];
#pragma unroll
            for (int j = 0; j <= WIDTH; ++j) row[j] = entry(step, j);
            window.eliminate(row);
#pragma unroll
            for (int j = 0; is_final && j <= WIDTH; ++j) entry(step, j) = row[j];
        }
    });
    settle<T, Unknowns<T, WIDTH>>(lane + 1, stop < steps, [&](auto& unknowns, bool is_final) {
#pragma unroll 2
        for (int step = stop - 1; step >= first; --step) {
            const T solved = unknowns.next([&](int j) { return entry(step, j); }, entry(step, WIDTH));
            if (is_final) entry(step, WIDTH) = solved;
        }
    });
    __syncwarp();

    const Team<WARP> warp{};
    const auto pivot = [&](int i) { return entry(LOWER + i, 0); };
    bool unusual = false;
#pragma unroll 4
    for (int i = lane; i < n; i += WARP) unusual |= is_zero(pivot(i)) | is_infinite(pivot(i));
    unusual = warp.any(unusual);
    const int info = unusual ? warp.first(n, [&](int i) { return is_zero(pivot(i)); }) : 0;
    const bool fails = info || (unusual && !warp.any(call.template has_nonfinite<T>(arrays, member, lane, WARP)));
    char* const solution = call.column(arrays, member, column, true);
    for (int i = lane; i < n; i += WARP)
        at<T>(solution, i * call.steps[SOLUTION]) = either(fails, not_a_number<T>(), entry(LOWER + i, WIDTH));
    if (column == 0) call.report(arrays, member, info, lane, WARP);
}
