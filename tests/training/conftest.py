import pytest
import synthetic

from latent_augment.training import train


@pytest.fixture(scope="session")
def balls(tmp_path_factory):
    """Turning balls that fill the frame, with a cache beside them."""
    return synthetic.write_footage(tmp_path_factory.mktemp("footage") / "balls", clips=6, frames=10, step=8)


@pytest.fixture
def quick(balls, tmp_path):
    """Trains for a few iterations, into a file of the given name."""

    def run(name="model.safetensors", **options):
        defaults = {"iterations": 4, "accelerator": "cpu", "cache": balls.parent / "cache", "progress": False}
        return train(balls, tmp_path / name, **defaults | options)

    return run
