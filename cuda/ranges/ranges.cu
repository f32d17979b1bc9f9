// linspace and logspace. One thread of each block reads the operands and prepares the range; then each thread makes
// points from their indices alone. pyx/ranges_points.pxi is the CPU's twin, and explains the method.
#include "common/index.cuh"
#include "common/scalar.cuh"

using Bits = unsigned long long;

constexpr double TWO_53 = 0x1p53, TWO_64 = 0x1p64, PI = 3.141592653589793;

// A whole number too long for a double is known by its rounded value and its low 64 bits together.
struct Number {
    double real, imag;
    Bits bits;
    alignas(8) bool whole;
};

__device__ Number rounded_down(double value) {
    const double whole = floor(value), size = fabs(whole);
    const Bits bits = Bits(size - floor(size / TWO_64) * TWO_64);
    return {whole, 0, whole < 0 ? -bits : bits, whole == value && isfinite(value)};
}

__device__ Number number(double real, double imag = 0) {
    const Number floored = rounded_down(real);
    return {real, imag, floored.bits, floored.whole};
}

template <class T> __device__ Number integer(T value) { return {double(value), 0, Bits(value), true}; }

struct Operand {
    Number value;          // unless it lies on the GPU
    alignas(8) char kind;  // NumPy's
    alignas(8) int itemsize;

    __device__ Number read(char* data) const {
        if (!data) return value;
        if (kind == 'c') {
            if (itemsize == 8) return number(at<float>(data), at<float>(data, 4));
            return number(at<double>(data), at<double>(data, 8));
        }
        if (kind == 'f') {
            if (itemsize == 8) return number(at<double>(data));
            return number(itemsize == 4 ? at<float>(data) : float(at<Half>(data)));
        }
        Bits bits = 0;
        for (int byte = 0; byte < itemsize; ++byte) bits |= Bits(at<unsigned char>(data, byte)) << 8 * byte;
        const int unused = 64 - 8 * itemsize;
        return kind == 'i' ? integer(Index(bits << unused) >> unused) : integer(kind == 'b' ? Bits(bits != 0) : bits);
    }
};

struct Line {
    double start, stop, origin, step, scale;
    Index divisions;
    bool finite;

    Line() = default;
    __device__ Line(double start, double stop, Index divisions)
        : start(start), stop(stop), divisions(divisions), finite(isfinite(start) && isfinite(stop)) {
        const double span = stop - start;
        scale = !isfinite(span) ? 2 : span != 0 && fabs(span) < 0x1p-900 ? 0x1p-200 : 1;
        origin = start / scale;
        step = (stop / scale - origin) / divisions;
    }

    __device__ double operator[](Index index) const {
        if (index == 0) return start;
        if (index == divisions) return stop;
        if (finite) return (__dmul_rn(index, step) + origin) * scale;  // not fused, so that the bits are the CPU's
        if (start != -stop) return start + stop;
        return 2 * index == divisions ? 0 : 2 * index < divisions ? start : stop;
    }
};

struct Stairs {
    Bits start, quotient;
    Index remainder, divisions;
    double slope;

    Stairs() = default;
    __device__ Stairs(Number from, Number to, Index divisions) : start(from.bits), divisions(divisions) {
        const Bits estimate = rounded_down((to.real - from.real) / divisions).bits;
        const Index left = to.bits - from.bits - estimate * divisions;
        const bool borrows = left % divisions < 0;
        quotient = estimate + left / divisions - borrows;
        remainder = left % divisions + borrows * divisions;
        slope = double(remainder) / divisions;
    }

    __device__ Bits operator[](Index index) const {
        const Bits carry = Bits(index * slope);  // at most 1 off
        const Index left = Bits(index) * remainder - carry * divisions;
        return start + index * quotient + carry + (left >= divisions) - (left < 0);
    }
};

// The unevaluated sum of two doubles.
struct Pair {
    double high, low;

    __device__ Pair operator*(Pair other) const {
        const double product = __dmul_rn(high, other.high);
        return {product, fma(high, other.high, -product) + (high * other.low + low * other.high)};
    }
};

