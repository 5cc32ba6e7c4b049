"""Stands in for Triton, whose first extension module starts detshim's own."""

import ctypes

hasattr(ctypes.CDLL(None), "PyInit_libtriton")
__version__ = "9"
