"""The tools that cbjax is compared with, each in its fastest ordinary form."""

from pathlib import Path

import numpy as np

from cbjax.benchmark.timing import Job


def _rows(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Raw pixels, half of which are 0: the sparse form that suits Vowpal Wabbit best."""
    from sklearn.datasets import load_digits

    pixels, labels = load_digits(return_X_y=True)
    chosen = np.random.default_rng(0).integers(len(labels), size=count)
    return pixels[chosen] / 16, labels[chosen]


def vowpal_wabbit(scratch: Path) -> Job:
    """SquareCB in Vowpal Wabbit's own C++ loop, reading its binary cache after the warm-up."""
    import vowpalwabbit

    pixels, labels = _rows(40_000)
    path = scratch / "digits.vw"
    with path.open("w") as file:
        for row, label in zip(pixels, labels, strict=True):
            # Named features: numbered ones would collide between actions.
            print(label + 1, "|", *(f"p{j}:{row[j]:g}" for j in np.flatnonzero(row)), file=file)
    flags = ["--cache", "--quiet", "--cbify", "10", "--cb_explore_adf", "--squarecb"]

    def call() -> None:
        workspace = vowpalwabbit.Workspace(arg_list=["--data", str(path), *flags])
        workspace.finish()
        if workspace.get_weighted_examples() != len(labels):
            raise RuntimeError("Vowpal Wabbit did not play every round")

    return Job(call, len(labels))


def mabwiser_linucb() -> Job:
    """MABWiser's LinUCB, one prediction and one update a round."""
    from mabwiser import mab

    pixels, labels = _rows(400)
    contexts, arms = pixels.astype(float)[:, None], list(range(10))

    def call() -> None:
        bandit = mab.MAB(arms, mab.LearningPolicy.LinUCB())
        bandit.fit(arms, np.zeros(10), contexts[:10, 0])
        for context, label in zip(contexts, labels, strict=True):
            arm = bandit.predict(context)
            bandit.partial_fit([arm], [float(arm == label)], context)

    return Job(call, len(labels))


def numba_exp4() -> Job:
    """Exp4 as a plain numba loop with fast math: 1,024 policies, 64 contexts, 10 actions."""
    import numba

    rounds, rng = 40_000, np.random.default_rng(0)
    table = rng.integers(10, size=(64, 1024), dtype=np.int32)

    @numba.njit(fastmath=True)
    def play(table: np.ndarray, rounds: int, rate: float) -> np.ndarray:
        scores = np.zeros(table.shape[1], np.float32)
        for t in range(rounds):
            if t % 4096 == 0:  # Short runs: the weights of a long one underflow, which is slow.
                scores[:] = 0
            actions = table[np.random.randint(0, table.shape[0])]
            highest, mass = scores.max(), np.zeros(10)
            for policy in range(actions.size):
                mass[actions[policy]] += np.exp(scores[policy] - highest)
            edges = np.cumsum(mass)
            played = min(np.searchsorted(edges, np.random.random() * edges[-1]), 9)
            charge = rate * (played != actions[0]) * edges[-1] / mass[played]
            for policy in range(actions.size):
                if actions[policy] == played:
                    scores[policy] -= charge
        return scores

    return Job(lambda: play(table, rounds, 0.0075), rounds)


def numba_needle() -> Job:
    """SquareCB with Vovk's oracle as a plain numba loop with fast math: N = 32, K = 4."""
    import numba

    @numba.njit(fastmath=True)
    def run(table: np.ndarray, rounds: int, gamma: float) -> float:
        contexts, size, actions = table.shape
        weights, predicted, p, regret = np.ones(size), np.zeros(actions), np.zeros(actions), 0.0
        for _ in range(rounds):
            f = table[np.random.randint(contexts)]
            for a in range(actions):
                zero = one = 0.0
                for n in range(size):
                    zero += weights[n] * np.exp(-2 * f[n, a] ** 2)
                    one += weights[n] * np.exp(-2 * (f[n, a] - 1) ** 2)
                predicted[a] = 0.5 + np.log(one / zero) / 4
            best = predicted.argmin()
            for a in range(actions):
                p[a] = 0 if a == best else 1 / (actions + gamma * (predicted[a] - predicted[best]))
            p[best] = 1 - p.sum()
            action, u = 0, np.random.random() - p[0]
            while u >= 0 and action < actions - 1:
                action += 1
                u -= p[action]
            loss = np.random.random() < f[0, action]
            regret += f[0, action] - f[0].min()
            for n in range(size):
                weights[n] *= np.exp(-2 * (f[n, action] - loss) ** 2)
            weights /= weights.sum()
        return regret

    needles = np.random.default_rng(0).integers(0, 4, (256, 32, 1))
    table = np.where(needles == np.arange(4), 0.45, 0.5)
    return Job(lambda: [run(table, 16_384, 500.0) for _ in range(8)], 8 * 16_384)


def _drawn(probs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An action for each row of probabilities."""
    passed = probs.cumsum(1) < rng.random((len(probs), 1), np.float32)
    return np.minimum(passed.sum(1), probs.shape[1] - 1)


def numpy_digits() -> Job:
    """SquareCB with gradient descent on the digits, as a NumPy script over 64 trials at once."""
    pixels, labels = _rows(1797)
    pixels, rounds, trials = pixels.astype(np.float32), 2000, np.arange(64)
    norms = (pixels**2).sum(1)

    def call() -> None:
        rng, weights = np.random.default_rng(0), np.zeros((len(trials), 10, 64), np.float32)
        for _ in range(rounds):
            rows = rng.integers(len(labels), size=len(trials))
            x = pixels[rows]
            predicted = 0.5 + (weights @ x[:, :, None])[:, :, 0]
            best = predicted.argmin(1)
            probs = 1 / (10 + 300 * (predicted - predicted[trials, best, None]))
            probs[trials, best] += 1 - probs.sum(1)
            action = _drawn(probs, rng)
            error = predicted[trials, action] - (action != labels[rows])
            weights[trials, action] -= (0.2 * error / norms[rows])[:, None] * x

    return Job(call, rounds * len(trials))


def numpy_exp4() -> Job:
    """Exp4 on a needle with N = 32 and K = 4, as a NumPy script over 64 trials at once."""
    rounds, trials = 2000, np.arange(64)
    table = np.random.default_rng(0).integers(4, size=(len(trials), 256, 32))

    def call() -> None:
        rng, losses = np.random.default_rng(0), np.zeros((len(trials), 32), np.float32)
        for _ in range(rounds):
            advice = table[trials, rng.integers(256, size=len(trials))]
            weights = np.exp(-0.004 * (losses - losses.min(1, keepdims=True)))
            mass = np.bincount((advice + 4 * trials[:, None]).ravel(), weights.ravel(), 256)
            probs = mass.reshape(-1, 4) / weights.sum(1, keepdims=True)
            action = _drawn(probs, rng)
            loss = rng.random(len(trials)) < 0.5 - 0.05 * (action == advice[:, 0])
            losses += (advice == action[:, None]) * (loss / probs[trials, action])[:, None]

    return Job(call, rounds * len(trials))