template <class T> __device__ T whole_power(T base, unsigned exponent, T power) {
    for (; exponent; exponent >>= 1, base = base * base)
        if (exponent & 1) power = power * base;
    return power;
}

// CUDA's pow may be 2 ulp off, even where the answer is a double such as 100.
__device__ __noinline__ double power(double base, double exponent) {
    if (exponent == floor(exponent) && fabs(exponent) <= 1024) {
        const Pair exact = whole_power(Pair{base, 0}, unsigned(fabs(exponent)), Pair{1, 0});
        if (0x1p-960 < fabs(exact.high) && fabs(exact.high) < 0x1p960) {
            const double inverse = 1 / exact.high;
            if (exponent >= 0) return exact.high + exact.low;
            return fma(inverse, fma(-inverse, exact.high, 1.0) - inverse * exact.low, inverse);
        }
    }
    return pow(base, exponent);
}

struct Powers {
    double base, log_base, width, denominator, start, stop, first, last;
    bool in_cells;

    Powers() = default;
    __device__ Powers(double base, Line& exponents, bool for_integers)
        : base(base), log_base(log(base)), width(1), denominator(1), in_cells(false) {
        const double divisions = exponents.divisions;
        start = exponents.start, stop = exponents.stop;
        first = power(base, start), last = power(base, stop);
        if (exponents.finite && isfinite(log_base) && base != 1) {
            width = ldexp(1.0, -8 - ilogb(log_base));
            width = copysign(fmin(width, fmax(1.0, width * 0x1p-30)), log_base);
            in_cells = for_integers || fabs(exponents.step * exponents.scale) < fabs(width);
        }
        if (for_integers && isfinite(2 * (fabs(start) + fabs(stop)) * divisions)) {
            denominator = divisions;
            exponents.start = exponents.origin = start * divisions, exponents.stop = stop * divisions;
            exponents.step = stop - start, exponents.scale = 1;
        }
    }

    __device__ double at(const Line& exponents, Index index) const {
        if (index == 0) return first;
        if (index == exponents.divisions) return last;
        const double numerator = exponents[index];
        if (!in_cells) return power(base, numerator / denominator);
        const double edge = floor(numerator / denominator / width) * width, anchor = power(base, edge);
        const double x = (numerator - edge * denominator) * (log_base / denominator);
        const double series = x + x * x * (1. / 2 + x * (1. / 6 + x * (1. / 24 + x * (1. / 120 + x * (1. / 720)))));
        double point = anchor + anchor * series;
        // Only near the top of a cell, or where the anchor is coarse or infinite, can a point pass the next cell's.
        if (!(x < 0.999 * width * log_base && 0x1p-960 < point)) point = fmin(point, power(base, edge + width));
        if (denominator > 1 && floor(numerator / denominator) * denominator != numerator)
            point += point * (lost(numerator, index) * (log_base / denominator));
        return fmax(fmin(point, fmax(first, last)), fmin(first, last));
    }

    // What rounding took from a numerator.
    __device__ double lost(double numerator, double behind) const {
        const Pair x = Pair{start, 0} * Pair{denominator - behind, 0}, y = Pair{stop, 0} * Pair{behind, 0};
        const double sum = x.high + y.high, y_part = sum - x.high;
        return (sum - numerator) + ((x.high - (sum - y_part)) + (y.high - y_part)) + (x.low + y.low);
    }
};

struct Request {
    Index count, divisions, stride;
    Operand operands[3];
};

template <class T> constexpr bool is_integer = T(0.5) == 0;
template <> constexpr bool is_integer<Half> = false;
template <class R> constexpr bool is_integer<Complex<R>> = false;

template <class T, bool OF_POWERS>
struct Range {
    Number start, stop, base;
    Line real, imag;
    Stairs stairs;
    Powers powers;

