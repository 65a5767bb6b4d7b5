"""Compiles the Cython kernels; everything else is in pyproject.toml."""

from Cython.Build import cythonize
from setuptools import setup

kernels = cythonize("fpd/**/*.pyx", build_dir="build/cython")
for kernel in kernels:
    kernel.extra_compile_args = [*kernel.extra_compile_args, "-g0"]  # debug data is most of the size

setup(ext_modules=kernels, options={"build_ext": {"parallel": True}})
