"""Maximum likelihood in slow motion: the likelihood, three ways to climb it, and simulation.

Each function takes `(formula, data, family=binomial)`, and `glm`'s `weights`, `offset`, `subset`,
`contrasts` and `env`.

>>> from pyglm import datasets, teaching
>>> climb = teaching.newton("A ~ hours", datasets.load("study_hours"))
>>> climb.coefficients.round(4).tolist()
[-5.6555, 0.2078]
"""

from pyglm.teaching.ascent import Ascent, gradient_ascent, newton
from pyglm.teaching.grid import GridSearch, grid_search
from pyglm.teaching.log_likelihood import LogLikelihood, likelihood
from pyglm.teaching.population import simulate
from pyglm.teaching.study import SamplingStudy, sampling_study

__all__ = [
    "Ascent",
    "GridSearch",
    "LogLikelihood",
    "SamplingStudy",
    "gradient_ascent",
    "grid_search",
    "likelihood",
    "newton",
    "sampling_study",
    "simulate",
]
