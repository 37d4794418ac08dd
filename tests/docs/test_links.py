"""Every link between the docs leads to a file and a heading that exist."""

import re
from pathlib import Path

import pytest

TOP = Path(__file__).parents[2]
PAGES = sorted(
    [TOP / "README.md", TOP / "CHANGELOG.md", *TOP.glob("docs/**/*.md"), *TOP.glob("examples/*/README.md")]
)


def links(page):
    return re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(TOP)))
def test_links(page):
    for name, anchor in links(page):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_index_names_every_page_and_the_readme_names_the_index():
    index = TOP / "docs/README.md"
    named = {(index.parent / name).resolve() for name, _ in links(index)}
    assert {page.resolve() for page in PAGES} - named == {index.resolve(), (TOP / "README.md").resolve()}
    assert "docs/README.md" in {name for name, _ in links(TOP / "README.md")}
