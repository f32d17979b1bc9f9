// The working copies and pointer arrays that cuBLAS and cuSOLVER need.
#include "common/index.cuh"
#include "common/scalar.cuh"
#include "drivers/call.cuh"
#include "drivers/status.cuh"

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
    alignas(8) bool conjugate, real_diagonal;
    alignas(8) bool from_positions, to_positions;  // on which side row i lies at positions[i]
    alignas(8) bool finds_nonfinite;               // and puts the identity's element in its place
    alignas(8) bool is_result;                     // a member with NaN or a bad operand is filled with NaN
    alignas(8) bool fills_failed;                  // and so is one that failed
};

// A block is rows x columns x members, shaped so that a warp uses whole sectors of both arrays.
template <class T, int AXES>
__global__ void transfer(
    GRID_CONSTANT Transfer<AXES> copy, char* source, char* target, const int* positions, Status* statuses
) {
    const unsigned strip = blockIdx.x / unsigned(copy.row_blocks), layer = strip / unsigned(copy.column_blocks);
    const Index first = (blockIdx.x - strip * copy.row_blocks) * blockDim.x * ROWS_PER_THREAD + threadIdx.x;
    const Index j = (strip - layer * copy.column_blocks) * blockDim.y + threadIdx.y;
    const Index member = Index(layer) * blockDim.z + threadIdx.z;
    if (j >= copy.columns.count || member >= copy.members.count) return;
    const Index number = copy.members.offset(NUMBER, member);
    Status& status = statuses[number];
    const bool fill_nan = (copy.is_result && (status.has_nan || status.info < 0)) || (copy.fills_failed && status.info);
    char* const from = source + copy.members.offset(FROM, member) + copy.columns.offset(FROM, j);
    char* const to = target + copy.members.offset(TO, member) + copy.columns.offset(TO, j);
    if (source == target && !fill_nan && !copy.finds_nonfinite && !copy.conjugate) return;
    if (copy.is_result && statuses->call_refused) return;
    const bool from_positions = copy.from_positions && !(source && status.redone());  // a redo leaves its rows in order

    // All loads come before the first store, or each would have to wait for the one before.
    T values[ROWS_PER_THREAD];
    const auto position = [&](bool moves, Index i) { return moves ? positions[number * copy.rows + i] : i; };
#pragma unroll
    for (int turn = 0; turn < ROWS_PER_THREAD; ++turn) {
        const Index i = first + turn * blockDim.x;
        if (i >= copy.rows) break;
        const Index row = position(from_positions, i);
        values[turn] = T(row == j);
        if (source && copy.read.holds(row, j)) values[turn] = at<T>(from, row * copy.row_strides[FROM]);
    }
#pragma unroll
    for (int turn = 0; turn < ROWS_PER_THREAD; ++turn) {
        const Index i = first + turn * blockDim.x;
        if (i >= copy.rows) break;
        T value = copy.conjugate ? conjugate(values[turn]) : values[turn];
        if (copy.real_diagonal && i == j) value = T(real_part(value));
        if (copy.finds_nonfinite && (is_nan(value) || isinf(larger_part(value)))) {
            (is_nan(value) ? status.has_nan : status.has_infinity) = true;
            value = T(i == j);
        }
        if (fill_nan) value = not_a_number<T>();
        if (target) at<T>(to, position(copy.to_positions, i) * copy.row_strides[TO]) = value;
    }
}

template <int AXES>
__global__ void point_to_members(GRID_CONSTANT Loop<1, AXES> members, char* base, char** pointers) {
    const Index member = thread_in_grid();
    if (member < members.count) pointers[member] = base + members.offset(0, member);
}
