// How the warps of a block, which each hold a slab of all rows, take one elimination's steps together.
#pragma once
#include "common/tile.cuh"
#include "lu/slab.cuh"

// What the leading warp of a block tells the others of a vector of steps. It takes 34 bytes for each row.
template <class T>
struct Handover {
    static constexpr int LENGTH = Vector<T>::LENGTH;
    struct alignas(LENGTH) Rows {
        unsigned char item[LENGTH];
    };
    Vector<T>* multipliers;    // of which there are two sets, used in turn
    Rows* pivots;              // the rows that were chosen, by where they started
    unsigned char* positions;  // after a warp's last step

    __device__ Handover(char* room, int rows, int step) {
        char* const bytes = room + 2 * rows * sizeof(Vector<T>);
        multipliers = reinterpret_cast<Vector<T>*>(room) + step / LENGTH % 2 * rows;
        pivots = reinterpret_cast<Rows*>(bytes) + step / LENGTH;
        positions = reinterpret_cast<unsigned char*>(bytes + rows);
    }
};

template <class T, class Shape>
struct SharingSlab : Slab<T, Shape, Shape::ROWS, Shape::COLS> {
    using Base = Slab<T, Shape, Shape::ROWS, Shape::COLS>;
    using Base::has_row, Base::LENGTH, Base::position, Base::row, Base::rows, Base::store_row, Base::update;
    static constexpr int ROWS = Shape::ROWS;
    char* room;  // for the Handovers

    // Tells the other warps what the vector of steps from `step` on did to one of this lane's rows.
    __device__ __forceinline__ void hand_over(int step, bool is_last, int r, Vector<T> multipliers) const {
        const Handover<T> handover(room, rows, step);
        const unsigned own = position[r] - (RETIRED | step);
        if (!has_row(r)) return;
        handover.multipliers[row(r)] = multipliers;
        if (own < LENGTH) handover.pivots->item[own] = row(r);
        if (is_last) handover.positions[row(r)] = position[r];
    }

    // Those that the last leader left, after so many steps.
    __device__ __forceinline__ void take_positions(int steps) {
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            if (has_row(r)) position[r] = Handover<T>(room, rows, 0).positions[row(r)];
            position[r] |= position[r] < steps ? RETIRED : 0;
        }
    }

    // Takes the vector of steps from `step` on that another warp has handed over, of `steps` in all.
    __device__ __forceinline__ void follow(int step, int steps) {
        const Handover<T> handover(room, rows, step);
        const auto pivots = *handover.pivots;
        Vector<T> given[ROWS] = {};
#pragma unroll
        for (int r = 0; r < ROWS; ++r)
            if (has_row(r)) given[r] = handover.multipliers[row(r)];
#pragma unroll
        for (int t = 0; t < LENGTH; ++t) {
            if (steps % LENGTH && step + t >= steps) break;
            T multipliers[ROWS];
#pragma unroll
            for (int r = 0; r < ROWS; ++r) multipliers[r] = given[r][t];
            store_row(step + t, 0, [&](int r) { return pivots.item[t] == row(r); });
            update(step + t, multipliers, 0);
        }
    }
};
