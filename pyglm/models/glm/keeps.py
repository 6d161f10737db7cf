"""What a file keeps of a GLM, and of the models that are built on one."""

from pyglm.models.glm.outcome import FamilyOutcome
from pyglm.storage.family import FAMILY
from pyglm.storage.fields import COUNT, FLAG, NUMBER, Fields, array, optional
from pyglm.storage.model import Keeps

SETTINGS: Fields = {"family": ("family", FAMILY)}
OF_ANY_FAMILY: Fields = SETTINGS | {
    "known_dispersion": ("has_known_dispersion", FLAG),
    "null_deviance": ("null_deviance", NUMBER),
    "null_df": ("df_null", COUNT),
}
STATISTICS: Fields = OF_ANY_FAMILY | {
    "boundary": ("solution.on_boundary", FLAG),
    "residual_quartiles": ("residual_quartiles", optional(array(1))),
    "column_means": ("column_means", array(1)),
}
OF_A_GLM = Keeps(FamilyOutcome, SETTINGS, STATISTICS)
