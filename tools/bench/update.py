"""The least-squares step against the same step in BLAS and in plain matrix products."""

import numpy as np
from scipy.linalg import blas, lapack

from edge_runtime.lsq import LeastSquares
from tools.bench.timing import Result, race, unit_rows

OUTPUTS, RIDGE = 10, 0.3


class Peer:
    """In place, in Fortran order and on one triangle, as an expert in BLAS would write it."""

    def __init__(self, unknowns):
        self.cofactor = np.asfortranarray(np.eye(unknowns) / RIDGE)
        self.solution = np.zeros((unknowns, OUTPUTS), order="F")


class Level2(Peer):
    def add(self, design, observed):
        row = design[0]
        gain = blas.dsymv(1.0, self.cofactor, row, lower=1)
        scale = 1 / (1 + blas.ddot(row, gain))
        misclosure = blas.dgemv(1.0, self.solution, row, -1.0, observed[0], trans=1)
        blas.dsyr(-scale, gain, a=self.cofactor, lower=1, overwrite_a=1)
        blas.dger(-scale, gain, misclosure, a=self.solution, overwrite_a=1)


class Level3(Peer):
    def add(self, design, observed):
        gain = blas.dsymm(1.0, self.cofactor, design.T, lower=1)
        innovation = blas.dgemm(1.0, design.T, gain, 1.0, np.eye(len(design), order="F"), trans_a=1)
        root, _ = lapack.dpotrf(innovation, lower=1, overwrite_a=1)
        gain = blas.dtrsm(1.0, root, gain, side=1, lower=1, trans_a=1, overwrite_b=1)
        misclosure = blas.dgemm(1.0, design.T, self.solution, -1.0, observed, trans_a=1)
        misclosure = blas.dtrsm(1.0, root, misclosure, lower=1, overwrite_b=1)
        blas.dsyrk(-1.0, gain, 1.0, self.cofactor, lower=1, overwrite_c=1)
        blas.dgemm(-1.0, gain, misclosure, 1.0, self.solution, overwrite_c=1)


class Products(Peer):
    """The step as analytic-learning papers print it, multiplied from left to right."""

    def add(self, design, observed):
        cofactor = self.cofactor
        inverse = np.linalg.inv(np.eye(len(design)) + design @ cofactor @ design.T)
        self.cofactor = cofactor - cofactor @ design.T @ inverse @ design @ cofactor
        self.solution += self.cofactor @ design.T @ (observed - design @ self.solution)


def compare(unknowns, block, steps, peer, name, peer_steps=None):
    rng = np.random.default_rng(0)
    batches = [(unit_rows(rng, block, unknowns), rng.standard_normal((block, OUTPUTS))) for _ in range(steps)]
    peer_steps = peer_steps or steps

    def feed(fit, count):
        for design, observed in batches[:count]:
            fit.add(design, observed)
        return fit.solution

    ours, theirs = LeastSquares(unknowns, OUTPUTS, RIDGE), peer(unknowns)
    np.testing.assert_allclose(feed(ours, 2), feed(theirs, 2), atol=1e-9)
    our_time, their_time = race(lambda: feed(ours, steps), lambda: feed(theirs, peer_steps))
    return Result(f"add {block} × {unknowns}", name, our_time / steps, their_time / peer_steps)


def beside_one_read(unknowns, steps=256):
    """The read is BLAS's sum over as many doubles as the triangle has, as warm in the cache as they stay."""
    rng, triangle = np.random.default_rng(0), np.ones(unknowns * (unknowns + 1) // 2)
    batches = [(unit_rows(rng, 1, unknowns), rng.standard_normal((1, OUTPUTS))) for _ in range(steps)]
    fit = LeastSquares(unknowns, OUTPUTS, RIDGE)
    times = race(lambda: [fit.add(*batch) for batch in batches], lambda: [blas.dasum(triangle) for _ in batches])
    return Result(f"add 1 × {unknowns}", "one read of the triangle", *(seconds / steps for seconds in times))


def run():
    for unknowns in (512, 1024, 1432, 2048, 4096):
        yield compare(unknowns, 1, 2048 if unknowns < 2048 else 256, Level2, "dsymv + dsyr + dger")
        yield beside_one_read(unknowns)
    yield compare(1432, 1, 1024, Products, "d × d products", peer_steps=2)
    for unknowns in (512, 1432, 2048):
        for block in (32, 49, 1000):
            yield compare(unknowns, block, max(2, 1024 // block), Level3, "dsymm + dsyrk")
