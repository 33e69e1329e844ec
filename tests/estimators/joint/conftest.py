import pytest

from estimators import fit_joint_model
from simstudy.examples import load_example


@pytest.fixture
def pbc():
    return load_example("pbc_subjects"), load_example("pbc_visits")


@pytest.fixture(scope="session")
def fit_b():
    tables = load_example("pbc_subjects"), load_example("pbc_visits")
    return fit_joint_model(*tables, "log_bili ~ age + sex + time + time:age", "age + drug")
