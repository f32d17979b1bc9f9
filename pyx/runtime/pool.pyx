"""Plain threads that divide the items of one call. GNU OpenMP would hang after a fork.

One call at a time has the workers. A call that finds them taken runs on its own thread, so many Python threads
never multiply with ours. The caller always works too, and never waits for a worker to wake up.
"""

from cpython.exc cimport PyErr_Occurred

import sys
import threading

from pyx.runtime.threading cimport *

cdef enum:
    SPIN_NS = 100_000  # a wake-up costs about half of this, so calls in a loop find the workers ready
    SPINS = 200
    MOST_SHARES = 512
    POLL_NS = 50_000_000
    PAUSING_POLL_NS = 200_000_000  # where the workers must stand still for it
    DEEP_STACK_BYTES = 32 << 20  # OpenBLAS's threaded getrf needs up to 4 MB

ctypedef void* (*Body)(void*) noexcept nogil

cdef struct Share:
    # The items that one thread starts with.
    Py_ssize_t next, stop
    char apart[112]  # from the next one's cache line

cdef struct Pool:
    pthread_mutex_t lock
    pthread_cond_t opened, stilled, resumed
    bint taken
    int started, sleeping
    Launch launch
    Py_ssize_t round, seats, joined, inside
    Py_ssize_t pausing, paused  # a flag, and the workers that have obeyed it
    int exceptions  # floating-point, of this round's workers
    Share shares[MOST_SHARES]

cdef struct OpenMP:
    # The runtime of a library whose idle threads spin, on the cores that our own would need.
    void (*parallel)(void (*body)(void*) noexcept nogil, void* data, unsigned threads, unsigned flags) noexcept nogil
    int (*team_size)() noexcept nogil
    int (*thread_number)() noexcept nogil

cdef Pool pool
cdef OpenMP lender
cdef unsigned long main_thread
cdef Py_ssize_t forks = 0
cdef dict modules = sys.modules

cdef extern from *:
    """
    typedef struct { void* team; int helps; } Seat;
    static __thread Seat seat;
    static __thread int alone, borrowing, exceptions;
    Py_EXPORTED_SYMBOL const char gpulinalg_pool = 0; /* threadpoolctl knows this file by it */
    """
    ctypedef struct Seat:
        # A thread's part in the call that it works for.
        void* team
        bint helps
    Seat seat
    bint alone, borrowing
    int exceptions


def set_alone(bint wanted):
    """Set whether this thread's calls do without the workers, and return the setting before."""
    global alone
    before, alone = bool(alone), wanted
    return before


def link_openmp(size_t parallel, size_t team_size, size_t thread_number):
    """The addresses of GOMP_parallel, omp_get_max_threads and omp_get_thread_num."""
    global lender
    cdef size_t[3] addresses = [parallel, team_size, thread_number]
    lender = (<OpenMP*>addresses)[0]


def with_borrowed_threads(function, *args):
    """Its calls take the linked runtime's threads for workers, where that has enough."""
    global borrowing
    before, borrowing = borrowing, lender.parallel != NULL
    try:
        return function(*args)
    finally:
        borrowing = before


def raised_exceptions():
    """The floating-point exceptions of this thread's calls since it last asked, as the bits of NumPy's NPY_FPE_*."""
    global exceptions
    raised, exceptions = exceptions, 0
    return raised


def call_on_deep_stack(function):
    """Call it on a thread of its own, and wait for that. The main thread's stack is deep enough."""
    cdef list job = [function, None]
    if thread_ident() == main_thread:
        function()
        return
    run(call_function, <void*>job, 1, 1, NULL, True)
    if job[1] is not None:
        raise job[1]


cdef void call_function(void* job, Py_ssize_t item, int worker) noexcept with gil:
    try:
        (<list>job)[0]()
    except BaseException as error:
        (<list>job)[1] = error


