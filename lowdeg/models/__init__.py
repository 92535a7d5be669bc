"""Models: a prior and a kernel, with validated parameters."""
