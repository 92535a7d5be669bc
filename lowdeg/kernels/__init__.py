"""Kernels: <L_x, L_x'> as a function of the overlap, graded by degree."""
