"""Figures of results, in one style. Nothing here uses pyplot or changes a global setting."""

from cbjax.plotting.audits import plot_audit, plot_growth, plot_tuned
from cbjax.plotting.instances import plot_instance
from cbjax.plotting.laws import plot_law
from cbjax.plotting.overview import plot_regret
from cbjax.plotting.slopes import plot_findings
from cbjax.plotting.theme import save, style
from cbjax.plotting.values import plot_values

__all__ = [
    "plot_audit",
    "plot_findings",
    "plot_growth",
    "plot_instance",
    "plot_law",
    "plot_regret",
    "plot_tuned",
    "plot_values",
    "save",
    "style",
]
