"""What a file keeps of a model with absorbed effects."""

from typing import Any

from pyglm.models.absorbed.effects import FactorEffects
from pyglm.models.absorbed.factors import Dropped
from pyglm.models.absorbed.model import AbsorbedOutcome
from pyglm.models.glm.keeps import OF_ANY_FAMILY, SETTINGS
from pyglm.storage.fields import COUNT, NUMBER, TEXT, array, listed, named, record, require
from pyglm.storage.model import Keeps
from pyglm.storage.values import EXPRESSIONS, VECTOR


def _effects(**attributes: Any) -> FactorEffects:
    effects = FactorEffects(**attributes)
    by_level = [effects.values, effects.free, effects.drift, *(v.data for v in effects.levels)]
    is_whole = len(set(map(len, by_level))) == 1 and len(effects.levels) == len(effects.variables)
    require(is_whole and effects.levels, "the effects do not match their levels")
    return effects


_EFFECTS = record(
    _effects,
    {
        "variables": ("variables", EXPRESSIONS),
        "levels": ("levels", listed(VECTOR)),
        "values": ("values", array(1)),
        "free": ("free", array(2)),
        "drift": ("drift", array(1)),
    },
)
_DROPPED = record(
    Dropped,
    {
        "weightless": ("weightless", COUNT),
        "singletons": ("singletons", COUNT),
        "perfect": ("perfect", COUNT),
    },
)
KEEPS = Keeps(
    AbsorbedOutcome,
    SETTINGS,
    OF_ANY_FAMILY
    | {
        "title": ("title", TEXT),
        "arguments": ("shown_arguments", named(TEXT)),
        "level_counts": ("levels", named(COUNT)),
        "effects": ("effects", listed(_EFFECTS, list)),
        "slope_drift": ("slope_drift", array(1)),
        "dropped": ("dropped", _DROPPED),
        "measures": ("measures", named(NUMBER)),
    },
)
