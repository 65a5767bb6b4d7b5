import pytest

from fpd.classify.classifier import Classifier


@pytest.fixture(scope="session")
def classifier():
    return Classifier()
