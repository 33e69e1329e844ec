from .errors import InputError as InputError
from .accuracy.censoring import GivenWeights as GivenWeights
from .accuracy.censoring import KaplanMeierCensoring as KaplanMeierCensoring
from .accuracy.dynamic import dynamic_accuracy as dynamic_accuracy
from .accuracy.result import Accuracy as Accuracy
