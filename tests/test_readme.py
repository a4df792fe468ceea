import re
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "weights/faces.md", *sorted((ROOT / "docs").glob("*.md"))]
SNIPPETS = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("snippet", SNIPPETS, ids=["torchvision", "albumentations"])
def test_the_snippet_moves_the_portrait(snippet, monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    exec(snippet.replace("p=0.5", "p=1"), names)
    before, after = np.asarray(names["image"]), np.asarray(names["turned"])
    assert after.shape == before.shape
    assert 0.01 < (after != before).mean() < 0.3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
