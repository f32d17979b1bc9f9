// Products of many small or thin members, compiled for their sizes and layouts.
//
// A block copies the operands of its members to shared memory in the order in which they lie, so that any layout is
// read coalesced, and a long sum a chunk at a time. Each thread keeps a tile of one result in registers. SPLIT
// neighbours share a tile's terms. The results leave through the same shared memory.
#include "common/async.cuh"
#include "common/index.cuh"
#include "common/scalar.cuh"

enum Array { LEFT, RIGHT, OUT };  // rows x depth, columns x depth, and rows x columns
enum Walk { SHARED, DENSE, WITHIN_MEMBERS, ACROSS_MEMBERS };

template <int AXES>
struct Products {
    Loop<3, AXES> members;
    Index depth, steps[3][2];  // down and across each array
};

// How one array lies in shared memory, from `gpu_tiles.Stage`. LINE and PITCH count elements.
template <int HEIGHT, int WIDTH, bool BY_COLUMNS, int LINE, int PITCH, Walk WALK, bool CONJUGATED>
struct Stage {
    static constexpr int ROWS = HEIGHT, COLS = WIDTH, LENGTH = BY_COLUMNS ? ROWS : COLS, LINES = ROWS * COLS / LENGTH;
    static constexpr bool SCATTERED = WALK >= WITHIN_MEMBERS;

    static constexpr int size(int members) { return WALK == SHARED ? LINES * LINE : members * PITCH; }

    template <class T> __device__ static T& element(T* shared, int member, int i, int j) {
        return shared[member * PITCH + (BY_COLUMNS ? j * LINE + i : i * LINE + j)];
    }

    // Rows past the last repeat it.
    template <class T> __device__ static T read(T* shared, int member, int i, int j) {
        const T value = element(shared, member, min(i, ROWS - 1), j);
        return CONJUGATED ? conjugate(value) : value;
    }

    // Calls copy(shared, global) for the first `cols` columns of the block's members.
    template <int MEMBERS, int THREADS, class T, class Copy>
    __device__ static void each_element(
        T* shared, char* global, const Index* starts, const Index (&steps)[2], int members, int cols, Copy copy
    ) {
        constexpr unsigned SIZE = ROWS * COLS, COUNT = (WALK == SHARED ? 1 : MEMBERS) * SIZE;
        if (WALK == DENSE) global += (Index(blockIdx.x) * COUNT + threadIdx.x) * sizeof(T);
#pragma unroll 4  // with more, the addresses take all registers
        for (unsigned first = 0; first < COUNT; first += THREADS) {
            const unsigned e = first + threadIdx.x;
            const unsigned member = WALK == ACROSS_MEMBERS ? e % MEMBERS : e / SIZE;
            const unsigned within = WALK == ACROSS_MEMBERS ? e / MEMBERS : e % SIZE;
            const unsigned line = within / LENGTH, along = within % LENGTH;
            const int i = BY_COLUMNS ? along : line, j = BY_COLUMNS ? line : along;
            if (WALK == DENSE) {
                T* const place = shared + e + e / LENGTH * (LINE - LENGTH) + member * (PITCH - LINES * LINE);
                if (e < members * SIZE) copy(place, global + first * sizeof(T));
            } else if (e < COUNT && member < members && j < cols) {
                char* const start = global + (SCATTERED ? starts[member] : 0);
                copy(&element(shared, member, i, j), start + i * steps[0] + j * steps[1]);
            }
        }
    }
};

template <class R> __device__ R plus_product(R c, R a, R b) { return c + a * b; }
template <class R> __device__ Complex<R> plus_product(Complex<R> c, Complex<R> a, Complex<R> b) {
    return minus_product(c, -a, b);
}

// Left alone, the compiler would take registers that keep other blocks from loading meanwhile.
constexpr int resident_threads(int tile_bytes) { return tile_bytes <= 72 ? 1024 : tile_bytes <= 128 ? 768 : 512; }

template <class T, class Left, class Right, class Out, int THREADS, int MEMBERS, int HEIGHT, int WIDTH, int SPLIT,
          bool CHUNKED, int AXES>
