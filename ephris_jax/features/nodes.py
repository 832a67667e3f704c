"""Node features as the user gave them, before any scaling."""

import dataclasses

import numpy as np
import scipy.sparse as sp


@dataclasses.dataclass(frozen=True)
class NodeFeatures:
    """Either block may have no columns."""

    table: np.ndarray  # [N, F] float32 or float64; NaN marks a gap
    categorical: np.ndarray  # [F] bool: the column holds unordered codes
    sparse: sp.csr_array  # [N, V] word counts, or any other sparse matrix

    @classmethod
    def from_matrix(cls, matrix: np.ndarray | sp.sparray, categorical: np.ndarray | None = None) -> "NodeFeatures":
        rows, columns = matrix.shape
        if sp.issparse(matrix):
            return cls(np.zeros((rows, 0)), np.zeros(0, bool), sp.csr_array(matrix))
        flags = np.zeros(columns, bool) if categorical is None else categorical
        return cls(matrix, flags, sp.csr_array((rows, 0), dtype=np.float32))

    @property
    def num_nodes(self) -> int:
        return len(self.table)
