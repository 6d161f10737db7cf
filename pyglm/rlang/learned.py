"""What a formula learns from all the rows, and then applies to any rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from pyglm.frames.vectors import Vector
from pyglm.rlang.syntax import Call, Name, Node


@dataclass(eq=False)
class Learned:
    types: dict[str, Vector] = field(default_factory=dict)
    """For each column that was read, an empty vector of its type."""
    env_is_per_row: dict[str, bool] = field(default_factory=dict)
    """For each entry of `env` that was read, whether it has a value for each row."""
    env_types: dict[str, Vector] = field(default_factory=dict)
    """The type of such an entry, if it holds dates or durations."""
    values: dict[str, Any] = field(default_factory=dict)
    """Levels, means and knots, each under a key that holds the label of its expression."""
    summaries: dict[str, Vector] = field(default_factory=dict)
    """The result of each call of a user's function that summarizes the rows."""
    result_types: dict[str, Vector] = field(default_factory=dict)
    """The type that each other such call returns, which partitions must agree on."""
    is_row_wise: dict[str, bool] = field(default_factory=dict)
    """Whether each such call gives a row the same value whatever the other rows are."""

    def copy(self) -> "Learned":
        return Learned(*map(dict.copy, vars(self).values()))

    def about(self, variables: Iterable[Node]) -> "Learned":
        """Only what these variables need."""
        nodes = [node for variable in variables for node in variable.walk()]
        names = {node.name for node in nodes if isinstance(node, Name)}
        calls = {node.label for node in nodes if isinstance(node, Call)}
        computed = {f" {node.label} " for node in nodes if node.children or node.label in calls}
        keys = {key for key in self.values if any(label in f" {key} " for label in computed)}
        wanted = (names, names, names, keys, calls, calls, calls)
        pairs = zip(vars(self).values(), wanted, strict=True)
        return Learned(*({k: v for k, v in known.items() if k in own} for known, own in pairs))
