"""What a log says, and what it cannot say, in sentences."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from cbjax.logs.contenders import FEW_REWARDS, FEW_ROWS, Contender
from cbjax.logs.log import units_of
from cbjax.logs.standings import Standings
from cbjax.words.amounts import Figures, counted, listing

METHOD = (
    "A fixed policy's value is its snips estimate. A learner's is its mean reward in a replay, "
    "from a cold start, so it includes the cost of learning. Intervals are 95%, and take the rows "
    "as independent. Those of gains are paired by row, and allow for the number of policies "
    "compared. Only the actions in the log are covered."
)
ESTIMATORS = (
    "ips weights each reward by the policy's probability over the propensity, and snips divides "
    "that by the mean weight. dm trusts a model of the reward, fitted on other rows, and dr "
    "corrects dm by the weighted errors. The intervals of dm and of clipped estimates promise no "
    "coverage: they ignore the bias of the model and of the clipping."
)
_SHORT = 8


def figures_for(standings: Standings) -> Figures:
    """Digits to suit the best policy's interval."""
    estimate, units = (standings.winner or standings.logged).estimate, units_of(standings.log)
    scale = max(abs(estimate.value), estimate.high - estimate.low) or units.high - units.low
    return Figures(estimate.high - estimate.value, scale)


def answer(standings: Standings) -> Iterator[str]:
    """The verdict first."""
    show, logged, best = figures_for(standings), standings.logged, standings.winner
    earned, learners = show(logged.value), standings.of_kind("learner")
    if best is not None:
        gain, ties = standings.gain(best, logged), standings.ties
        verdict = f"The best policy is {best.name}"
        if ties and best.kind != "learner" and set(ties) <= set(learners):
            verdict = f"The best fixed policy is {best.name}, and no learner is shown to beat it"
        elif ties:
            verdict = f"{verdict}, in a tie with {counted(len(ties), 'other')}"
        yield (
            f"{verdict}: it earns {show(best.value)} a row against the logged {earned}, a gain of "
            f"{show(gain.value)} ({show.between(gain.low, gain.high)}, allowing for the "
            f"{len(standings.rivals)} policies compared)."
        )
        if ties:
            yield f"Its lead over {_names(ties)} is within the noise."
        elif len(standings.judged) > 1:
            yield "It beats every other policy that the log can judge."
        yield from _learning(standings, show)
        if all(each.has_few_rows or each.has_few_rewards for each in learners) and learners:
            yield f"The log is too thin to rank learners: {_replays(learners)}."
    elif (standings.log.propensities == 1).all():
        yield (
            "This log cannot compare policies: every propensity is 1, so the logger never explored "
            "and no other policy overlaps with it. Only dm gives a figure, on a model's word alone."
        )
    elif standings.is_thin:
        yield (
            "This log is too thin to rank learners, or any other policies: "
            f"{_rewards(standings)}{f', and {_replays(learners)}' if learners else ''}."
        )
        yield f"The logger earned {earned} a row ({show.between(*logged.estimate[1:3])})."
    elif standings.is_misfit or not standings.judged:
        yield (
            "This log cannot compare policies: its weights do not average 1, so the propensities "
            "are wrong, or the logger never takes some actions in some contexts."
        )
    else:
        top = standings.judged[0]
        gain = standings.gain(top, logged)
        yield (
            f"No policy is shown to beat the logged one, which earned {earned} a row. The best of "
            f"the {len(standings.rivals)} others is {top.name}, at {show(top.value)}: a gain of "
            f"{show.gain(gain)}."
        )
    if standings.log._origin == "declared":
        yield "The propensities were declared, not logged, and all this rests on them."
    elif standings.log._origin == "estimated":
        yield (
            "The propensities were estimated, not logged. All this holds only if the logger chose "
            "by the file's features and nothing else, and the intervals do not cover that."
        )
    if doubted := [each for each in standings.rivals if best and standings.doubt(each)]:
        yield f"It cannot judge {_names(doubted)}: see the warnings."


def _learning(standings: Standings, show: Figures) -> Iterator[str]:
    """The best learner against the best constant."""
    learner, constant = (
        next((each for each in standings.judged if each.kind == kind), None)
        for kind in ("learner", "constant")
    )
    if learner and constant:
        gain, rounds = standings.gain(learner, constant), learner.estimate.effective_rows
        yield (
            f"The best learner, {learner.name}, earns {show(learner.value)} over its first "
            f"{rounds:,.0f} rounds: {show.gain(gain)} against {constant.name}."
        )


