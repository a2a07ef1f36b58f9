"""Builds the extensions. Everything else is in pyproject.toml."""

import sys
from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, setup

# No -march and no -ffast-math: csrc/simd picks the instruction set at run time.
# Python's own flags make signed overflow wrap, which costs instructions in every indexed loop.
GNU_FLAGS = [
    "-std=c11",
    "-O3",
    "-g0",
    "-fvisibility=hidden",
    "-fno-math-errno",
    "-fno-wrapv",
    "-fstrict-overflow",
]
FLAGS = ["/std:c11"] if sys.platform == "win32" else GNU_FLAGS
HEADERS = glob("csrc/**/*.h", recursive=True)

# One static library: each extension links only the objects that it uses.
CORE_LIBRARY = {
    "sources": sorted(glob("csrc/*/*.c")),
    "obj_deps": {"": HEADERS},
    "include_dirs": ["csrc"],
    "cflags": FLAGS,
}
# Cython generates its memoryview code into this module once, not into every extension.
SHARED_MODULE = "fastw2v._native._cyutility"


def create_extension(name: str, sources: list[str]) -> Extension:
    return Extension(
        name,
        sources,
        depends=HEADERS + CORE_LIBRARY["sources"],
        include_dirs=["csrc"],
        extra_compile_args=FLAGS,
        define_macros=[("Py_LIMITED_API", "0x030D0000")],
        py_limited_api=True,
    )


setup(
    libraries=[("fastw2v_core", CORE_LIBRARY)],
    ext_modules=cythonize(
        [
            create_extension("*", ["fastw2v/_native/**/*.pyx"]),
            create_extension(SHARED_MODULE, ["build/cython/_cyutility.c"]),
        ],
        build_dir="build/cython",
        shared_utility_qualified_name=SHARED_MODULE,
        compiler_directives={"language_level": 3, "boundscheck": False, "wraparound": False},
    ),
    options={"bdist_wheel": {"py_limited_api": "cp313"}, "build_ext": {"parallel": True}},
)
