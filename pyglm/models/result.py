"""The result of `glm`, put together from its parts."""

from pyglm.models.analysis import Analysis
from pyglm.models.diagnostics import Diagnostics
from pyglm.models.plotting import Plotting
from pyglm.models.reporting import Reporting
from pyglm.models.simulation import Simulation


class GLMResult(Analysis, Diagnostics, Simulation, Plotting, Reporting):
    """A fitted model. It never changes, and it prints as R prints a fit.

    Values for each row are Series or frames under the index of the rows used; from a Dask frame
    they are lazy Dask collections. In the examples of its methods, `fit` is this one:

    >>> from pyglm import glm, binomial, datasets
    >>> birthwt = datasets.load("birthwt")
    >>> fit = glm("low ~ age", birthwt, family=binomial)
    >>> fit.nobs
    189
    """
