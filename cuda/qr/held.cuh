// Householder reflectors on a matrix of known size, which up to a warp holds in registers from the first to the last.
// The routines stand in for those of householder.cuh, on a member that has been scaled, and leave the same in memory.
#pragma once
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "common/team.cuh"
#include "qr/householder.cuh"
#include "qr/scaling.cuh"

// The rows, or the columns. They are dealt in turn to lanes that lie SPACING apart, which have a slot for each turn.
template <int LENGTH, int COUNT, int SPACING>
struct Dealt {
    static constexpr int LANES = COUNT, SLOTS = (LENGTH + LANES - 1) / LANES;
    static constexpr int STAY = SLOTS > 1 ? LANES : WARP;  // so many indices in a row share a slot

    __device__ static int index(int slot) { return slot * LANES + threadIdx.x / SPACING % LANES; }
    __device__ static bool has(int slot) { return (slot + 1) * LANES <= LENGTH || index(slot) < LENGTH; }
    __device__ static bool any(bool own) { return LANES == 1 ? own : __any_sync(ALL_LANES, own); }

    // As the lane with that index has it.
    template <class T> __device__ static T from(T value, unsigned index) {
        if constexpr (LANES == 1) return value;
        const int lane = index % LANES * SPACING + threadIdx.x % SPACING;
        return partwise(value, [=](Real<T> part) { return __shfl_sync(ALL_LANES, part, lane, LANES * SPACING); });
    }

    template <class T> __device__ static T sum(T value) {
#pragma unroll
        for (int step = SPACING; step < LANES * SPACING; step *= 2)
            value = value + partwise(value, [=](Real<T> part) { return __shfl_xor_sync(ALL_LANES, part, step); });
        return value;
    }
};

template <int INDEX> struct Constant { static constexpr int VALUE = INDEX; };

// Registers have no indices, so the steps go in stages, within which a row or a column keeps its slot. In a step, TOP
// and LEFT are the least that its first row and column can be in its stage. Slots before those are left alone.
template <class T, class Down, class Across>
struct Held {
    using R = Real<T>;
    static constexpr int ROWS = Down::SLOTS, COLS = Across::SLOTS;
    static constexpr int STAGE = Down::STAY < Across::STAY ? Down::STAY : Across::STAY;
    T own[ROWS][COLS] = {};

    struct Reflector {
        T v[ROWS], tau;  // with the zeros and the 1
    };

    // Calls visit(Constant<the first of the stage>, k) for k below COUNT.
    template <int COUNT, bool BACKWARDS = false, int FIRST = 0, class Visit>
    __device__ __forceinline__ static void each_step(Visit visit) {
        if constexpr (FIRST < COUNT) {
            constexpr int LAST = (FIRST + STAGE < COUNT ? FIRST + STAGE : COUNT) - 1;
            if constexpr (BACKWARDS) each_step<COUNT, true, FIRST + STAGE>(visit);
#pragma unroll 1
            for (int k = FIRST; k <= LAST; ++k) visit(Constant<FIRST>{}, BACKWARDS ? FIRST + LAST - k : k);
            if constexpr (!BACKWARDS) each_step<COUNT, false, FIRST + STAGE>(visit);
        }
    }

    // The lane's part of a matrix in memory, by slots.
    template <class I> __device__ static Strided<T, I> part_of(Strided<T, I> a) {
        return {a.from(Down::index(0), Across::index(0)).origin, a.row * Down::LANES, a.col * Across::LANES};
    }

    // Calls visit(i, j) for the slots that hold elements, and ends with a barrier.
    template <class Visit> __device__ __forceinline__ static void each(Visit visit) {
#pragma unroll
        for (int i = 0; i < ROWS; ++i)
#pragma unroll
            for (int j = 0; j < COLS; ++j)
                if (Down::has(i) && Across::has(j)) visit(i, j);
        __syncwarp();
    }

    template <class I> __device__ __forceinline__ void load(Strided<T, I> a) {
        each([&](int i, int j) { own[i][j] = part_of(a)(i, j); });
    }