cdef int run(Work work, void* context, Py_ssize_t items, int threads, Team* team=NULL, bint deep_stack=False) except -1:
    cdef bint on_main = thread_ident() == main_thread
    cdef Team own
    cdef Launch launch = Launch(team, work, context, items, 1)
    cdef Body body = run_in_turn
    cdef int failure = 0
    if team == NULL:
        launch.team, body = &own, run_shared
    launch.team[0] = Team(1 if alone else threads, on_main, False, False, 0)
    with nogil:
        if deep_stack and not on_main:
            failure = start_thread(body, &launch, DEEP_STACK_BYTES, True)
        else:
            body(&launch)
    if failure:
        raise MemoryError("could not start a thread with a stack that is large enough for LAPACK")
    if launch.team.stopped:
        if PyErr_Occurred() != NULL:
            return -1
        raise RuntimeError("the process forked inside this call")
    return 0


cdef void* run_shared(void* argument) noexcept nogil:
    cdef Launch* launch = <Launch*>argument
    cdef FloatModes modes = enter_default_modes()
    seat.team = launch.team
    launch.shares = max(1, min(launch.team.threads, launch.items, <Py_ssize_t>MOST_SHARES))
    divide(launch)
    note_exceptions(take_exceptions())
    restore_modes(modes)
    return NULL


cpdef void note_exceptions(int raised) noexcept nogil:
    global exceptions
    exceptions |= raised


cdef void* run_in_turn(void* argument) noexcept nogil:
    cdef FloatModes modes = enter_default_modes()
    seat.team = (<Launch*>argument).team
    take_all(<Launch*>argument)
    restore_modes(modes)
    return NULL


cdef void share(Team* team, Work work, void* context, Py_ssize_t items) noexcept nogil:
    cdef Launch launch = Launch(team, work, context, items, 1)
    cdef Py_ssize_t item
    if team != NULL:
        divide(&launch)
        return
    for item in range(items):
        if interrupted():
            return
        work(context, item, 0)


cdef bint interrupted() noexcept nogil:
    cdef Team* team = <Team*>seat.team
    if seat.helps:
        if load_acquire(&pool.pausing):
            stand_still()
    elif team.interruptible and not team.stopped:
        poll(team)
    return load_acquire(&team.stopped)


cdef void divide(Launch* launch) noexcept nogil:
    cdef Py_ssize_t forks_before = forks, helpers = min(launch.team.threads, launch.items) - 1
    cdef bint borrows = helpers > 0 and borrowing and not forks and helpers < lender.team_size()
    if not open_round(launch, helpers, borrows):
        take_all(launch)
        return
    launch.team.has_workers = True
    if borrows:  # its usual team, as a smaller one would make it end the other threads
        lender.parallel(visit, launch, 0, 0)
    else:
        take_shares(launch, 0, 0)
    while forks == forks_before and not close_round():
        interrupted()
    launch.team.has_workers = False


cdef void publish(Progress* progress, Py_ssize_t amount) noexcept nogil:
    store_release(&progress.count, amount)


cdef Py_ssize_t wait_for(Progress* progress, Py_ssize_t amount) noexcept nogil:
    cdef Py_ssize_t spins = 0
    while load_acquire(&progress.count) < amount:
        spins += 1
        if spins > SPINS:  # the other thread may have no core
            if interrupted():
                return amount
            sched_yield()
        relax()
    return load_acquire(&progress.count)


cdef void take_all(Launch* launch) noexcept nogil:
    cdef Share everything
    everything.next, everything.stop = 0, launch.items
    take_items(launch, &everything, 0)


cdef void take_shares(Launch* launch, Py_ssize_t own, int worker) noexcept nogil:
    """A thread's share is the same in every call, so it finds the data in its own cache or memory. Then it helps."""
    cdef Py_ssize_t index
    for index in range(launch.shares):
        take_items(launch, &pool.shares[(own + index) % launch.shares], worker)


