from .experiments.accuracy.estimands import Estimands as Estimands
from .experiments.accuracy.experiment import AccuracyExperiment as AccuracyExperiment
from .experiments.accuracy.methods import Scores as Scores
from .experiments.accuracy.truth import true_accuracy as true_accuracy
from .planning.plan import plan as plan
from .scenarios.cohort import simulate_cohort as simulate_cohort
from .simulation import simulate as simulate
