"""The speed of the "gp" estimator, warm and on a first call, beside peers that need no more."""

import time
import warnings

import numpy as np
from sklearn.cluster import MiniBatchKMeans

import jaxdoe as doe
from benches.rivals import gp_alone
from benches.timing import duration, print_row


def timed(label, work, repeats=3):
    times = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    print_row(label, duration(np.median(times[1:] or times)), duration(times[0]))


def response(x):
    noise = 0.1 * np.random.default_rng(len(x)).standard_normal(len(x))
    return np.sin(x[:, 0]) * x[:, 1] + x[:, 2] + noise


def main():
    warnings.simplefilter("ignore")
    random = np.random.default_rng(0)
    old, new = random.standard_normal((2000, 6)), random.standard_normal((5000, 6))
    y, draws = response(new) + 1, 200
    print("| Work | Warm | First call |\n|---|--:|--:|")
    timed("transfer, 2,000 rows", lambda: doe.transfer(old, response(old)))
    prior = doe.transfer(old, response(old))
    timed("fit after it, 50 runs", lambda: doe.fit(new[:50], y[:50], prior=prior))
    fitted = doe.fit(new[:50], y[:50], prior=prior)
    timed("predict 100,000 rows", lambda: fitted.predict(np.tile(new, (20, 1))), 1)
    timed("robust, 200 of 5,000 x 6", lambda: doe.robust(new, 200, estimator="gp"))
    timed("the same under the prior", lambda: doe.robust(new, 200, prior=prior))
    space = doe.Space(dict.fromkeys("abcdefgh", (0, 1)))
    timed("robust, 100 runs in 8 ranges", lambda: doe.robust(space, 100, estimator="gp"))

    options = {"sizes": [25], "designs": "random", "estimators": "gp", "draws": draws}
    timed(f"study of {draws} designs", lambda: doe.study(new[:1004], y[:1004], **options), 1)
    designs = [random.permutation(600)[:25] for _ in range(draws)]
    timed(
        "the same in scikit-learn",
        lambda: [gp_alone(None, new[rows], y[rows], new[600:1004]) for rows in designs],
        0,
    )

    wide = random.standard_normal((100, 384))[random.integers(100, size=50_000)]
    wide = (wide + 0.5 * random.standard_normal(wide.shape)).astype(np.float32)
    timed("robust, 500 of 50,000 x 384", lambda: doe.robust(wide, 500), 2)
    timed("the same by MiniBatchKMeans", lambda: MiniBatchKMeans(500, random_state=0).fit(wide), 1)


if __name__ == "__main__":
    main()
