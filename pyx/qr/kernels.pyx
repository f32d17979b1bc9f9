# Built for each dtype and instruction set.
"""QR's bodies: our own for the lanes and the register tiles, and LAPACK's."""

from pyx.drivers.body cimport Body, export

include "modes.pxi"
include "groups.pxi"
include "members.pxi"
include "alone.pxi"

cdef Body reduced_tiles = Body(NULL, True, NULL, NULL, NULL, reduced_alone, False, reduced_tile_bytes)

BODIES = {
    "qr_reduced": export(Body(NULL, True, factor_groups, reduced_group, NULL, reduced_member, False, reduced_bytes)),
    "qr_complete": export(
        Body(NULL, True, factor_groups, complete_group, NULL, complete_member, False, complete_bytes)
    ),
    "qr_r": export(Body(NULL, True, factor_groups, r_group, NULL, r_member, False, reduced_bytes)),
    "qr_reduced in tiles": export(reduced_tiles),
    "qr_complete in tiles": export(Body(NULL, True, NULL, NULL, NULL, complete_alone, False, complete_tile_bytes)),
    "qr_r in tiles": export(reduced_tiles),
    "geqrf": export(Body(NULL, True, factor_groups, geqrf_group, NULL, NULL, False, NULL)),
    "orgqr": export(Body(NULL, False, load_reflectors, orgqr_group, NULL, NULL, False, NULL)),
    "orgqr_complete": export(Body(NULL, False, load_reflectors, store_complete_q, NULL, NULL, False, complete_bytes)),
}