    template <class I> __device__ __forceinline__ void store(Strided<T, I> a) const {
        __syncwarp();
        each([&](int i, int j) { part_of(a)(i, j) = own[i][j]; });
    }

    __device__ static bool is_above_diagonal(int i, int j) { return Down::index(i) < Across::index(j); }
    __device__ static bool is_on_diagonal(int i, int j) { return Down::index(i) == Across::index(j); }

    __device__ __forceinline__ Held<T, Across, Down> transposed() const {
        Held<T, Across, Down> other;
#pragma unroll
        for (int e = 0; e < ROWS * COLS; ++e) other.own[e % COLS][e / COLS] = own[e / COLS][e % COLS];
        return other;
    }

    // Whether the slot's row lies below the head. Most do throughout the stage.
    template <int TOP> __device__ static bool is_below(int slot, int head) {
        return slot * Down::LANES >= TOP + STAGE || Down::index(slot) > head;
    }

    // As `make_reflector`, for column k from row `head` on. It writes that part of `a`, with no barrier.
    template <int TOP, int LEFT, class I>
    __device__ __forceinline__ Reflector make_reflector(Strided<T, I> a, int head, int k) const {
        constexpr int FIRST = TOP / Down::LANES;
        constexpr R TINY = sizeof(R) == 4 ? 0x1p-80 : 0x1p-900, LIFT = sizeof(R) == 4 ? 0x1p100 : 0x1p900;
        Reflector h;
        T top = T(0);
#pragma unroll
        for (int i = FIRST; i < ROWS; ++i) {
            const T x = Across::from(own[i][LEFT / Across::LANES], k);
            if (i == FIRST || (i * Down::LANES < TOP + STAGE && i * Down::LANES <= head)) top = x;
            h.v[i] = either(is_below<TOP>(i, head), x, T(0));
        }
        top = Down::from(top, head);
        const auto sum_below = [&](auto add) {
            R sum = 0;
#pragma unroll
            for (int i = (TOP + 1) / Down::LANES; i < ROWS; ++i) sum = add(sum, h.v[i]);
            return is_complex<T> ? add(Down::sum(sum), top - T(real_part(top))) : Down::sum(sum);
        };
        const auto squares = [](R sum, T x) { return plus_square(sum, x); };
        R below = sum_below(squares), undo = 1;
        bool is_done = false;
        if (Down::any(below < TINY)) {  // one factor brings the squares of all such columns into range
            const bool lifts = plus_square(below, real_part(top)) < TINY;
            const R scale = lifts ? LIFT : 1;
            is_done = sum_below([](R sum, T x) { return sum + larger_part(x); }) == 0;
#pragma unroll
            for (int i = FIRST; i < ROWS; ++i) h.v[i] = h.v[i] * scale;
            top = top * scale, undo = lifts ? 1 / LIFT : 1, below = sum_below(squares) + is_done;
        }
        const Reflection<T> made(top, plus_square(below, real_part(top)));
        h.tau = either(is_done, T(0), made.tau);
        top = either(is_done, top, T(-made.norm)) * undo;
#pragma unroll
        for (int i = FIRST; i < ROWS; ++i) {
            const bool below_head = is_below<TOP>(i, head), at_head = !below_head && Down::index(i) == head;
            h.v[i] = either(at_head, T(1), h.v[i] * made.inverse);
            if (Across::index(0) == 0 && Down::has(i) && (below_head || at_head))
                a.from(Down::index(0), k)(i * Down::LANES, 0) = either(at_head, top, h.v[i]);
        }
        return h;
    }

    template <int TOP, class I>
    __device__ __forceinline__ static Reflector read_reflector(Strided<T, I> a, int head, int k, T tau) {
        Reflector h;
        a = a.from(Down::index(0), k);
#pragma unroll
        for (int i = TOP / Down::LANES; i < ROWS; ++i)
            h.v[i] = is_below<TOP>(i, head) && Down::has(i) ? a(i * Down::LANES, 0) : T(Down::index(i) == head);
        h.tau = tau;
        return h;
    }

