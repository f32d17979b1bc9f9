# The vector type of simd.h. Cython takes a `plane` for a number, so + - * / work on it, lane by lane.

cdef extern from "simd.h" nogil:
    enum: REAL_BYTES, VECTOR_BYTES, PLANES, LANES, QUAD

    ctypedef double real
    ctypedef double loose_real  # at any address
    ctypedef int loose_int
    ctypedef unsigned long real_bits
    ctypedef double plane
    ctypedef unsigned long bits
    ctypedef unsigned long mask
    ctypedef struct vec:  # LANES numbers of the build's dtype
        plane re
        plane im "IMAGINARY"

    real FOR_REAL(real single, real twice)

    plane splat(real value)
    plane lane_numbers()
    real lane(plane a, Py_ssize_t index)
    plane spread(plane a, Py_ssize_t index)  # one lane's value in every lane
    bits as_bits(plane a)
    plane as_plane(bits a)

    plane multiply_add(plane a, plane b, plane c)  # c + a * b, rounded once where the CPU can
    plane multiply_subtract(plane a, plane b, plane c)  # c - a * b
    plane larger(plane a, plane b)  # b if either is NaN
    plane smaller(plane a, plane b)
    plane square_root(plane a)

    mask greater(plane a, plane b)
    mask equal(plane a, plane b)
    plane choose(mask where, plane a, plane otherwise)
    unsigned lanes_of(mask where)  # a bit for each lane

    plane load(const void* address)
    void store(void* address, plane a)
    plane load_first(const void* address, Py_ssize_t count)  # the other lanes are 0, and their memory is not read
    void store_first(void* address, plane a, Py_ssize_t count)
    plane load_ints(const void* address)
    void store_ints(void* address, plane a)
    plane load_quads(char* base, const Py_ssize_t* offsets)  # 16 bytes from each of offsets[0], offsets[QUAD], ...
    void store_quads(char* base, const Py_ssize_t* offsets, plane a)  # the first last

    plane zip_low(plane a, plane b)  # a0 b0 a1 b1 ..., within each 16 bytes
    plane zip_high(plane a, plane b)
    plane weave_low(plane a, plane b)  # the same across the whole vector
    plane weave_high(plane a, plane b)
    plane evens(plane a, plane b)
    plane odds(plane a, plane b)
    plane thirds(const plane* three, int first)  # every third lane; `first` is a literal
    plane braid(plane a, plane b, plane c, int part)  # of a0 b0 c0 a1 ...; `part` is a literal
    plane even_quads(plane a, plane b)  # the same, in pieces of 16 bytes
    plane odd_quads(plane a, plane b)
    plane partner(plane a, int distance)  # lane l gets lane l ^ distance; the distance is a literal

    void prefetch "__builtin_prefetch"(const void* address, int for_writing, int cache_level)
    bint rarely "unlikely"(bint condition)
    bint is_constant "__builtin_constant_p"(Py_ssize_t value)
    int lowest_bit "__builtin_ctz"(unsigned value)