def _rewards(standings: Standings) -> str:
    values, counts = np.unique(standings.log.rewards, return_counts=True)
    rows, usual = counts.sum(), values[counts.argmax()]
    if 2 * counts.max() > rows:
        return f"{rows - counts.max():,} of its {rows:,} rows have a reward other than {usual:g}"
    typical = np.median([each.estimate.effective_rows for each in standings.rivals])
    return f"its {rows:,} rows count as about {typical:,.0f} for a typical policy"


def _replays(learners: list[Contender]) -> str:
    rounds = round(np.mean([each.estimate.effective_rows for each in learners]))
    return f"a replay keeps about {counted(rounds, 'round')}"


def warnings(standings: Standings) -> Iterator[str]:
    """Each reason to doubt a figure, with the policies that it concerns."""
    log, everyone = standings.log, standings.contenders
    learners = standings.of_kind("learner")
    if few := [each for each in everyone if each.has_few_rows]:
        yield f"Few effective rows, under {FEW_ROWS}, for {_names(few)}."
    if learners and all(each.has_few_rows for each in learners):
        row = int(log.propensities.argmin())
        yield (
            f"A replay keeps only a share of the rows equal to the least propensity, which is "
            f"{log.propensities[row]:.3g} ({log._table.row(row)})."
        )
    if few := [each for each in everyone if each.has_few_rewards]:
        yield (
            f"Few rewards: under {FEW_REWARDS} rows carry the variance for {_names(few)}. Their "
            "intervals may cover the truth far less often than 95%."
        )
    if huge := [each for each in everyone if each.is_huge]:
        worst = max(huge, key=lambda each: each.largest_weight)
        share = worst.largest_weight / (worst.mean_weight * len(log.rewards))
        yield (
            f"A huge weight for {_names(huge)}. The largest is {worst.largest_weight:,.0f}, in "
            f"{log._table.row(worst.heaviest_row)}: {share:.0%} of all the weight of {worst.name}."
        )
    if misfits := [each for each in everyone if each.is_misfit]:
        means = listing([f"{each.name} ({each.mean_weight:.3g})" for each in misfits], 5)
        yield (
            f"Weights do not average 1 for {means}. Either the propensities are wrong, or there "
            "are contexts in which the logger never takes those actions, or hardly ever, or a "
            "feature gives the logged action away: drop any that was recorded after the decision."
        )
    if log._untaken:
        yield f"The logger never takes {listing(log._untaken)}, of which the log can say nothing."
    for name, policy in standings.given.items():
        if share := policy.probs[:, -1].mean():
            yield (
                f"The logger never takes {listing(policy.strangers)}, on which {name} puts "
                f"{100 * share:.3g}% of its probability."
            )
        if policy.is_trained_here:
            yield (
                f"{name} was trained on these very rows, so its figures are optimistic and it is "
                "not ranked. Evaluate it on a later log."
            )
        elif policy.is_saved:
            yield f"If {name} was trained on some of these rows, its figures are optimistic."
        yield from (f"For {name}, {note}." for note in policy.notes)


def leading(ranking: pd.DataFrame, most: int) -> pd.DataFrame:
    """The first rows, the first constant and learner, and every policy that is neither."""
    constants = ranking["policy"].str.startswith("always ")
    learners = ranking["estimator"] == "replay"
    is_later = (constants & (constants.cumsum() > 1)) | (learners & (learners.cumsum() > 1))
    return ranking[~is_later | (is_later.cumsum() <= most - 4)]


def short_table(ranking: pd.DataFrame, show: Figures) -> pd.DataFrame:
    """For people."""
    rows = leading(ranking, _SHORT).to_dict("records")
    return pd.DataFrame(
        {
            "policy": row["policy"],
            "reward": show(row["value"]),
            "95% interval": show.between(row["low"], row["high"]),
            "gain": "" if row["policy"] == "logged" else show(row["gain"], "+"),
            "effective rows": f"{row['effective_rows']:,.0f}",
            "": row["standing"],
        }
        for row in rows
    )


def _names(contenders: Iterable[Contender]) -> str:
    return listing([each.name for each in contenders], 5)
