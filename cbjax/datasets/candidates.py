"""From a table of candidates to an environment, with an account of what was done."""

import dataclasses

import numpy as np

from cbjax.core import InputError
from cbjax.datasets.cells import Cells
from cbjax.datasets.events import event_columns, read_offers
from cbjax.datasets.features import fit_features
from cbjax.datasets.loaded import Loaded
from cbjax.datasets.options import Options
from cbjax.datasets.sample import Sample
from cbjax.datasets.table import Table
from cbjax.datasets.targets import Units, checked_range, read_outcomes, spanned
from cbjax.environments.candidates import MOST_NAMES, MOST_PRODUCTS, Candidates
from cbjax.words.amounts import counted, listing


def prepare_candidates(table: Table, source: str, options: Options) -> Loaded:
    """Group the rows into events, and encode the features and the outcomes."""
    event, action, outcome, cost = _columns(table, options)
    cells = Cells(table, options.categorical)
    offers, names = read_offers(cells, event, action, outcome)
    kind = "losses" if options.reward is None else "rewards"
    units = Units(kind, *checked_range(options.value_range))
    losses, costs = (
        read_outcomes(cells, outcome, units),
        None if cost is None else _costs(cells, cost),
    )
    targets = [name for name in (event, action, outcome) if name is not None]
    preparation, features, origin = fit_features(cells, targets, table.find_all(options.drop), {})
    env = Candidates(
        features=features,
        offers=offers,
        losses=losses,
        costs=costs,
        cost_weight=1.0 if options.cost_weight is None else options.cost_weight,
        outcome_range=units.high - units.low,
        is_named=action is not None,
        event_columns=event_columns(features, offers),
        order=options.order,
    )
    sizes = (offers >= 0).sum(1)
    lines = [
        f"{source}: {len(features):,} rows"
        + (", played in file order" if options.order == "file" else ""),
        f"{counted(len(offers), 'event')} in column {event!r}, with {sizes.min():,} to "
        f"{sizes.max():,} candidates each"
        + ("" if action is None else f", of {len(names):,} in {action!r}: {listing(names)}"),
        f"{kind} in column {outcome!r}, mapped from [{units.low:g}, {units.high:g}] to losses in "
        "[0, 1]" + ("" if cost is None else f", and charged cost_weight × {cost!r}"),
        origin,
        *_additions(env),
        *table.notes,
    ]
    loaded = Loaded(
        env=env,
        description="\n  ".join(lines),
        action_names=tuple(names),
        feature_names=preparation.feature_names,
        preparation=preparation,
        sample=Sample(np.arange(len(offers)), None, "each event", "unknown"),
        units=_net(units, env),
    )
    if (span := spanned(cells, [outcome], units)) == units:
        return loaded
    spanning = env.replace(
        losses=read_outcomes(cells, outcome, span), outcome_range=span.high - span.low
    )
    rescaled = dataclasses.replace(loaded, env=spanning, units=_net(span, spanning))
    return dataclasses.replace(loaded, env=env.replace(is_stretched=True), _rescaled=rescaled)


def _columns(table: Table, options: Options) -> tuple[str, str | None, str, str | None]:
    """The columns of the event, the action, the outcome and the cost."""
    if options.event is None:
        raise InputError(
            "action, reward, loss and cost describe a table of candidates: name its event column "
            "too. For one column of outcomes for each action, use rewards or losses"
        )
    if options.unit is not None or options.time is not None:
        raise InputError("in a table of candidates, each event is a unit: leave unit and time out")
    others = options.label is not None or options.losses or options.rewards
    if others or (options.reward is None) == (options.loss is None):
        raise InputError("with event, name one column of outcomes, as either reward or loss")
    if options.cost is None and options.cost_weight is not None:
        raise InputError("cost_weight is the weight of a cost: name its column as cost")
    event = table.find(options.event)
    outcome = table.find(options.loss if options.reward is None else options.reward)
    action, cost = (None if x is None else table.find(x) for x in (options.action, options.cost))
    named = [name for name in (event, action, outcome, cost) if name is not None]
    if len(set(named)) < len(named):
        raise InputError(f"event, action, the outcome and cost must differ, got {listing(named)}")
    return event, action, outcome, cost


def _costs(cells: Cells, name: str) -> np.ndarray:
    costs = cells.numbers(name)
    if (wrong := ~(np.abs(costs) < 1e30)).any():
        problem = "is missing or too large. Every candidate needs a cost: fill it in"
        raise cells.table.refusal(name, int(wrong.argmax()), problem)
    return costs


def _net(units: Units, env: Candidates) -> Units:
    """The range of the outcome with its cost charged."""
    if env.costs is None:
        return units
    charges = float(env.cost_weight) * np.array([env.costs.min(), env.costs.max()])
    low, high = (units.low, units.high) + (charges if units.kind == "losses" else -charges[::-1])
    return Units(units.kind, float(low), float(high))


def _additions(env: Candidates) -> list[str]:
    """What is added to the prepared features."""
    notes, shared = [], counted(len(env.event_columns), "feature")
    if env.has_names:
        notes.append("added an indicator of each action")
    elif env.is_named:
        notes.append(f"with over {MOST_NAMES} actions, they are known only by their features")
    if env.num_products:
        partner = "the action's indicators" if env.has_names else "those of the candidate"
        notes.append(f"added the products of the event's {shared} with {partner}")
    elif env.event_columns:
        notes.append(
            f"a linear model gains nothing from the event's {shared}: they are multiplied by the "
            f"candidate's only where that gives from 1 to {MOST_PRODUCTS} products"
        )
    return notes
