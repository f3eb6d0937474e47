import re

import pytest

from sandboxlib import ROOT
from tests.docs.pages import PAGES

README = PAGES[ROOT / "README.md"]


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = (page.path.parent / path).resolve() if path else page.path
    return target.exists() and (not anchor or (target in PAGES and anchor in PAGES[target].anchors))


@pytest.mark.parametrize("page", PAGES.values(), ids=str)
def test_relative_links_and_their_anchors_resolve(page):
    assert [link for link in page.links if "://" not in link and not leads_somewhere(page, link)] == []


def test_every_page_is_in_the_readmes_table():
    rows = (line for line in README.path.read_text().splitlines() if line.startswith("| ["))
    listed = {ROOT / link for row in rows for link in re.findall(r"\((docs/[^)#]+)\)", row)}

    assert listed == PAGES.keys() - {README.path}


@pytest.mark.parametrize("page", PAGES.values(), ids=str)
def test_a_path_in_a_sentence_exists(page):
    ours = re.compile(r"(\.ci|\.github|capv_affinity|charts|crds|deploy|examples|hack|schemas|tests)/\S*")

    assert [span for span in page.spans if ours.fullmatch(span) and not (ROOT / span).exists()] == []