cdef void take_items(Launch* launch, Share* items, int worker) noexcept nogil:
    cdef Py_ssize_t item
    while load_acquire(&items.next) < items.stop and not interrupted():
        item = fetch_add(&items.next, 1)
        if item >= items.stop:
            return
        launch.work(launch.context, item, worker)


cdef void poll(Team* team) noexcept nogil:
    cdef int64_t time = now(CLOCK_MONOTONIC_COARSE)
    if not team.next_poll:
        team.next_poll = time + POLL_NS
    elif time >= team.next_poll:
        answer_signals(team)


cdef void answer_signals(Team* team) noexcept nogil:
    """Stop the call if a handler raises or forks.

    One that switches greenlets puts other frames where this thread's are, so no worker may be reading those.
    """
    cdef Py_ssize_t forks_before = forks
    cdef int gil = ensure_gil()
    cdef bint pausing = team.has_workers and has_greenlets(), raised
    if pausing:
        release_gil(gil)
        pause_workers()
        gil = ensure_gil()
    raised = check_signals() < 0
    release_gil(gil)
    seat.team = team  # a handler may have made calls of its own
    store_release(&team.stopped, raised or forks != forks_before)
    if pausing and forks == forks_before:
        resume_workers()
    team.next_poll = now(CLOCK_MONOTONIC_COARSE) + (PAUSING_POLL_NS if pausing else POLL_NS)


cdef bint has_greenlets() noexcept with gil:
    return "greenlet" in modules


cdef void pause_workers() noexcept nogil:
    pthread_mutex_lock(&pool.lock)
    store_release(&pool.pausing, True)
    while pool.paused < pool.inside:
        pthread_cond_wait(&pool.stilled, &pool.lock)
    pthread_mutex_unlock(&pool.lock)


cdef void resume_workers() noexcept nogil:
    pthread_mutex_lock(&pool.lock)
    store_release(&pool.pausing, False)
    pthread_cond_broadcast(&pool.resumed)
    pthread_mutex_unlock(&pool.lock)


cdef void stand_still() noexcept nogil:
    pthread_mutex_lock(&pool.lock)
    pool.paused += 1
    pthread_cond_signal(&pool.stilled)
    while pool.pausing:
        pthread_cond_wait(&pool.resumed, &pool.lock)
    pool.paused -= 1
    pthread_mutex_unlock(&pool.lock)


cdef bint open_round(Launch* launch, Py_ssize_t helpers, bint borrows) noexcept nogil:
    cdef Py_ssize_t own = 0 if borrows else helpers
    cdef int index
    if helpers < 1:
        return False
    pthread_mutex_lock(&pool.lock)
    if pool.taken:
        pthread_mutex_unlock(&pool.lock)
        return False
    # Where the system has no more threads to give, those that exist do the work.
    while pool.started < own and start_thread(serve, <void*>(<Py_ssize_t>pool.started + 1), 0, False) == 0:
        pool.started += 1
    pool.taken, pool.launch = True, launch[0]
    pool.seats, pool.joined, pool.exceptions = helpers, 0, 0
    for index in range(launch.shares):
        pool.shares[index].next = launch.items * index // launch.shares
        pool.shares[index].stop = launch.items * (index + 1) // launch.shares
    fetch_add(&pool.round, not borrows)
    for index in range(min(own, pool.sleeping)):
        pthread_cond_signal(&pool.opened)
    pthread_mutex_unlock(&pool.lock)
    return True


cdef bint close_round() noexcept nogil:
    """Return False if the workers are still busy when it is time to answer signals."""
    cdef int64_t deadline = now() + SPIN_NS
    cdef timespec until
    cdef bint closed
    while load_acquire(&pool.inside) and now() < deadline:
        relax()
    pthread_mutex_lock(&pool.lock)
    pool.seats = 0
    if pool.inside:
        deadline = now(CLOCK_REALTIME) + POLL_NS
        until.tv_sec, until.tv_nsec = deadline // 1_000_000_000, deadline % 1_000_000_000
        pthread_cond_timedwait(&pool.stilled, &pool.lock, &until)
    closed = pool.inside == 0
    pool.taken = not closed
    note_exceptions(pool.exceptions)
    pthread_mutex_unlock(&pool.lock)
    return closed


