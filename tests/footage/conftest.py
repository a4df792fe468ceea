import pytest

from latent_augment.footage.load import load_footage


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def load(tmp_path, data):
    """Loads `data`, with boxes if their file's text is given."""

    def load(boxes=None, name="boxes.csv", **options):
        if boxes is not None:
            (tmp_path / name).write_text(boxes, encoding="utf-8")
            options["boxes"] = tmp_path / name
        return load_footage([data], cache=tmp_path / "cache", progress=False, **options)

    return load
