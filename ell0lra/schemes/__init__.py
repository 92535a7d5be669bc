"""The two approximation schemes of arXiv 2311.00892, at runnable sizes."""
