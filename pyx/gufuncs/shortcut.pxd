# What may become of a call of one of NumPy's loops. A family's shortcut can finish a short one without the GIL.

cdef enum Verdict:
    WORTH_TRYING
    DONE
    SMALL
    FEW
    LARGE
    ALIASED
    UNFIT
    NO_KERNEL

ctypedef Verdict (*Shortcut)(char** data, const Py_ssize_t* sizes, const Py_ssize_t* steps) noexcept nogil

cdef extern from * nogil:
    """
    #include <fenv.h>
    #define raised_alarms() fetestexcept(FE_OVERFLOW | FE_UNDERFLOW | FE_INVALID)
    #define clear_alarms() feclearexcept(FE_OVERFLOW | FE_UNDERFLOW | FE_INVALID)
    """
    bint raised_alarms()  # the floating-point exceptions of this thread that NumPy may report
    void clear_alarms()
