import numpy as np

from fpd.ridges.mask import weightiest_patch


def test_a_sure_patch_is_kept_before_a_larger_doubtful_one():
    weights = np.zeros((20, 40), np.float32)
    weights[2:18, 2:20] = 0.2
    weights[5:15, 25:35] = 0.9
    sure = weights > 0.5
    weights[9, 30] = 0  # a hole
    assert np.array_equal(weightiest_patch(weights > 0, weights), sure)


def test_no_cells_give_no_patch():
    assert not weightiest_patch(np.zeros((4, 4), bool), np.ones((4, 4), np.float32)).any()