    __device__ void prepare(const Request& request, char* start_data, char* stop_data, char* base_data) {
        start = request.operands[0].read(start_data), stop = request.operands[1].read(stop_data);
        real = Line(start.real, stop.real, request.divisions);
        if constexpr (is_complex<T>) imag = Line(start.imag, stop.imag, request.divisions);
        if constexpr (OF_POWERS) {
            base = request.operands[2].read(base_data);
            powers = Powers(is_complex<T> ? fabs(base.real) : base.real, real, is_integer<T>);
        } else if constexpr (is_integer<T>) {
            stairs = Stairs(start, stop, request.divisions);
        }
    }

    __device__ double real_point(Index index) const { return OF_POWERS ? powers.at(real, index) : real[index]; }

    __device__ Complex<double> complex_point(Index index) const {
        double size = real_point(index);
        const double x = real[index], y = imag[index];
        if constexpr (!OF_POWERS) return {size, y};
        double angle = y != 0 && size != 0 ? y * powers.log_base : 0;
        const double turns = x - 2 * trunc(x / 2);
        if (base.real < 0 && y == 0 && x == floor(x)) size = fabs(turns) == 1 ? -size : size;
        else if (base.real < 0) {
            size *= exp(-PI * y), angle = y * powers.log_base + PI * turns;
            if (y != 0 && (size == 0 || !isfinite(size))) size = exp(x * powers.log_base - PI * y);
        }
        if (angle == 0) return {size, 0};
        return {size * cos(angle), size * sin(angle)};
    }

    // Rounds a point down. Where more is known about it than a double holds, that goes in its bits.
    __device__ Number integer_point(Index index, double value) const {
        Number point = rounded_down(value);
        if constexpr (OF_POWERS) {
            if (value == 0 && base.real < 0) return rounded_down(copysign(0.5, value));
            const double numerator = real[index], exponent = floor(numerator / powers.denominator);
            if (base.whole && fabs(value) >= TWO_53 && 0 <= exponent && exponent <= 64 &&
                exponent * powers.denominator == numerator)
                point.bits = whole_power(base.bits, unsigned(exponent), Bits(1));
        } else {
            if (start.whole && stop.whole) point.bits = stairs[index];
            else if (index == 0 && start.whole) return start;
            else if (index == real.divisions && stop.whole) return stop;
        }
        return point;
    }

    __device__ T operator[](Index index) const {
        if constexpr (is_complex<T>) {
            return T(complex_point(index));
        } else if constexpr (is_integer<T>) {
            const Number point = integer_point(index, real_point(index));
            // A power that the CPU found to fit may come out an ulp larger here.
            constexpr Bits largest = ~Bits(0) >> (64 - 8 * sizeof(T) + (T(-1) < T(1)));
            return T(!OF_POWERS || fits(point) ? point.bits : largest);
        } else {
            return T(real_point(index));
        }
    }

    static __device__ bool fits(Number point) {
        const T narrow = T(point.bits);
        return Bits(narrow) == point.bits && fabs(point.real - double(narrow)) < 0x1p62;
    }

    // Sizes are monotonic, and signs at most alternate, so these four are the extremes.
    __device__ void report_misfit(Index count, double* misfit) const {
        const Index extremes[] = {count - 2, 1, count - 1, 0};
        misfit[0] = misfit[1] = 0;
#pragma unroll 1
        for (const Index index : extremes) {
            if (index < 0 || index >= count) continue;
            const double value = real_point(index);
            if (!fits(integer_point(index, value))) misfit[0] = index + 1, misfit[1] = value;
        }
    }
};

template <class T, bool OF_POWERS>
__global__ void fill_range(
    GRID_CONSTANT Request request, char* start, char* stop, char* base, char* out, double* misfit
) {
    __shared__ Range<T, OF_POWERS> range;
    if (threadIdx.x == 0) range.prepare(request, start, stop, base);
    __syncthreads();
    if constexpr (is_integer<T>)
        if (misfit && thread_in_grid() == 0) range.report_misfit(request.count, misfit);
    for (Index index = thread_in_grid(); index < request.count; index += Index(gridDim.x) * blockDim.x)
        at<T>(out, index * request.stride) = range[index];
}