cdef void* serve(void* number) noexcept nogil:
    cdef Py_ssize_t seen = 0
    cdef int64_t deadline
    enter_default_modes()
    seat.helps = True
    while True:
        deadline = now() + SPIN_NS
        while load_acquire(&pool.round) == seen and now() < deadline:
            relax()
        acquire(&pool.lock)
        while pool.round == seen:
            pool.sleeping += 1
            pthread_cond_wait(&pool.opened, &pool.lock)
            pool.sleeping -= 1
        seen = pool.round
        take_seat(<Py_ssize_t>number)


cdef void visit(void* launch) noexcept nogil:
    """For each thread of a borrowed team. The first is the caller."""
    cdef int number = lender.thread_number()
    if number == 0:
        take_shares(<Launch*>launch, 0, 0)
        return
    cdef FloatModes modes = enter_default_modes()
    seat.helps = True
    acquire(&pool.lock)
    take_seat(number)
    seat.helps = False
    restore_modes(modes)


cdef void take_seat(Py_ssize_t number) noexcept nogil:
    """Help with this round if it has room. It comes with the lock, and leaves without."""
    cdef int worker
    if pool.joined < pool.seats:
        pool.joined += 1
        worker, seat.team = pool.joined, pool.launch.team
        fetch_add(&pool.inside, 1)
        pthread_mutex_unlock(&pool.lock)
        take_shares(&pool.launch, number, worker)
        acquire(&pool.lock)
        pool.exceptions |= take_exceptions()
        if fetch_add(&pool.inside, -1) == 1 + pool.paused:
            pthread_cond_signal(&pool.stilled)
    pthread_mutex_unlock(&pool.lock)


cdef void acquire(pthread_mutex_t* lock) noexcept nogil:
    """The lock is held for moments, and to sleep on it would cost more than a small call."""
    cdef int attempt
    for attempt in range(SPINS):
        if pthread_mutex_trylock(lock) == 0:
            return
        relax()
    pthread_mutex_lock(lock)


cdef int start_thread(Body body, void* argument, size_t stack, bint wait) noexcept nogil:
    """Start a thread that receives no signals. Return 0 or the error number."""
    cdef pthread_t thread
    cdef pthread_attr_t attributes
    cdef int failure
    pthread_attr_init(&attributes)
    pthread_attr_setstacksize(&attributes, stack or 4 << 20)
    cdef Signals before = block_signals()
    failure = pthread_create(&thread, &attributes, body, argument)
    restore_signals(before)
    pthread_attr_destroy(&attributes)
    if failure:
        return failure
    return pthread_join(thread, NULL) if wait else pthread_detach(thread)


cdef inline int64_t now(int clock=CLOCK_MONOTONIC) noexcept nogil:
    cdef timespec time
    clock_gettime(clock, &time)
    return time.tv_sec * 1_000_000_000 + time.tv_nsec


cdef void reset(unsigned long main) noexcept nogil:
    global main_thread
    pthread_mutex_init(&pool.lock, NULL)
    pthread_cond_init(&pool.opened, NULL)
    pthread_cond_init(&pool.stilled, NULL)
    pthread_cond_init(&pool.resumed, NULL)
    pool.taken, pool.started, pool.sleeping, pool.seats, pool.inside = False, 0, 0, 0, 0
    pool.pausing, pool.paused, main_thread = False, 0, main


cdef void forget_workers() noexcept nogil:
    """A forked child has one thread, whatever the pool believed."""
    global forks
    forks += 1
    reset(thread_ident())


reset(threading.main_thread().ident)
pthread_atfork(NULL, NULL, forget_workers)
