"""Shows gpulinalg's threads to threadpoolctl."""

from pathlib import Path

import threadpoolctl

from gpulinalg._control import get_num_threads, set_num_threads
from gpulinalg._cpu import pool, threads
from gpulinalg._version import __version__


class Controller(threadpoolctl.LibController):
    user_api = "blas"  # whoever limits BLAS means the threads of linear algebra, and ours include BLAS's
    internal_api = "gpulinalg"
    filename_prefixes = (Path(pool.__file__).name.lower(),)
    check_symbols = ("gpulinalg_pool",)

    def get_num_threads(self) -> int:
        return get_num_threads()

    def set_num_threads(self, num_threads: int) -> None:
        """As in OpenBLAS, no count is refused, and one below 1 means the default."""
        set_num_threads(min(num_threads, threads.MOST) if num_threads > 0 else threads.default())

    def get_version(self) -> str:
        return __version__

    def set_additional_attributes(self) -> None:
        self.threading_layer = "pthreads"


threadpoolctl.register(Controller)