__global__ void __launch_bounds__(THREADS, resident_threads(HEIGHT * WIDTH * sizeof(T)) / THREADS)
multiply(GRID_CONSTANT Products<AXES> products, char* a, char* b, char* c) {
    constexpr int DEPTH = Left::COLS, DOWN = (Out::ROWS - 1) / HEIGHT + 1, ACROSS = (Out::COLS - 1) / WIDTH + 1;
    constexpr int OPERANDS = Left::size(MEMBERS) + Right::size(MEMBERS), WORKERS = SPLIT * MEMBERS * DOWN * ACROSS;
    constexpr bool SCATTERED = Left::SCATTERED || Right::SCATTERED || Out::SCATTERED;
    __shared__ T left[OPERANDS > Out::size(MEMBERS) ? OPERANDS : Out::size(MEMBERS)];
    __shared__ Index starts[3][SCATTERED ? MEMBERS : 1];
    T* const right = left + Left::size(MEMBERS);
    const Index first = Index(blockIdx.x) * MEMBERS;
    const int members = min(products.members.count - first, Index(MEMBERS));
    if (SCATTERED) {
        if (threadIdx.x < members)
            for (int array = 0; array < 3; ++array)
                starts[array][threadIdx.x] = products.members.offset(array, first + threadIdx.x);
        __syncthreads();
    }
    // Threads without a member work on garbage, which is never stored.
    const int part = threadIdx.x % SPLIT, member = threadIdx.x / SPLIT % MEMBERS, tile = threadIdx.x / SPLIT / MEMBERS;
    const int row = tile / ACROSS % DOWN, column = tile % ACROSS;
    const auto& steps = products.steps;
    T sums[HEIGHT][WIDTH] = {};
    for (Index done = 0; done < (CHUNKED ? products.depth : 1); done += DEPTH) {
        const int terms = CHUNKED ? min(products.depth - done, Index(DEPTH)) : DEPTH;
        const auto in = [](T* near, char* far) { fetch(near, far); };
        Left::template each_element<MEMBERS, THREADS>(left, a, starts[LEFT], steps[LEFT], members, terms, in);
        Right::template each_element<MEMBERS, THREADS>(right, b, starts[RIGHT], steps[RIGHT], members, terms, in);
        a += DEPTH * steps[LEFT][1], b += DEPTH * steps[RIGHT][1];
        await_fetches();
        __syncthreads();
#pragma unroll 4
        for (int step = 0; step < DEPTH; step += SPLIT) {
            const int k = step + part;
            if (threadIdx.x >= WORKERS || ((CHUNKED || DEPTH % SPLIT) && k >= terms)) break;
            T held[WIDTH];
#pragma unroll
            for (int j = 0; j < WIDTH; ++j) held[j] = Right::read(right, member, column + j * ACROSS, k);
#pragma unroll
            for (int i = 0; i < HEIGHT; ++i) {
                const T factor = Left::read(left, member, row + i * DOWN, k);
#pragma unroll
                for (int j = 0; j < WIDTH; ++j)  // adding to 0 would lose the sign of -0
                    sums[i][j] = DEPTH == 1 ? factor * held[j] : plus_product(sums[i][j], factor, held[j]);
            }
        }
        __syncthreads();
    }
#pragma unroll
    for (int e = 0; e < HEIGHT * WIDTH; ++e) {
        const int i = row + e / WIDTH * DOWN, j = column + e % WIDTH * ACROSS;
        T sum = sums[e / WIDTH][e % WIDTH];
#pragma unroll
        for (int distance = 1; distance < SPLIT; distance *= 2)
            sum = sum + partwise(sum, [=](Real<T> own) { return __shfl_xor_sync(~0u, own, distance); });
        if (threadIdx.x < WORKERS && part == 0 && i < Out::ROWS && j < Out::COLS)
            Out::element(left, member, i, j) = sum;
    }
    __syncthreads();
    const auto out = [](T* near, char* far) { at<T>(far) = *near; };
    Out::template each_element<MEMBERS, THREADS>(left, c, starts[OUT], steps[OUT], members, Out::COLS, out);
}
