"""Options of the activity analysis."""

from birdbin.options.base import Fdr
from birdbin.options.columns import ElementColumns
from birdbin.options.controls import NegativeControls
from birdbin.options.design import ContrastOptions


class ActivityOptions(ElementColumns, ContrastOptions, NegativeControls):
    """The column roles, the negative controls, and the design of a change in activity."""

    fdr: Fdr = 0.05
