"""What a log says, and what it cannot say, in sentences."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from cbjax.logs.contenders import FEW_REWARDS, FEW_UNITS, Contender
from cbjax.logs.fitting import FEW_ROWS
from cbjax.logs.log import Log, open_rows, outcomes_of, units_of
from cbjax.logs.standings import Standings
from cbjax.words.amounts import Figures, counted, listing
from cbjax.words.grounds import grounds, lapsed, reliance

METHOD = (
    "Values are doubly robust. A learner's is that of the policy which would be saved: it is "
    "trained on some units, and valued on others. Intervals are 95%, with errors summed by unit. "
    "Those of gains are paired by row, and allow for the number of policies compared."
)
ESTIMATORS = (
    "ips weights each reward by the policy's probability over the propensity, and snips divides "
    "that by the mean weight. dm trusts a model of the reward, fitted on other units, and dr "
    "corrects dm by the weighted errors. The intervals of dm and of clipped estimates promise no "
    "coverage: they ignore the bias of the model and of the clipping."
)
_SHORT = 8


def figures_for(standings: Standings) -> Figures:
    """Digits to suit the best policy's interval."""
    estimate, units = (standings.winner or standings.logged).estimate, units_of(standings.log)
    scale = max(abs(estimate.value), estimate.high - estimate.low) or units.high - units.low
    return Figures(estimate.high - estimate.value, scale)


def answer(standings: Standings, columns: list[str] | None) -> Iterator[str]:
    """The verdict first. `columns` are those that a learned winner's choices depend on."""
    show, log, best = figures_for(standings), standings.log, standings.winner
    yield from _no_winner(standings, show) if best is None else _winner(standings, best, show)
    if best is not None and columns is not None:
        yield reliance(best.name, columns)
    closed = len(log.rewards) - len(open_rows(log))
    if closed and not log._overlap.is_unsound:
        yield (
            f"In {closed:,} of the {len(log.rewards):,} rows the logger gave some action no "
            "chance. A policy that would take it there is counted as doing what the logger did, so "
            "keep that rule when you deploy one."
        )
    yield grounds(
        f"value of {log._outcome!r}",
        log._is_loss,
        log._sample.unit,
        log._sample.count,
        log._sample.time,
    )
    if log._origin == "declared":
        yield "The propensities were declared, not logged, and all this rests on them."
    elif log._origin == "estimated":
        yield (
            "The propensities were estimated, not logged. All this holds only if the logger chose "
            "by the file's features and the time, and by nothing else."
        )


def _winner(standings: Standings, best: Contender, show: Figures) -> Iterator[str]:
    logged, ties = standings.logged, standings.ties
    gain, verdict = standings.gain(best, logged), f"The best policy is {best.name}"
    if ties and best.kind != "learner" and all(each.kind == "learner" for each in ties):
        verdict = f"The best fixed policy is {best.name}, and no learner is shown to beat it"
    elif ties:
        verdict = f"{verdict}, in a tie with {counted(len(ties), 'other')}"
    verb = "loses" if standings.log._is_loss else "earns"
    yield (
        f"{verdict}: it {verb} {_value(standings, best, show)} a row against the logged "
        f"{_value(standings, logged, show)}, a gain of {show(gain.value)} "
        f"({show.between(gain.low, gain.high)}, allowing for the {len(standings.rivals)} policies "
        "compared)."
    )
    if ties:
        yield f"Its difference from {_names(ties)} is within the noise."
    elif len(standings.judged) > 1:
        yield "It beats every other policy that the log can judge."
    if (replay := standings.replays.get(best.name)) and replay.effective_rows >= FEW_ROWS:
        yield (
            f"From a cold start, it {verb} {show(standings.in_units(replay).value)} over its first "
            f"{replay.effective_rows:,.0f} rounds."
        )
    yield from _lapse(standings, show, best.value)
    if doubted := [each for each in standings.rivals if standings.doubt(each)]:
        yield f"It cannot judge {_names(doubted)}: see the warnings."


