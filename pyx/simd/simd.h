/* One vector of reals, for this build's instruction set. REAL_BYTES is 4 or 8; PLANES is 2 for complex. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifndef QUICK_BUILD
#undef CYTHON_INLINE /* sizes that are constant in a caller must be so in the callee */
#define CYTHON_INLINE inline __attribute__((always_inline))
#endif

#if REAL_BYTES == 4
typedef float real;
typedef uint32_t real_bits;
#define FOR_REAL(single, twice) single
#else
typedef double real;
typedef uint64_t real_bits;
#define FOR_REAL(single, twice) twice
#endif

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define X86(name) FOR_REAL(_mm512_##name##_ps, _mm512_##name##_pd)
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define X86(name) FOR_REAL(_mm256_##name##_ps, _mm256_##name##_pd)
#else
#define VECTOR_BYTES 16
#define X86(name) FOR_REAL(_mm_##name##_ps, _mm_##name##_pd)
#define NEON(name) FOR_REAL(name##q_f32, name##q_f64)
#endif
#define LANES (VECTOR_BYTES / REAL_BYTES)
#define QUAD (16 / REAL_BYTES) /* the reals in 16 bytes */

typedef real plane __attribute__((vector_size(VECTOR_BYTES)));
typedef real_bits bits __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t ints __attribute__((vector_size(4 * LANES), aligned(1)));
typedef real loose_real __attribute__((aligned(1)));
typedef int32_t loose_int __attribute__((aligned(1)));
typedef real loose_plane __attribute__((vector_size(VECTOR_BYTES), aligned(1)));
#if PLANES == 2
typedef struct { plane re, im; } vec;
#define IMAGINARY im
#else
typedef struct { plane re; } vec;
#define IMAGINARY re /* lets the dead branches for complex numbers compile */
#endif

/* EACH lists f(0), f(1), ... for every lane. */
#define EACH2(f, l) f(l), f(l + 1)
#define EACH4(f, l) EACH2(f, l), EACH2(f, l + 2)
#define EACH8(f, l) EACH4(f, l), EACH4(f, l + 4)
#if LANES == 16
#define EACH(f) EACH8(f, 0), EACH8(f, 8)
#elif LANES == 8
#define EACH(f) EACH8(f, 0)
#elif LANES == 4
#define EACH(f) EACH4(f, 0)
#else
#define EACH(f) EACH2(f, 0)
#endif

#ifdef __clang__
#define SHUFFLE(a, b, f) __builtin_shufflevector(a, b, EACH(f))
#define spread(a, lane) splat((a)[lane])
#else
#define SHUFFLE(a, b, f) __builtin_shuffle(a, b, (bits){EACH(f)})
#define spread(a, lane) __builtin_shuffle(a, (bits){0} + (real_bits)(lane))
#endif
#define ZIP_LOW(l) ((l) / QUAD * QUAD + (l) % QUAD / 2 + (l) % 2 * LANES)
#define ZIP_HIGH(l) (ZIP_LOW(l) + QUAD / 2)
#define WEAVE_LOW(l) ((l) / 2 + (l) % 2 * LANES)
#define WEAVE_HIGH(l) (WEAVE_LOW(l) + LANES / 2)
#define EVEN(l) (2 * (l))
#define ODD(l) (2 * (l) + 1)
#define EVEN_QUAD(l) ((l) + (l) / QUAD * QUAD)
#define ODD_QUAD(l) (EVEN_QUAD(l) + QUAD)
#define zip_low(a, b) SHUFFLE(a, b, ZIP_LOW)
#define zip_high(a, b) SHUFFLE(a, b, ZIP_HIGH)
#define weave_low(a, b) SHUFFLE(a, b, WEAVE_LOW)
#define weave_high(a, b) SHUFFLE(a, b, WEAVE_HIGH)
#define evens(a, b) SHUFFLE(a, b, EVEN)
#define odds(a, b) SHUFFLE(a, b, ODD)
#define even_quads(a, b) SHUFFLE(a, b, EVEN_QUAD)
#define odd_quads(a, b) SHUFFLE(a, b, ODD_QUAD)
/* Three vectors take two shuffles: LOW places the lanes from the first two, and HIGH adds those from the third. */
#define THIRD_LOW(l) ((3 * (l) + which) % (2 * LANES))
#define THIRD_HIGH(l) (3 * (l) + which < 2 * LANES ? (l) : 3 * (l) + which - LANES)
#define BRAID_AT(l, source) ((which * LANES + (l)) / 3 + ((which * LANES + (l)) % 3 == source) * LANES)
#define BRAID_LOW(l) BRAID_AT(l, 1)
#define BRAID_HIGH(l) (BRAID_AT(l, 2) < LANES ? (l) : BRAID_AT(l, 2))
#define thirds(p, w) ({ enum { which = w }; SHUFFLE(SHUFFLE((p)[0], (p)[1], THIRD_LOW), (p)[2], THIRD_HIGH); })
#define braid(a, b, c, w) ({ enum { which = w }; SHUFFLE(SHUFFLE(a, b, BRAID_LOW), c, BRAID_HIGH); })
#define ACROSS(l) (((l) ^ distance) % LANES)
#define partner(a, d) ({ enum { distance = d }; SHUFFLE(a, a, ACROSS); })

#define splat(x) ((real)(x) - (plane){0})
#define lane_numbers() ((plane){EACH((real))})
#define lane(a, l) ((a)[l])
#define as_bits(a) ((bits)(a))
#define as_plane(a) ((plane)(a))
#define load(p) ((plane)*(const loose_plane*)(p))
#define store(p, a) (*(loose_plane*)(p) = (a))
#define load_ints(p) __builtin_convertvector(*(const ints*)(p), plane)
#define store_ints(p, a) (*(ints*)(p) = __builtin_convertvector(a, ints))
#define LANEWISE(value) ({ plane r_ = {0}; for (int l = 0; l < LANES; l++) r_[l] = (value); r_; })

#if VECTOR_BYTES > 16
#include <immintrin.h>
#define multiply_add(a, b, c) X86(fmadd)(a, b, c)
#define multiply_subtract(a, b, c) X86(fnmadd)(a, b, c)
#elif defined(__aarch64__)
#include <arm_neon.h>
#define multiply_add(a, b, c) NEON(vfma)(c, a, b)
#define multiply_subtract(a, b, c) NEON(vfms)(c, a, b)
#else
#define multiply_add(a, b, c) ((c) + (a) * (b))
#define multiply_subtract(a, b, c) ((c) - (a) * (b))
#endif

#ifdef __SSE2__
#include <emmintrin.h>
#define larger(a, b) X86(max)(a, b)
#define smaller(a, b) X86(min)(a, b)
#define square_root(a) X86(sqrt)(a)
#else
/* Given a NaN, NEON's fmax returns it and fmaxnm the number, whichever comes first. The kernels need b. */
#define larger(a, b) choose(greater(a, b), a, b)
#define smaller(a, b) choose(greater(b, a), a, b)
#ifdef __aarch64__
#define square_root(a) NEON(vsqrt)(a)
#else
#define square_root(a) LANEWISE(FOR_REAL(__builtin_sqrtf, __builtin_sqrt)((a)[l]))
#endif
#endif

#define QUAD_AT(base, offsets, q) ((float*)((base) + (offsets)[(q) * QUAD]))
#if VECTOR_BYTES == 64
typedef FOR_REAL(__mmask16, __mmask8) mask;
#define COMPARE FOR_REAL(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)
#define greater(a, b) COMPARE(a, b, _CMP_GT_OQ)
#define equal(a, b) COMPARE(a, b, _CMP_EQ_OQ)
#define choose(m, a, b) X86(mask_blend)(m, b, a)
#define lanes_of(m) ((unsigned)(m))
#define load_first(p, count) X86(maskz_loadu)((1u << (count)) - 1, p)
#define store_first(p, a, count) X86(mask_storeu)(p, (1u << (count)) - 1, a)
#define WITH_QUAD(a, p, o, q) _mm512_mask_broadcast_f32x4(a, 15 << 4 * q, _mm_loadu_ps(QUAD_AT(p, o, q)))
#define PUT_QUAD(a, p, o, q) _mm_storeu_ps(QUAD_AT(p, o, q), _mm512_extractf32x4_ps((__m512)(a), q))
#define FIRST_QUAD(p, o) _mm512_broadcast_f32x4(_mm_loadu_ps(QUAD_AT(p, o, 0)))
#define load_quads(p, o) ((plane)WITH_QUAD(WITH_QUAD(WITH_QUAD(FIRST_QUAD(p, o), p, o, 1), p, o, 2), p, o, 3))
#define store_quads(p, o, a) (PUT_QUAD(a, p, o, 3), PUT_QUAD(a, p, o, 2), PUT_QUAD(a, p, o, 1), PUT_QUAD(a, p, o, 0))
#else
typedef bits mask;
#define greater(a, b) ((mask)((a) > (b)))
#define equal(a, b) ((mask)((a) == (b)))
#if VECTOR_BYTES == 32
#define choose(m, a, b) X86(blendv)(b, a, (plane)(m))
#define lanes_of(m) ((unsigned)X86(movemask)((plane)(m)))
#define FIRST(count) ((__m256i)greater(splat(count), lane_numbers()))
#define load_first(p, count) X86(maskload)((const real*)(p), FIRST(count))
#define store_first(p, a, count) X86(maskstore)((real*)(p), FIRST(count), a)
#define GET_QUAD(p, o, q) _mm_loadu_ps(QUAD_AT(p, o, q)) /* GCC 9 has no _mm256_loadu2_m128 */
#define load_quads(p, o) ((plane)_mm256_insertf128_ps(_mm256_castps128_ps256(GET_QUAD(p, o, 0)), GET_QUAD(p, o, 1), 1))
#define PUT_QUAD(a, p, o, q) _mm_storeu_ps(QUAD_AT(p, o, q), _mm256_extractf128_ps((__m256)(a), q))
#define store_quads(p, o, a) (PUT_QUAD(a, p, o, 1), PUT_QUAD(a, p, o, 0))
#else
#define choose(m, a, b) ((plane)(((m) & (bits)(a)) | (~(m) & (bits)(b)))) /* one instruction on NEON */
#ifdef __SSE2__
#define lanes_of(m) ((unsigned)X86(movemask)((plane)(m)))
#elif defined(__aarch64__)
#define lanes_of(m) ((unsigned)FOR_REAL(vaddvq_u32, vaddvq_u64)((m) & (bits){EACH(1 <<)}))
#else
#define lanes_of(m) ({ unsigned r_ = 0; for (int l = 0; l < LANES; l++) r_ |= (m)[l] & 1u << l; r_; })
#endif
#define load_first(p, count) LANEWISE(l < (count) ? ((const loose_real*)(p))[l] : 0)
#define store_first(p, a, count) ({ for (int l = 0; l < LANES; l++) if (l < (count)) ((loose_real*)(p))[l] = (a)[l]; })
#define load_quads(p, o) load(QUAD_AT(p, o, 0))
#define store_quads(p, o, a) store(QUAD_AT(p, o, 0), a)
#endif
#endif
