from lowdeg import Claim, as_tests

HARD_REGIME = {"k": "10:1e5:x10", "d": "k^2", "n": "k^1.5", "degree": "2:10:2"}

CLAIMS = [
    Claim(
        id="lemma-1",
        model="neg-spca",
        statement="excess <= n*theta^2/(2*(k+1))",
        given={"degree": 2},
        for_all=True,
        expect="proved",
    ),
    Claim(
        id="theorem-2",
        model="neg-spca",
        statement="excess <= ratio/(1 - ratio)",
        where={"ratio": "n*(1/d + 1/k^2)"},
        assumes="ratio < 1",
        points=HARD_REGIME,
    ),
    Claim(
        id="first-draft",
        statement="binomial(2*m, m) <= 4^m/sqrt(4*m)",
        integers="m",
        points={"m": "1:100"},
        expect="refuted",
    ),
]

TestPaper = as_tests(CLAIMS)
