"""Why a learner's regret is large on an instance, in sentences read off what it did there."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cbjax.audit.behaviour import Behaviour
from cbjax.environments import GivenLinear, GivenPhases, GivenTables

_ABANDONED = 0.01  # A late probability below which an action has all but been given up.


def explain(env: Any, seen: Behaviour) -> Iterator[str]:
    """Where the regret arises, whether it slows, and what the learner tried and believed there."""
    regret, (phases, contexts, _) = seen.regret, env.means.shape
    if regret.sum() <= 0:
        return
    cells = seen.phases * contexts + seen.contexts
    totals = np.bincount(cells.ravel(), regret.ravel(), phases * contexts)
    phase, context = divmod(int(totals.argmax()), contexts)
    here = cells == totals.argmax()
    means, probs = seen.means[here].mean(0), seen.probs[here].mean(0)
    right = int(np.bincount(seen.best[here]).argmax())
    wrong = int((probs * (means - means[right])).argmax())
    if (seen.best[here] != right).mean() > 0.25 or wrong == right:
        yield "No one action explains the regret: which is best changes from round to round."
        yield _pace(regret)
        return

    named = {f"context {context}": contexts, f"phase {phase}": phases}
    place = " of ".join(name for name, count in named.items() if count > 1)
    share = totals.max() / totals.clip(0).sum()
    opening = f"{share:.0%} of the regret arises in {place}. There, action" if place else "Action"
    role = "is the best policy's" if isinstance(env, GivenPhases) else "is best"
    yield (
        f"{opening} {right} {role}, with mean loss {means[right]:.3g}, and gets {probs[right]:.1%} "
        f"of the plays. Action {wrong} has {means[wrong]:.3g}, and gets {probs[wrong]:.1%}."
    )
    if phase and (before := (seen.phases < phase) & (seen.contexts == context)).any():
        earlier = seen.means[before].mean(0)
        yield f"Before that phase, their losses were {earlier[right]:.3g} and {earlier[wrong]:.3g}."
    yield _pace(regret)

    progress = here.cumsum(1) / np.maximum(here.sum(1, keepdims=True), 1)
    late = here & (progress > 0.75)
    chances = (seen.probs[..., right] * late).sum(1) / np.maximum(late.sum(1), 1)
    runs = np.argsort(-regret.sum(1))[: max(len(regret) // 4, 1)]
    if (lost := np.flatnonzero(late.any(1) & (chances < _ABANDONED))).size:
        runs, tries = lost, ((seen.actions == right) & here).sum(1)[lost]
        yield (
            f"In {len(lost)} of {len(regret)} runs it has all but given up action {right} by the "
            f"last quarter of these rounds: its probability is {chances[lost].mean():.2g}, and the "
            f"median run tries it {np.median(tries):.0f} times in all."
        )
    else:
        second = here & (progress > 0.25) & (progress <= max(0.5, progress[progress > 0.25].min()))
        early, final = (seen.probs[part, wrong].mean() for part in (second, late))
        enough = np.ceil((means[wrong] - means[right]) ** -2)
        tries = np.median(((seen.actions == wrong) & here).sum(1))
        yield (
            f"It {'goes on playing' if final > 0.8 * early else 'slowly leaves'} action {wrong}: "
            f"its probability is {early:.2g} in the second quarter of these rounds, and "
            f"{final:.2g} in the last. The median run tries it {tries:,.0f} times, where about "
            f"{enough:,.0f} tries begin to show that it is worse."
        )
    if seen.beliefs is not None and phase == seen.phases[-1]:
        believed = seen.beliefs[runs, context].mean(0)
        diagnosis = (
            "it ranks them rightly, and loses by how it turns predictions into play"
            if believed[right] < believed[wrong]
            else "it plays as it believes, and has not learned that it is wrong"
        )
        yield (
            f"At the end of {'those' if lost.size else 'its worst'} runs it predicts "
            f"{believed[right]:.3g} for action {right} and {believed[wrong]:.3g} for action "
            f"{wrong}: {diagnosis}."
        )
        if believed[right] >= believed[wrong]:
            yield from _confusion(env, seen, runs, context, right, wrong)


def _pace(regret: np.ndarray) -> str:
    first, *_, last = (part.mean() for part in np.array_split(regret, min(4, regret.shape[1]), 1))
    return (
        f"Regret per round is {first:.2g} in the run's first quarter, and {last:.2g} in its last."
    )


def _confusion(
    env: Any, seen: Behaviour, runs: np.ndarray, context: int, right: int, wrong: int
) -> Iterator[str]:
    """What in the instance makes the wrong belief last."""
    if isinstance(env, GivenTables):
        misleading = np.flatnonzero(env.functions[:, context].argmin(1) != right)
        played = seen.contexts[runs], seen.actions[runs]
        truth = np.take_along_axis(seen.means[runs], played[1][..., None], -1)[..., 0]
        errors = [np.abs(env.functions[each][played] - truth).mean() for each in misleading]
        if errors:
            rival = misleading[np.argmin(errors)]
            loss = env.functions[rival, context, right]
            yield (
                f"Function {rival} fits what those runs played to within {min(errors):.2g} on "
                f"average, yet gives action {right} a loss of {loss:.3g}."
            )
    elif isinstance(env, GivenLinear):
        norms = np.linalg.norm(env.features[context], axis=-1)
        yield (
            f"The features of actions {right} and {wrong} have norms {norms[right]:.2g} and "
            f"{norms[wrong]:.2g}. An action teaches θ only along its own features."
        )
