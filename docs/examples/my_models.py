from sympy import factorial

import lowdeg

# One of three patterns, added to Gaussian noise.
stripes = lowdeg.gaussian_additive([[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 1, 1]])


@lowdeg.define_model(samples="n", requires="mu >= 0")
def uniform_labels(prior, mu):
    """n samples mu e x + Z, where each sample's label e is uniform on [-1, 1]."""

    def coefficient(t):
        return 0 if t % 2 else mu ** (2 * t) / (t + 1) ** 2 / factorial(t)

    return prior, lowdeg.kernel_from_coefficients(coefficient)


@lowdeg.define_model(samples="n", requires="1 <= k <= d")
def sparse_clusters(d: int, k: int, mu):
    """n samples +-mu x + Z, where x has exactly k entries +-1/sqrt(k)."""
    kernel = lowdeg.kernel_from_expression("cosh(mu^2 * r)", mu=mu)
    return lowdeg.named_prior("signed-sparse", d=d, k=k), kernel


def one_hot(d):
    """One of the d unit vectors along the axes."""
    return lowdeg.prior_from_law({1: 1 / d, 0: 1 - 1 / d}, unit=True, spikes=d)