def _no_winner(standings: Standings, show: Figures) -> Iterator[str]:
    log, logged = standings.log, standings.logged
    earned = f"{'lost' if log._is_loss else 'earned'} {_value(standings, logged, show)} a row"
    if log._overlap.is_unsound:
        yield f"This log cannot compare policies: {_misfit(log)}"
    elif (log._overlap.available.sum(1) <= 1).mean() > 0.95:
        cause = (
            "every propensity is 1"
            if log.propensities.min() == 1
            else "its choices can be foretold"
        )
        yield (
            f"This log cannot compare policies: {cause}, so the logger all but never explored, and "
            "no other policy overlaps with it."
        )
        if log._origin == "estimated" and log._sample.time == "the file's order":
            yield "If the file has only been sorted by action, give its time as none."
    elif standings.lapses:
        yield "No policy is shown to beat the logged one in the latest rows."
        yield from _lapse(standings, show, -np.inf)
    elif standings.is_thin or not standings.judged:
        yield (
            f"This log is too thin to rank learners, or any other policies: {_scarcity(standings)}."
        )
        interval = show.between(*standings.in_units(logged.estimate)[1:3])
        yield f"The logger {earned} ({interval})."
    else:
        top = standings.judged[0]
        yield (
            f"No policy is shown to beat the logged one, which {earned}. The best of the "
            f"{len(standings.rivals)} others is {top.name}, at {_value(standings, top, show)}: a "
            f"gain of {show.gain(standings.gain(top, logged))}."
        )


def _value(standings: Standings, contender: Contender, show: Figures) -> str:
    return show(standings.in_units(contender.estimate).value)


def _lapse(standings: Standings, show: Figures, above: float) -> Iterator[str]:
    """Of the best policy that would have won, if it is worth more than `above`."""
    top = next(iter(standings.lapses), None)
    if top is not None and top.value > above:
        share, gain = standings.lapses[top]
        yield lapsed(top.name, "the logger", share, show.gain(gain))


def _misfit(log: Log) -> str:
    """The gravest group in which the weights do not average 1, and what may cause that."""
    overlap, names = log._overlap, log.action_names
    # Too much weight proves a fault. If a column tells which action was taken, it names the cause.
    is_told = not overlap.available.all()
    whole = {each.action for each in overlap.misfits if not each.columns}
    first = max(
        overlap.misfits,
        key=lambda x: (x.weight > 1, bool(x.columns) == (is_told or x.action not in whole)),
    )
    place = f"in a group of {first.rows:,} rows, told apart by {listing(first.columns)}"
    found = (
        f"its weights do not average 1. Those of {names[first.action]} average {first.weight:.3g} "
        f"{place if first.columns else 'over the whole log'}."
    )
    if overlap.stated_for is not None:
        stated, other = names[overlap.stated_for], names[1 - overlap.stated_for]
        return (
            f"{found} The propensity seems to be the probability of the action {stated} in every "
            f"row, as P(treated) is. In the rows of {other}, replace it by 1 less that."
        )
    if log._origin == "estimated":
        return f"{found} The estimated propensities do not balance the actions there."
    if first.columns and first.columns[0] in log._preparation.columns:
        return (
            f"{found} The propensities are wrong, or {first.columns[0]} was recorded after the "
            "decision: if so, drop it."
        )
    return f"{found} The propensities are wrong."


def _scarcity(standings: Standings) -> str:
    log = standings.log
    values, counts = np.unique(outcomes_of(log), return_counts=True)
    squares, rows = (log.rewards - log.rewards.mean()) ** 2, counts.sum()
    if len(values) > 2 and rows >= FEW_ROWS and squares.max() > squares.sum() / 3:
        row = int(squares.argmax())
        return (
            f"one {log._outcome} of {outcomes_of(log)[row]:,.6g}, in {log._table.row(row)}, makes "
            f"{squares.max() / squares.sum():.0%} of the variance. Check it, or cap the column"
        )
    if 2 * counts.max() > rows and standings.logged.effective_rewards < 10 * FEW_REWARDS:
        usual = values[counts.argmax()]
        return f"{rows - counts.max():,} of its {rows:,} rows have a reward other than {usual:g}"
    typical = np.median([each.effective_units for each in standings.rivals])
    return f"its {rows:,} rows count as about {typical:,.0f} for a typical policy"


