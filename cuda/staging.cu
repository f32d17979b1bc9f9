// What surrounds cuBLAS and cuSOLVER: working copies, pointer arrays, and the results that they do not make.
#include "findings.cuh"
#include "team.cuh"

// The arrays of a `Transfer`'s loops. NUMBER counts the workspace's matrices, not bytes.
enum { FROM, TO, NUMBER };
constexpr int ROWS_PER_THREAD = 8;

template <int AXES>
struct Transfer {
    Loop<3, AXES> members;
    Loop<2, AXES> columns;
    Index rows, row_strides[2];
    Index row_blocks, column_blocks;
    Band read;  // elements outside it, and all if there is no source, are the identity's
    alignas(8) bool conjugate;
    alignas(8) bool from_positions, to_positions;  // on which side row i lies where the swaps take it
    alignas(8) bool finds_nonfinite;               // and puts the identity's element in its place
    alignas(8) bool spoils_nan, spoils_singular, spoils_bad_pivots;
};

// A block is rows x columns x members, shaped so that a warp uses whole sectors of both arrays.
template <class T, int AXES>
__global__ void transfer(
    GRID_CONSTANT Transfer<AXES> job, char* source, char* target, const int* positions, Findings* findings
) {
    const unsigned strip = blockIdx.x / unsigned(job.row_blocks), layer = strip / unsigned(job.column_blocks);
    const Index first = (blockIdx.x - strip * job.row_blocks) * blockDim.x * ROWS_PER_THREAD + threadIdx.x;
    const Index j = (strip - layer * job.column_blocks) * blockDim.y + threadIdx.y;
    const Index member = Index(layer) * blockDim.z + threadIdx.z;
    if (j >= job.columns.count || member >= job.members.count) return;
    const Index number = job.members.offset(NUMBER, member);
    Findings& found = findings[number];
    const bool spoilt = (job.spoils_nan && found.has_nan) || (job.spoils_singular && found.info > 0) ||
                        (job.spoils_bad_pivots && found.info == BAD_PIVOTS);
    char* const from = source + job.members.offset(FROM, member) + job.columns.offset(FROM, j);
    char* const to = target + job.members.offset(TO, member) + job.columns.offset(TO, j);
    if (source == target && !spoilt && !job.finds_nonfinite && !job.conjugate) return;
    if (job.spoils_bad_pivots && findings->call_refused) return;
    const bool from_positions = job.from_positions && !(source && found.redone());

    // All loads come before the first store, or each would have to wait for the one before.
    T values[ROWS_PER_THREAD];
    const auto position = [&](bool moves, Index i) { return moves ? positions[number * job.rows + i] : i; };
#pragma unroll
    for (int turn = 0; turn < ROWS_PER_THREAD; ++turn) {
        const Index i = first + turn * blockDim.x;
        if (i >= job.rows) break;
        const Index row = position(from_positions, i);
        values[turn] = T(row == j);
        if (source && job.read.holds(row, j)) values[turn] = at<T>(from, row * job.row_strides[FROM]);
    }
#pragma unroll
    for (int turn = 0; turn < ROWS_PER_THREAD; ++turn) {
        const Index i = first + turn * blockDim.x;
        if (i >= job.rows) break;
        T value = job.conjugate ? conjugate(values[turn]) : values[turn];
        if (job.finds_nonfinite && (is_nan(value) || isinf(larger_part(value)))) {
            (is_nan(value) ? found.has_nan : found.has_infinity) = true;
            value = T(i == j);
        }
        if (spoilt) value = not_a_number<T>();
        if (target) at<T>(to, position(job.to_positions, i) * job.row_strides[TO]) = value;
    }
}

template <int AXES>
__global__ void point_to_members(GRID_CONSTANT Loop<1, AXES> members, char* base, char** pointers) {
    const Index member = thread_in_grid();
    if (member < members.count) pointers[member] = base + members.offset(0, member);
}

// The position of each row after the swaps, which count from 1. FROM is in matrices and TO in bytes.
template <int AXES>
__global__ void find_positions(
    GRID_CONSTANT Loop<2, AXES> members, Index m, Index steps, Index row_stride, const int* swaps,
    char* target, const Findings* findings
) {
    const Index member = thread_in_grid() / m, row = thread_in_grid() - member * m;
    if (member >= members.count || (findings && findings->call_refused)) return;
    swaps += members.offset(FROM, member) * steps;
    at<int>(target, members.offset(TO, member) + row * row_stride) =
        final_position(row, steps, [=](int step) { return swaps[step] - 1; });
}

// A warp takes a column of dense n x n matrices. For OF_MATRIX it first scales the column to entries below 1.
template <class T>
__global__ void find_norms(Index count, Index n, Index norm, T* matrices, Findings* findings) {
    const Team<WARP> team{};
    const Index column = thread_in_grid() / WARP;
    if (column >= count * n) return;
    double* const norms = findings[column / n].norms;
    const int exponent = norm == OF_MATRIX ? split(norms[PEAK]).exponent : 0;
    Real<T> total = 0;
    for (Index i = team.lane(); i < n; i += WARP) {
        T& element = matrices[column * n + i];
        if (exponent) element = times_power_of_two(element, -exponent);
        total = norm == PEAK ? fmax(total, larger_part(element)) : total + modulus(element);
    }
    total = team.reduce(total, [=](Real<T> a, Real<T> b) { return norm == PEAK ? fmax(a, b) : a + b; });
    // Unsigned bits order as the norms do, with NaN on top.
    if (team.lane() == 0) atomicMax(reinterpret_cast<unsigned long long*>(norms + norm), __double_as_longlong(total));
}

