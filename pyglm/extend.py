"""The names for writing a model of your own. docs/adding-a-model.md has a worked example."""

from pyglm.arrays import Floats
from pyglm.blocks.classes import class_response, class_shares
from pyglm.blocks.numbers import Numbers
from pyglm.design.parts import ModelFormula, TwoPartFormula
from pyglm.export.r_code import RCall
from pyglm.inference.tests import Tests
from pyglm.interface.call import Call
from pyglm.interface.model import Fault, Model
from pyglm.interface.parameters import Derivatives, Inputs
from pyglm.likelihood.model import LikelihoodModel
from pyglm.likelihood.rows import Average, RowLikelihood, RowTerms
from pyglm.results.classes import CLASS_KINDS, ClassResult
from pyglm.results.model_type import ModelType
from pyglm.results.registry import MODELS, register
from pyglm.results.result import Result
from pyglm.results.summary import Summary
from pyglm.storage import fields
from pyglm.storage.model import Keeps

__all__ = [
    "CLASS_KINDS",
    "MODELS",
    "Average",
    "Call",
    "ClassResult",
    "Derivatives",
    "Fault",
    "Floats",
    "Inputs",
    "Keeps",
    "LikelihoodModel",
    "Model",
    "ModelFormula",
    "ModelType",
    "Numbers",
    "RCall",
    "Result",
    "RowLikelihood",
    "RowTerms",
    "Summary",
    "Tests",
    "TwoPartFormula",
    "class_response",
    "class_shares",
    "fields",
    "register",
]