def warnings(standings: Standings) -> Iterator[str]:
    """Each reason to doubt a figure, with the policies that it concerns."""
    log = standings.log
    everyone = [x for x in standings.contenders if standings.doubt(x) != "trained on these rows"]
    if few := [each for each in everyone if each.has_few_rows]:
        yield (
            f"Few effective rows, under {FEW_ROWS} or from under {FEW_UNITS} units, for "
            f"{_names(few)}."
        )
    if standings.replays and all(x.effective_rows < FEW_ROWS for x in standings.replays.values()):
        row = int(log.propensities.argmin())
        yield (
            "The replays are too short to show the cost of a cold start. They keep a share of the "
            f"rows equal to the least propensity, {log.propensities[row]:.3g} "
            f"({log._table.row(row)})."
        )
    if few := [each for each in everyone if each.has_few_rewards]:
        yield (
            f"Few rewards: under {FEW_REWARDS} rows carry the variance for {_names(few)}, so their "
            "intervals are wide and rough."
        )
    if huge := [each for each in everyone if each.is_huge]:
        worst = max(huge, key=lambda each: each.largest_weight)
        yield (
            f"A huge weight for {_names(huge)}. The largest is {worst.largest_weight:,.0f}, in "
            f"{log._table.row(worst.heaviest_row)}."
        )
    if misfits := [x for x in everyone if standings.doubt(x) == "weights do not average 1"]:
        yield (
            f"Weights do not average 1 for {_names(misfits)}, over the log or in a part of it. "
            "Either the propensities are wrong, or the logger hardly ever takes those actions "
            "there, or a feature was recorded after the decision and gives the action away."
        )
    if log._untaken:
        yield f"The logger never takes {listing(log._untaken)}, of which the log can say nothing."
    for name, policy in standings.given.items():
        if policy.strange_share:
            yield (
                f"The logger never takes {listing(policy.strangers)}, on which {name} puts "
                f"{100 * policy.strange_share:.3g}% of its probability. That part is counted as "
                "doing what the logger did."
            )
        if policy.own_rows == len(log.rewards):
            yield f"{name} was trained on these very rows. Evaluate it on a later log."
        elif policy.own_rows:
            yield (
                f"{name} was trained on {policy.own_rows:,} of these rows or on their units, and "
                f"is judged on the other {len(log.rewards) - policy.own_rows:,}."
            )
        yield from (f"For {name}, {note}." for note in policy.notes)


def leading(ranking: pd.DataFrame, most: int) -> pd.DataFrame:
    """The first rows, the first constant and learner, and every policy that is neither."""
    constants = ranking["policy"].str.startswith("always ")
    learners = ranking["estimator"] == "held_out"
    is_later = (constants & (constants.cumsum() > 1)) | (learners & (learners.cumsum() > 1))
    return ranking[~is_later | (is_later.cumsum() <= most - 4)]


def short_table(ranking: pd.DataFrame, show: Figures, noun: str) -> pd.DataFrame:
    """For people."""
    rows = leading(ranking, _SHORT).to_dict("records")
    return pd.DataFrame(
        {
            "policy": row["policy"],
            noun: show(row["value"]),
            "95% interval": show.between(row["low"], row["high"]),
            "gain": "" if row["policy"] == "logged" else show(row["gain"], "+"),
            "effective rows": f"{row['effective_rows']:,.0f}",
            "": row["standing"],
        }
        for row in rows
    )


def _names(contenders: Iterable[Contender]) -> str:
    return listing([each.name for each in contenders], 5)
