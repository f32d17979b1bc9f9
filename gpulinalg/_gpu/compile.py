"""Compiles the kernels in cuda/ on first use, and keeps them on disk.

CuPy's own route adds ``-ftz=true``, which would flush float32 subnormals, so NVRTC is called directly.
"""

import contextlib
import functools
import hashlib
import os
import re
import tempfile
import threading
from pathlib import Path
from typing import Any, NamedTuple

import cupy
import numpy as np
from cupy.cuda import driver, nvrtc

from gpulinalg._core.errors import DeviceError

_SHIPPED = Path(__file__).with_name("cuda")
SOURCES = _SHIPPED if _SHIPPED.is_dir() else Path(__file__).parents[2] / "cuda"  # a wheel, or a checkout

_OPTIONS = ("--std=c++17", "--device-as-default-execution-space")
_DIGEST_BYTES = hashlib.sha256().digest_size
_C_TYPES = {
    "?": "bool",
    "b": "signed char",
    "B": "unsigned char",
    "h": "short",
    "H": "unsigned short",
    "i": "int",
    "I": "unsigned",
    "l": "long",
    "L": "unsigned long",
    "q": "long long",
    "Q": "unsigned long long",
    "e": "Half",
    "f": "float",
    "d": "double",
    "F": "Complex<float>",
    "D": "Complex<double>",
}

_first_use = threading.Lock()
_loaded: dict[tuple[int, str, str], Any] = {}


class Compiled(NamedTuple):
    symbol: str
    image: bytes  # a cubin, or PTX for the driver to finish
    log: str


def instance(template: str, *arguments: np.dtype[Any] | int | str) -> str:
    """The C++ name of a kernel template's instance, such as ``convert<float, double, 4>``."""
    return f"{template}<{', '.join(map(_spelling, arguments))}>"


def _spelling(argument: np.dtype[Any] | int | str) -> str:
    if isinstance(argument, np.dtype):
        return _C_TYPES[argument.char]
    return argument if isinstance(argument, str) else str(int(argument))


def load(device: int, file: str, name: str, shared_bytes: int = 0) -> Any:
    """The kernel `name` of a file in cuda/, to call as ``kernel(grid, block, arguments, shared_bytes)``.

    It runs on the current stream, and `device` must be current then. A launch may ask for up to `shared_bytes`.
    """
    key = (device, file, name)
    if key not in _loaded:
        with _first_use, cupy.cuda.Device(device) as card:
            if key not in _loaded:
                compiled = _cached(file, name, card.compute_capability)
                module = cupy.cuda.function.Module()
                module.load(compiled.image)
                kernel = module.get_function(compiled.symbol)
                if shared_bytes:  # here, where loading has made sure that this thread has a context
                    attribute = driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
                    driver.funcSetAttribute(kernel.ptr, attribute, shared_bytes)
                _loaded[key] = kernel
    return _loaded[key]


def compile_kernel(file: str, name: str, architecture: str, *options: str) -> Compiled:
    """Run NVRTC, which needs no GPU. `architecture` is a compute capability, such as ``"90"``."""
    texts, target = _sources(file), _target(architecture)
    headers = {header.encode(): text.encode() for header, text in texts.items() if header != file}
    program = nvrtc.createProgram(texts[file], file, list(headers.values()), list(headers))
    try:
        nvrtc.addNameExpression(program, name)
        nvrtc.compileProgram(program, (*_OPTIONS, f"-arch={target}", *options))
        image = nvrtc.getCUBIN(program) if target.startswith("sm_") else nvrtc.getPTX(program) + b"\0"
        return Compiled(nvrtc.getLoweredName(program, name), image, nvrtc.getProgramLog(program))
    except nvrtc.NVRTCError as error:
        error.add_note(f"while compiling {name} for {target}:\n{nvrtc.getProgramLog(program)}")
        raise
    finally:
        nvrtc.destroyProgram(program)


def _target(architecture: str) -> str:
    """A card that NVRTC does not know takes the PTX of the newest one before it."""
    card, known = int(architecture), nvrtc.getSupportedArchs()
    if card < min(known):
        raise DeviceError(
            f"this GPU is sm_{card}, but NVRTC {nvrtc.getVersion()[0]} compiles for sm_{min(known)} and later. "
            "For a card from sm_50 on, install gpulinalg's cuda12 extra in place of cuda13."
        )
    return f"sm_{card}" if card in known else f"compute_{max(older for older in known if older < card)}"


def _cached(file: str, name: str, architecture: str) -> Compiled:
    """An entry is a checksum, the symbol, a newline and the image. A damaged or unwritable one only costs time."""
    key = repr((_sources(file), name, architecture, _OPTIONS, nvrtc.getVersion()))
    folder = Path(os.environ.get("CUPY_CACHE_DIR") or os.path.expanduser("~/.cupy/kernel_cache")) / "gpulinalg"
    path = folder / hashlib.sha256(key.encode()).hexdigest()
    with contextlib.suppress(OSError):
        entry = path.read_bytes()
        checksum, content = entry[:_DIGEST_BYTES], entry[_DIGEST_BYTES:]
        if checksum == hashlib.sha256(content).digest():
            symbol, _, image = content.partition(b"\n")
            return Compiled(symbol.decode(), image, "")
    compiled = compile_kernel(file, name, architecture)
    content = compiled.symbol.encode() + b"\n" + compiled.image
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
            draft.write(hashlib.sha256(content).digest() + content)
        os.replace(draft.name, path)
    return compiled


@functools.cache
def _sources(file: str) -> dict[str, str]:
    """The text of a file and of all that it includes, read once, so that what is hashed is what is compiled."""
    texts = {file: (SOURCES / file).read_text()}
    for header in re.findall(r'^#include "(.+)"', texts[file], re.MULTILINE):
        texts |= _sources(header)
    return texts
