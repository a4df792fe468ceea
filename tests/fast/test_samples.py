import numpy as np
import pytest
import torch

from latent_augment.geometry.views import point_samples


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_numpy_takes_the_same_pixels_as_torch(channels, layout):
    images = torch.rand(3, channels, 40, 120).bfloat16().contiguous(memory_format=layout)[1:, ..., ::2]
    images[0, 0, ::3, ::3], images[1, 0, 5] = torch.nan, torch.inf
    at = np.array([1, 0, 1]), np.float32([[0, -10, 60], [-7.5, 3, 33.3], [50, 30, 999]])
    assert np.array_equal(point_samples(images.float(), *at, 16), point_samples(images, *at, 16))
