import pytest

from latent_augment.files.atomic import atomic_write


def test_the_path_holds_the_old_file_until_the_new_one_is_whole(tmp_path):
    path = tmp_path / ("long" * 62)
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
    with atomic_write(path) as file:
        file.write(b"new")
        assert path.read_text() == "old"
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "new")
