# The C that the pool is made of: POSIX threads and clocks, which MinGW has too, atomics and the floating-point modes.

ctypedef void (*Hook)() noexcept nogil

cdef extern from "<time.h>" nogil:
    cdef struct timespec:
        long long tv_sec
        long tv_nsec
    enum: CLOCK_MONOTONIC, CLOCK_REALTIME
    int clock_gettime(int clock, timespec* time)

cdef extern from "<unistd.h>" nogil:
    int usleep(unsigned microseconds)

cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass
    ctypedef struct pthread_attr_t:
        pass
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_cond_t:
        pass
    int pthread_attr_init(pthread_attr_t*)
    int pthread_attr_setstacksize(pthread_attr_t*, size_t)
    int pthread_attr_destroy(pthread_attr_t*)
    int pthread_create(pthread_t*, pthread_attr_t*, void* (*)(void*) noexcept nogil, void*)
    int pthread_join(pthread_t, void**)
    int pthread_detach(pthread_t)
    int pthread_mutex_init(pthread_mutex_t*, void*)
    int pthread_mutex_lock(pthread_mutex_t*)
    int pthread_mutex_trylock(pthread_mutex_t*)
    int pthread_mutex_unlock(pthread_mutex_t*)
    int pthread_cond_init(pthread_cond_t*, void*)
    int pthread_cond_wait(pthread_cond_t*, pthread_mutex_t*)
    int pthread_cond_timedwait(pthread_cond_t*, pthread_mutex_t*, const timespec*)
    int pthread_cond_signal(pthread_cond_t*)
    int pthread_cond_broadcast(pthread_cond_t*)
    int pthread_atfork(Hook before, Hook in_parent, Hook in_child)

cdef extern from "<sched.h>" nogil:
    int sched_yield()

cdef extern from "<signal.h>" nogil:
    """
    #ifdef _WIN32 /* where no signal is delivered to our threads */
    typedef int Signals;
    #define block_signals() 0
    #define restore_signals(before) ((void)(before))
    #else
    typedef sigset_t Signals;
    #define block_signals() ({ sigset_t all, old; sigfillset(&all); pthread_sigmask(SIG_SETMASK, &all, &old); old; })
    #define restore_signals(before) pthread_sigmask(SIG_SETMASK, &(before), NULL)
    #endif
    """
    ctypedef struct Signals:
        pass
    Signals block_signals()
    void restore_signals(Signals before)

# Declared without their exceptions, so that what a signal handler raises stays pending until the workers are out.
cdef extern from "Python.h" nogil:
    int ensure_gil "PyGILState_Ensure"()
    void release_gil "PyGILState_Release"(int)
    int check_signals "PyErr_CheckSignals"()
    unsigned long thread_ident "PyThread_get_thread_ident"()
    int Py_AtExit(Hook)

cdef extern from * nogil:
    """
    #define fetch_add(place, amount) __atomic_fetch_add(place, amount, __ATOMIC_ACQ_REL)
    #define load_acquire(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
    #define store_release(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)
    #ifndef CLOCK_MONOTONIC_COARSE /* Linux's */
    #define CLOCK_MONOTONIC_COARSE CLOCK_MONOTONIC
    #endif
    #ifdef __x86_64__ /* <fenv.h> would also reload the x87 unit, which costs more than a small solve */
    #include <xmmintrin.h>
    typedef unsigned FloatModes;
    static FloatModes enter_default_modes(void) { FloatModes old = _mm_getcsr(); _mm_setcsr(0x1F80); return old; }
    #define restore_modes _mm_setcsr
    #define relax _mm_pause
    static int take_exceptions(void) {
        unsigned status = _mm_getcsr();
        if (status & 0x19) _mm_setcsr(status & ~0x19u);
        return (status >> 2 & 6) | (status << 3 & 8);
    }
    #else
    #include <fenv.h>
    typedef fenv_t FloatModes;
    static FloatModes enter_default_modes(void) { fenv_t old; fegetenv(&old); fesetenv(FE_DFL_ENV); return old; }
    #define restore_modes(modes) fesetenv(&(modes))
    #define relax() ((void)0)
    static int take_exceptions(void) {
        int raised = fetestexcept(FE_ALL_EXCEPT);
        feclearexcept(raised);
        return !!(raised & FE_OVERFLOW) << 1 | !!(raised & FE_UNDERFLOW) << 2 | !!(raised & FE_INVALID) << 3;
    }
    #endif
    """
    enum: CLOCK_MONOTONIC_COARSE
    ctypedef struct FloatModes:
        pass
    Py_ssize_t fetch_add(Py_ssize_t* place, Py_ssize_t amount)
    Py_ssize_t load_acquire(Py_ssize_t* place)
    void store_release(Py_ssize_t* place, Py_ssize_t value)
    FloatModes enter_default_modes()
    void restore_modes(FloatModes modes)
    void relax()
    int take_exceptions()  # and clear them: overflow, underflow and invalid, as the bits of NumPy's NPY_FPE_*
