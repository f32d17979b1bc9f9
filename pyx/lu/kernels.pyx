# Built for each dtype and instruction set.
"""LU's bodies, for both drivers."""

from pyx.drivers.body cimport Body, export
from pyx.drivers.drivers cimport load_groups
from pyx.lu.pivots cimport check_pivots

include "swaps.pxi"
include "elimination.pxi"
include "panel.pxi"
include "tiles.pxi"
include "lapack.pxi"
include "suspects.pxi"
include "review.pxi"
include "factors.pxi"
include "getrf.pxi"
include "solves.pxi"
include "inverse.pxi"
include "cofactors.pxi"
include "determinants.pxi"
include "condition.pxi"
include "unpack.pxi"
include "dense_results.pxi"
include "dense.pxi"

BODIES = {
    "getrf": export(Body(NULL, True, factor_groups, getrf_group, getrf_dense, getrf_member, True, factoring_bytes)),
    "gesv": export(Body(NULL, True, factor_for_solve, gesv_group, gesv_dense, gesv_member, True, factoring_bytes)),
    "inv": export(Body(NULL, True, factor_groups, inv_group, inv_dense, inv_member, True, factoring_bytes)),
    "det": export(Body(NULL, True, det_groups, nothing_left, det_dense, det_member, True, factoring_bytes)),
    "slogdet": export(Body(NULL, True, det_groups, nothing_left, det_dense, det_member, True, factoring_bytes)),
    "rcond": export(Body(NULL, True, factor_normalised, rcond_group, NULL, rcond_member, True, rcond_bytes)),
    "lu": export(Body(NULL, True, factor_groups, unpack_group, NULL, lu_member, True, factoring_bytes)),
    "getrs": export(Body(check_pivots, False, load_groups, getrs_group, getrs_dense, getrs_member, False, pivot_bytes)),
    "lu_slogdet": export(
        Body(check_pivots, False, load_diagonals, lu_slogdet_group, NULL, lu_slogdet_member, False, pivot_bytes)
    ),
    "lu_unpack": export(
        Body(check_pivots, False, load_groups, lu_unpack_group, NULL, lu_unpack_member, True, pivot_bytes)
    ),
}
LIMITS = {"exact rcond": MAX_EXACT_RCOND}
