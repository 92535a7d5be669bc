import numpy as np


def ridge(A, y):
    n, columns = A.shape
    return np.linalg.solve(A.T @ A + n * np.eye(columns), A.T @ y)
