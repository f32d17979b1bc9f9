# Built for each dtype and instruction set.
"""Cholesky's bodies, for both drivers. The rules present every triangle as a lower one."""

from pyx.drivers.body cimport Body, export

include "groups.pxi"
include "dense.pxi"
include "tiles.pxi"
include "inverse.pxi"
include "lapack.pxi"
include "members.pxi"

BODIES = {
    "potrf": export(Body(NULL, True, factor_groups, potrf_group, potrf_dense, potrf_member, True, NULL)),
    "posv": export(Body(NULL, True, factor_groups, posv_group, posv_dense, posv_member, True, NULL)),
    "poinv": export(Body(NULL, True, factor_groups, poinv_group, poinv_dense, poinv_member, True, inverse_bytes)),
    "potrs": export(Body(NULL, False, load_triangles, potrs_group, potrs_dense, potrs_member, False, NULL)),
    "potri": export(Body(NULL, False, load_triangles, potri_group, NULL, potri_member, True, inverse_bytes)),
}
