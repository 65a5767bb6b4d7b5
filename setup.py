"""Compiles the Cython kernels; everything else is in pyproject.toml."""

from Cython.Build import cythonize
from setuptools import setup

setup(ext_modules=cythonize("fpd/**/*.pyx", build_dir="build/cython"))
