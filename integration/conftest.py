from unittest import mock

import pytest

from fastw2v.training.trainer import Trainer


@pytest.fixture
def require_fastw2v_training():
    """Fails unless fastw2v's trainer has run by the end of the test."""
    with mock.patch.object(Trainer, "train", autospec=True, side_effect=Trainer.train) as train:
        yield
    assert train.called