// A warp's member in the last two kernels. Its MATRIX is the factors, and its SIDES stride its number in the workspace.
template <class T, int AXES>
struct Factored {
    Member<AXES> member;

    __device__ Index number() const { return member.geometry.members.offset(SIDES, member.index); }
    __device__ int steps() const { return min(member.call.m, member.call.n); }
    __device__ int& pivot(int i) const { return at<int>(member.start(PIVOTS), i * member.geometry.rows[PIVOTS]); }
    __device__ T diagonal(int i) const {
        return at<T>(member.start(MATRIX), i * (member.geometry.rows[MATRIX] + member.geometry.cols[MATRIX]));
    }
};

// Whether a number and its reciprocal are normal, with room to spare.
template <class T> __device__ bool is_moderate(T x) {
    constexpr Real<T> LEAST = sizeof(Real<T>) == 4 ? 0x1p-123 : 0x1p-1019;
    return !is_nan(x) && LEAST < larger_part(x) && larger_part(x) < 1 / LEAST;
}

// Leaves valid swaps in the workspace, whatever the user or the library gave, and looks for extreme pivots.
// `info` becomes BAD_PIVOTS, or a zero pivot that the library found while it could still be trusted.
template <class T, int AXES>
__global__ void inspect(
    GRID_CONSTANT Geometry<AXES> geometry, GRID_CONSTANT Options call, CALL_ARRAYS, int* swaps, Findings* findings
) {
    const Team<WARP> team{};
    const Factored<T, AXES> own{MEMBER_OF(geometry, call, thread_in_grid() / WARP)};
    if (own.member.index >= geometry.members.count) return;
    const int steps = own.steps();
    const bool given = call.source == Source::FACTORS, factoring = call.source == Source::MATRIX;
    Findings& found = findings[own.number()];
    swaps += own.number() * steps;

    const bool bad = given && team.first(steps, [&](int i) { return !call.valid_pivot(i, own.pivot(i)); });
    for (unsigned i = team.lane(); i < steps && call.source != Source::TRIANGLE; i += WARP) {
        const int row = given ? own.pivot(i) : call.pivot ? swaps[i] : 0;
        swaps[i] = !bad && call.valid_pivot(i, row) ? row : i + 1;
    }
    // A library may skip the swap that brings a subnormal pivot, and leave a zero in its place.
    const auto is_zero_pivot = [&](int i) { return is_zero(own.diagonal(i)) && (!factoring || swaps[i] == i + 1); };
    const auto is_extreme = [&](int i) { return !is_moderate(own.diagonal(i)) && !is_zero_pivot(i); };
    const int extreme = call.zero_fails ? team.first(steps, is_extreme) : 0;
    const int zero = factoring && !found.has_infinity ? team.first(extreme ? extreme : steps, is_zero_pivot) : 0;
    if (team.lane() == 0) {
        found.info = bad ? BAD_PIVOTS : zero;
        found.extreme_pivot = extreme;
        if (bad && outcome) findings->call_refused = true;
    }
}

// Writes the small results, once the factors are final.
template <class T, int AXES>
__global__ void conclude(
    GRID_CONSTANT Geometry<AXES> geometry, GRID_CONSTANT Options call, CALL_ARRAYS, const int* swaps, Findings* findings
) {
    using R = Real<T>;
    const Team<WARP> team{};
    const Factored<T, AXES> own{MEMBER_OF(geometry, call, thread_in_grid() / WARP)};
    if (own.member.index >= geometry.members.count) return;
    const int steps = own.steps();
    Findings& found = findings[own.number()];
    swaps += own.number() * steps;

    // A library saw something else in place of a NaN, so a zero pivot of its factors says nothing.
    const bool masked = found.has_nan && call.source == Source::MATRIX, bad = found.info == BAD_PIVOTS;
    const int judged = call.zero_fails && !masked ? steps : 0;
    const int zero = team.first(judged, [&](int i) { return is_zero(own.diagonal(i)); });
    const int info = bad ? BAD_PIVOTS : zero;
    if (team.lane() == 0) found.info = info;
    own.member.report(info, team.lane(), WARP);
    if (findings->call_refused) return;

    if (call.product == Product::FACTORS) {
        for (unsigned i = team.lane(); i < steps; i += WARP) own.pivot(i) = swaps[i];
    } else if (call.product == Product::DET || call.product == Product::SLOGDET) {
        const auto signed_pivot = [&](int i) { return swaps[i] == i + 1 ? own.diagonal(i) : -own.diagonal(i); };
        Scaled<T> det = team.product<T>(steps, signed_pivot);
        det.exponent += found.exponent;
        if (team.lane() == 0) write_determinant(own.member, det, bad || masked);
    } else if (call.product == Product::RCOND && team.lane() == 0) {
        const R norm = masked ? not_a_number<R>() : R(found.norms[OF_MATRIX]);
        const int fails = info || found.has_infinity;
        at<R>(own.member.start(RESULT)) = reciprocal_condition(norm, R(found.norms[OF_INVERSE]), fails, call.n);
    }
}
