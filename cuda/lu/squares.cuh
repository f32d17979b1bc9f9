// The steps around the complex getrfBatched, which ranks and tests its pivots by their squared moduli.
//
// A member of extreme size is scaled by a power of two for it, so that it gives the bits that any other scale would.
// One whose pivots still have no normal squares is redone.
#pragma once
#include "common/scalar.cuh"
#include "common/strided.cuh"
#include "common/team.cuh"
#include "drivers/staged.cuh"
#include "drivers/status.cuh"
#include "lu/call.cuh"
#include "lu/determinant.cuh"
#include "triangular/careful.cuh"

template <class T> constexpr int SQUARABLE = sizeof(Real<T>) == 4 ? 60 : 500;  // the exponents, up and down

// Goes by the first column, so that an ordinary member costs next to nothing.
struct ScaleForSquares : Lu {
    template <class T, int AXES> __device__ void run(Team<WARP> team, const Staged<T, AXES>& staged, int) const {
        using R = Real<T>;
        const Strided<T> a = staged.factors();
        R peak = 0;
        each_index(team, 0, m, [&](int i) { peak = fmax(peak, larger_part(a(i, 0))); });
        const int exponent = split(team.reduce(peak, [](R s, R t) { return fmax(s, t); })).exponent;
        if (abs(exponent) < SQUARABLE<T> / 2) return;
        bool loses = false;
        each_index(team, a, m, n, [&](int i, int j) {
            const T scaled = times_power_of_two(a(i, j), -exponent);
            const bool fits = is_zero(a(i, j)) || is_moderate(scaled);
            a(i, j) = either(fits, scaled, T(0)), loses |= !fits;
        });
        loses = team.any(loses);
        if (team.lane() == 0) staged.status().exponent = exponent, staged.status().extreme_pivot = loses;
    }
};

struct ScaleBack : Lu {
    template <class T, int AXES> __device__ void run(Team<WARP> team, const Staged<T, AXES>& staged, int) const {
        const Strided<T> a = staged.factors();
        Status& status = staged.status();
        const auto has_no_square = [&](int i) { return abs(split(larger_part(a(i, i))).exponent) > SQUARABLE<T>; };
        if (team.first(steps(), has_no_square)) status.extreme_pivot = true;
        team.sync();
        if (const int exponent = status.exponent)
            each_index(team, a, m, n, [&](int i, int j) {
                if (i <= j) a(i, j) = times_power_of_two(a(i, j), exponent);
            });
    }
};
