// Finds the members that cuBLAS and cuSOLVER may have got wrong, and puts them right.
#include "careful.cuh"
#include "findings.cuh"

constexpr int LANES_PER_PIVOT = 4;  // a warp then reads 8 x 4 elements, which suits both rows and columns
constexpr int REDO_THREADS = 256;

// The arrays of a `Redo`'s loop. NUMBER counts the workspace's matrices, not bytes.
enum { ORIGINAL, WORKING, GIVEN_SIDES, SOLVED, NUMBER, REDO_ARRAYS };

template <int AXES>
struct Redo {
    Loop<REDO_ARRAYS, AXES> members;
    Loop<1, AXES> columns;  // of B
    Index rows[NUMBER], cols[NUMBER];
    Index slot_bytes, residues_at;  // of a block's scratch

    template <class T> __device__ Strided<T> matrix(int array, char* base, Index member) const {
        return {base + members.offset(array, member), rows[array], cols[array]};
    }
};

template <class T, int AXES>
__global__ void screen(GRID_CONSTANT Redo<AXES> job, const Options call, char* factors, Findings* findings) {
    const Team<LANES_PER_PIVOT> team{};
    const Index pivot = min(thread_in_grid() / LANES_PER_PIVOT, job.members.count * call.n - 1);
    const Index member = pivot / call.n;
    const int k = pivot - member * call.n;
    const Strided<T> a = job.template matrix<T>(WORKING, factors, member);
    const auto terms = team.reduce(terms_of(a, k, team.lane(), LANES_PER_PIVOT), [](auto s, auto t) { return s + t; });
    if (terms.suspect(pivot_size(a(k, k)), call.n)) findings[job.members.offset(NUMBER, member)].suspect = true;
}

// Leaves op(X) in `x`, with its rows in their final order.
template <class T, int AXES>
__device__ void solve_again(
    Team<REDO_THREADS> team, const Redo<AXES>& job, const Options& call, Strided<T> a, const int* swaps, char* sides,
    Strided<T> x
) {
    const int n = call.n;
    const Index columns = job.columns.count;
    constexpr Index MOST_COLUMNS = 1 << 20;
#pragma unroll 1
    for (Index first = 0; first < columns; first += MOST_COLUMNS, x = x.from(0, MOST_COLUMNS)) {
        const int cols = min(columns - first, MOST_COLUMNS);
        each_index(team, x, n, cols, [&](int i, int j) {
            T value = T(i == first + j);
            if (call.product == Product::SOLUTION)
                value = at<T>(sides, i * job.rows[GIVEN_SIDES] + job.columns.offset(0, first + j));
            x(i, j) = call.conjugate ? conjugate(value) : value;
        });
        const auto permute = [&](bool backward) {
#pragma unroll 1
            for (int done = 0; done < n && call.source != Source::TRIANGLE; ++done) {
                const int i = backward ? n - 1 - done : done;
                swap_rows(team, x, cols, i, swaps[i] - 1);
            }
        };
        if (!call.transpose) permute(false);
        const Strided<T> op = call.transpose ? a.transposed() : a;
        if (call.forward) sweep_unblocked(team, op, n, true, call.forward_divides, x, cols);
        if (call.backward) sweep_unblocked(team, op, n, false, call.backward_divides, x, cols);
        if (call.transpose) permute(true);
    }
}

// A block takes every gridDim.x-th member, so that the scratch does not grow with the batch.
template <class T, int AXES>
__global__ void __launch_bounds__(REDO_THREADS, 1) redo(
    GRID_CONSTANT Redo<AXES> job, const Options call, char* matrix, char* factors, char* sides, char* solved,
    int* all_swaps, Findings* findings, char* scratch
) {
    __shared__ __align__(16) char mailbox[16 * REDO_THREADS / WARP];
    const Team<REDO_THREADS> team{mailbox};
    const bool factoring = call.source == Source::MATRIX;
    const auto number = [&](Index member) { return job.members.offset(NUMBER, member); };
    scratch += blockIdx.x * job.slot_bytes;
#pragma unroll 1
    for (Index member = blockIdx.x; member < job.members.count; member += gridDim.x) {
        // Nearly all are healthy, so each thread looks at another.
        const int next = team.first(REDO_THREADS, [&](int turn) {
            const Index candidate = member + Index(turn) * gridDim.x;
            if (candidate >= job.members.count) return false;
            const Findings& found = findings[number(candidate)];
            return found.redone() || (found.suspect && !found.has_nan);
        });
        member += Index((next ? next : REDO_THREADS) - 1) * gridDim.x;
        if (!next) continue;

        Findings& found = findings[number(member)];
        const Strided<T> original = job.template matrix<T>(ORIGINAL, matrix, member);
        const Strided<T> working = job.template matrix<T>(WORKING, factors, member);
        int* const swaps = all_swaps + number(member) * min(call.m, call.n);
        if (factoring) {
            constexpr Index SIZE = sizeof(Residue);
            const Strided<Residue> residues{scratch + job.residues_at, SIZE, call.n * SIZE};
            const int scaling = call.product == Product::RCOND ? -split(found.norms[PEAK]).exponent : 0;
            const Factorisation<T, Index> own{original, working, residues, &at<T>(scratch), swaps, 1, scaling};
            if (found.redone()) {
                own.refactor(team, call.m, call.n, call.pivot, false);
                if (found.info) own.zero_pivot(team, call.m, call.n, found.info - 1, call.product);
            }
            if (call.settles_suspects()) {
                const int exponent = own.settle(team, call.n, call.product);
                if (team.rank() == 0) found.exponent = exponent;
            }
        }
        if (solved && found.redone()) {
            char* const own_sides = sides + job.members.offset(GIVEN_SIDES, member);
            const Strided<T> x = job.template matrix<T>(SOLVED, solved, member);
            solve_again(team, job, call, factoring ? working : original, swaps, own_sides, x);
        }
        team.sync();
    }
}
