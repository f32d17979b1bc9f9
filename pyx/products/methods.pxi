# Runs a method.
# Uses: dots.pxi, lanes.pxi, tiles.pxi

from pyx.products.products cimport LANES_OF_MEMBERS, REGISTER_TILES, Method, Products, advance
from pyx.simd.numbers cimport ITEM_BYTES


cdef void multiply(Method method, const Products* whole) noexcept nogil:
    """A long sum goes in pieces, so that its rounding errors grow slowly."""
    cdef Py_ssize_t piece = DOT_DEPTH if method > REGISTER_TILES else TILE_DEPTH, done
    cdef Products p = whole[0]
    for done from 0 <= done < whole.depth.size by piece:
        p.depth.size = min(piece, whole.depth.size - done)
        if method == LANES_OF_MEMBERS:
            in_lanes(&p)
        elif method == REGISTER_TILES:
            in_tiles(&p)
        else:
            by_dots(&p)
        advance(&p, &p.depth, piece * ITEM_BYTES)
        p.adds = True