    template <int TOP, int LEFT> __device__ __forceinline__ void reflect(const Reflector& h, bool adjoint) {
        constexpr int FIRST = TOP / Down::LANES;
#pragma unroll
        for (int j = LEFT / Across::LANES; j < COLS; ++j) {
            T sum = conjugate(h.v[FIRST]) * own[FIRST][j];
#pragma unroll
            for (int i = FIRST + 1; i < ROWS; ++i) sum = minus_product(sum, -conjugate(h.v[i]), own[i][j]);
            sum = Down::sum(sum) * either(adjoint, conjugate(h.tau), h.tau);
#pragma unroll
            for (int i = FIRST; i < ROWS; ++i) own[i][j] = minus_product(own[i][j], h.v[i], sum);
        }
    }

    // Makes column k zero below row `head`, and returns tau.
    template <int TOP, int LEFT, class I> __device__ __forceinline__ T eliminate(Strided<T, I> a, int head, int k) {
        const Reflector h = make_reflector<TOP, LEFT>(a, head, k);
        reflect<TOP, LEFT + 1>(h, true);
        return h.tau;
    }
};

template <class T, int M, int N, class Threads>
using HeldBy = Held<T, Dealt<M, Threads::DOWN, 1>, Dealt<N, Threads::ACROSS, Threads::DOWN>>;

// In these, sizes that are not 0 repeat the arguments. With 0, the matrix stays in memory.
template <int M, int N, class Threads, class T, class I>
__device__ __forceinline__ void factor_qr(Threads grid, Strided<T, I> a, int m, int n, T* taus) {
    if constexpr (M == 0) {
        factor_qr(grid, a, m, n, taus);
    } else {
        HeldBy<T, M, N, Threads> held;
        held.load(a);
        held.template each_step<(M < N ? M : N)>([&](auto stage, int k) {
            constexpr int FIRST = decltype(stage)::VALUE;
            const T tau = held.template eliminate<FIRST, FIRST>(a, k, k);
            if (grid.rank() == 0) taus[k] = tau;
        });
        held.each([&](int i, int j) {
            if (held.is_above_diagonal(i, j)) held.part_of(a)(i, j) = held.own[i][j];
        });
    }
}

template <int M, int N, int REFLECTORS, class Threads, class T, class I>
__device__ __forceinline__ void apply_q(
    Threads grid, bool adjoint, Strided<T, I> a, int m, int reflectors, const T* taus, Strided<T, I> c, int count
) {
    if constexpr (M == 0) {
        apply_q(grid, adjoint, a, m, reflectors, taus, c, count);
    } else {
        HeldBy<T, M, N, Threads> held;
        const auto step = [&](auto stage, int k) {
            constexpr int FIRST = decltype(stage)::VALUE;
            held.template reflect<FIRST, 0>(held.template read_reflector<FIRST>(a, k, k, taus[k]), adjoint);
        };
        held.load(c);
        if (adjoint) held.template each_step<REFLECTORS>(step);
        else held.template each_step<REFLECTORS, true>(step);
        held.store(c);
    }
}

template <int M, int N, int REFLECTORS, class Threads, class T, class I>
__device__ __forceinline__ void form_q(Threads grid, Strided<T, I> a, int m, int n, int reflectors, const T* taus) {
    if constexpr (M <= 0 || N <= 0) {
        form_q(grid, a, m, n, reflectors, taus);
    } else {
        HeldBy<T, M, N, Threads> q;
        q.each([&](int i, int j) { q.own[i][j] = T(q.is_on_diagonal(i, j)); });
        q.template each_step<REFLECTORS, true>([&](auto stage, int k) {
            constexpr int FIRST = decltype(stage)::VALUE;
            q.template reflect<FIRST, FIRST>(q.template read_reflector<FIRST>(a, k, k, taus[k]), false);
        });
        q.store(a);
    }
}
