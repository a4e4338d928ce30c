"""The vertices of a polytope and the centres of its faces, where optimal runs tend to lie."""

import numpy as np

from jaxdoe.space.moves import Mover

MOST_VERTICES, MOST_FACES = 128, 512


def skeleton(mover: Mover, start: np.ndarray) -> np.ndarray:
    """The vertices that moves lead to from `start`, then centres of faces, smaller faces first.

    There are none if the vertices are too many to list. A face is known by the walls it lies on.
    """
    feasible = mover.feasible
    matrix, lower, upper, tolerance = feasible.walls

    def touched(points: np.ndarray) -> np.ndarray:
        heights = feasible.heights(points)
        return np.hstack([heights <= lower + tolerance, heights >= upper - tolerance])

    vertices, frontier, size = start[:0], start, start.shape[1]
    while len(frontier):
        points = np.vstack([vertices, frontier[touched(frontier).sum(axis=1) >= size]])
        walls, first = np.unique(touched(points), axis=0, return_index=True)
        is_new = first >= len(vertices)
        ranks = np.linalg.matrix_rank(walls[is_new, :, None] * np.vstack([matrix, matrix]))
        found = points[first[is_new][ranks == size]]
        if len(vertices := np.vstack([vertices, found])) > MOST_VERTICES:
            return start[:0]
        frontier = mover.neighbours(found, None).points if len(found) else found

    walls = touched(vertices)
    a, b = np.triu_indices(len(vertices), 1)
    faces = np.unique(walls[a] & walls[b], axis=0)
    members = faces.astype(int) @ ~walls.T == 0
    members = members[members.sum(axis=1).argsort(kind="stable")[:MOST_FACES]]
    centres = members @ vertices / members.sum(axis=1, keepdims=True)
    centres = mover.tidy(centres, np.ones(centres.shape, bool))
    return np.vstack([vertices, centres[feasible.contains(centres)]])
