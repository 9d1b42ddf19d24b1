"""Figures of a single round, computed from the rules themselves."""

import functools

import jax
import numpy as np
from matplotlib.figure import Figure

from cbjax.figures.runs import Runs
from cbjax.plotting.axes import log_scale
from cbjax.plotting.theme import COLUMN, GREY, series
from cbjax.rules import dec, igw, log_barrier, minimax, reweighted_igw, softmax
from cbjax.rules.inverse_gap import Form

_ACTIONS = 4


def rules(runs: Runs) -> Figure:
    """How the rules spread probability.

    The probability of one of three equally bad actions, when the best of K = 4 has a predicted
    loss of 0.1. Inverse gap weighting falls like 1/(γ·gap), and softmax exponentially, which is why
    softmax has no guarantee. The loss form of reweighting explores less, since the loss is small.
    """
    spreading = {
        "IGW": igw,
        "log-barrier": log_barrier,
        "reweighted, loss": reweighted_igw,
        "reweighted, reward": functools.partial(reweighted_igw, form="reward"),
        "softmax": softmax,
    }
    gammas, gaps = np.geomspace(0.3, 3000, 61), np.geomspace(0.001, 0.9, 61)
    figure = Figure(figsize=(2 * COLUMN, 2.8))
    by_gamma, by_gap = figure.subplots(1, 2, sharey=True)
    for index, (name, rule) in enumerate(spreading.items()):
        look = series(index) | {"markevery": (2 * index, 10)}
        for axes, x, gap, gamma in ((by_gamma, gammas, 0.2, gammas), (by_gap, gaps, gaps, 100.0)):
            gap, gamma = np.broadcast_arrays(gap, gamma)
            predictions = 0.1 + np.outer(gap, np.arange(_ACTIONS) > 0)
            axes.plot(x, jax.jit(jax.vmap(rule))(predictions, gamma)[:, 1], label=name, **look)
            log_scale(axes, "x")
    log_scale(by_gamma, "y")
    by_gamma.set(title="gap = 0.2", xlabel="γ", ylabel="probability of a bad action")
    by_gamma.set_ylim(1e-4, 0.4)
    by_gap.set(title="γ = 100", xlabel="gap")
    by_gamma.legend()
    return figure


def game_value(runs: Runs) -> Figure:
    """The value of the per-round game.

    The largest value over 256 random games with K = 4, whose gaps span every scale. IGW and the
    log-barrier play against all means. The minimax rule plays against a class of 32 regressors
    around the prediction, so it can stay below (K − 1)/γ.
    """
    rng, games = np.random.default_rng(0), 16 if runs.quick else 256
    gammas = np.geomspace(1, 1e4, 13)
    predictions = 0.25 + 10 ** rng.uniform(-6, -0.3, (games, _ACTIONS))
    scales = 10 ** rng.uniform(-4, 0, (games, 1, 1))
    offsets = scales * rng.uniform(-1, 1, (games, 32, _ACTIONS))
    classes = np.clip(predictions[:, None] + offsets, 0, 1)

    def values(predicted: jax.Array, candidates: jax.Array, gamma: jax.Array) -> list[jax.Array]:
        free = [dec(rule(predicted, gamma), predicted, gamma) for rule in (igw, log_barrier)]
        return [*free, minimax(predicted, gamma, candidates).value]

    with jax.enable_x64(True):
        solve = jax.jit(jax.vmap(values, (0, 0, None)))
        worst = np.array([np.max(solve(predictions, classes, gamma), 1) for gamma in gammas])
    least = (_ACTIONS - 1) / gammas
    figure = Figure(figsize=(2 * COLUMN, 2.8))
    plain, scaled = figure.subplots(1, 2)
    for axes, unit in ((plain, 1), (scaled, least)):
        for index, name in enumerate(["IGW", "log-barrier", "minimax over a class"]):
            axes.plot(gammas, worst[:, index] / unit, label=name, **series(index))
        axes.plot(gammas, 2 * least / unit, "--", color=GREY, label="2(K − 1)/γ", zorder=1)
        axes.plot(gammas, least / unit, ":", color="black", label="(K − 1)/γ")
        log_scale(axes, "x")
    log_scale(plain, "y")
    plain.set(xlabel="γ", ylabel="value of the worst game")
    scaled.set(xlabel="γ", ylabel="value, in units of (K − 1)/γ", ylim=(0, 2.1))
    plain.legend()
    return figure


def fastcb_inequality(runs: Runs) -> Figure:
    """FastCB's per-round inequality.

    One round's regret against c₁(K/γ)⟨p, μ⟩ + c₂γ Σ p(ŷ − μ)²/(ŷ + μ), for random predictions ŷ,
    means μ and γ from 4K to 1000K, with K = 4. Every point lies under the diagonal, with room to
    spare. In the reward form ŷ and μ are rewards.
    """
    rng, cases = np.random.default_rng(0), 200 if runs.quick else 20_000
    gammas = _ACTIONS * 4 * 250 ** rng.uniform(size=cases)
    spread = 10 ** rng.uniform(-2, 0.5, (2, cases, 1)) * rng.normal(size=(2, cases, _ACTIONS))
    predicted = np.minimum(10 ** rng.uniform(-3, 0, (cases, 1)) * np.exp(spread[0]), 1)
    means = np.minimum(predicted * np.exp(spread[1]), 1)
    figure = Figure(figsize=(2 * COLUMN, 2.9))
    forms: list[tuple[Form, int, int]] = [("loss", 5, 7), ("reward", 9, 10)]
    for index, (axes, (form, c1, c2)) in enumerate(zip(figure.subplots(1, 2), forms, strict=True)):
        sign, losses = (1, predicted) if form == "loss" else (-1, 1 - predicted)
        rule = jax.jit(jax.vmap(functools.partial(reweighted_igw, form=form)))
        probs = np.asarray(rule(losses, gammas), float)
        regret = (probs * (sign * means - (sign * means).min(1, keepdims=True))).sum(1)
        triangular = (probs * (predicted - means) ** 2 / (predicted + means)).sum(1)
        bound = c1 * _ACTIONS / gammas * (probs * means).sum(1) + c2 * gammas * triangular
        dots = {"color": series(index)["color"], "markeredgewidth": 0, "markersize": 2}
        axes.plot(bound, regret, ".", alpha=0.4, rasterized=True, **dots)
        axes.plot([1e-5, 1], [1e-5, 1], "--", color=GREY, label="equality")
        log_scale(axes, "x")
        log_scale(axes, "y")
        title = f"{form} form, c₁ = {c1}, c₂ = {c2}: largest ratio {(regret / bound).max():.2f}"
        axes.set(title=title, xlabel="the inequality's bound", ylabel="one round's regret")
        axes.set(xlim=(1e-5, 1e3), ylim=(1e-7, 2))
        axes.legend(loc="upper left")
    return figure
