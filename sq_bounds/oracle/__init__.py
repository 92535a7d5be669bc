"""A VSTAT oracle to run queries against. It works in floating point, and certifies nothing."""
