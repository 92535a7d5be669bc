"""Sections 2 to 4 and Appendix A of the sparse-regression paper: the reduction and its tools."""

from reductions.claims import boosting, concentration, regression

CLAIMS = [*regression.CLAIMS, *boosting.CLAIMS, *concentration.CLAIMS]
TRENDS = [concentration.TREND]
