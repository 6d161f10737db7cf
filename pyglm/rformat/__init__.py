"""Numbers and tables as R's console prints them at a width of 80."""

from pyglm.rformat.calls import wrap_call, wrap_formula
from pyglm.rformat.frame import Frame, Series
from pyglm.rformat.labels import labels
from pyglm.rformat.layout import display_width, matrix, named_vector, numeric_matrix
from pyglm.rformat.markup import Report, Tabular
from pyglm.rformat.numbers import as_character, format_number, format_numbers, format_p_values
from pyglm.rformat.rounding import round_to, signif, zap_small
from pyglm.rformat.tables import LEGEND, anova_table, coefficient_table, stars

__all__ = [
    "LEGEND",
    "Frame",
    "Report",
    "Series",
    "Tabular",
    "anova_table",
    "as_character",
    "coefficient_table",
    "display_width",
    "format_number",
    "format_numbers",
    "format_p_values",
    "labels",
    "matrix",
    "named_vector",
    "numeric_matrix",
    "round_to",
    "signif",
    "stars",
    "wrap_call",
    "wrap_formula",
    "zap_small",
]
