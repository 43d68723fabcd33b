"""Every link in the manual, and every page that the source names, leads somewhere."""

import re
import subprocess
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

REPOSITORY = Path(__file__).parents[1]
PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    found = tokens(page)
    titles = (found[index + 1].content for index, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    """Yield the file and the anchor of each relative link or image."""
    for child in (child for token in tokens(page) for child in token.children or []):
        address = urlsplit(child.attrs.get("href") or child.attrs.get("src") or "other:")
        if not address.scheme:
            yield (page.parent / unquote(address.path) if address.path else page).resolve(), address.fragment


def broken(page):
    return [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    assert broken(page) == []


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b`, c\n[1](#a-b-c) [2](#d) ![3](e.svg)\n\n| f |\n|---|\n| [4](g.md) |\n")
    assert broken(page) == ["page.md#d", "e.svg#", "g.md#"]


def test_every_page_and_picture_is_linked_from_another():
    linked = {file for page in PAGES for file, _ in links(page) if file != page.resolve()}
    files = {file.resolve() for file in (REPOSITORY / "docs").rglob("*.*")}
    assert files - linked == set()


def test_the_pages_that_the_source_names_exist(require):
    require((REPOSITORY / ".git").exists(), "a git checkout")
    search = ["git", "grep", "-IohE", r"(^|[^/[:alnum:]]|\.\./)docs/[[:alnum:]/_-]+\.(md|svg|png)"]
    found = subprocess.run(search, cwd=REPOSITORY, capture_output=True, text=True, check=True).stdout
    assert [path for path in set(re.findall(r"docs/\S+", found)) if not (REPOSITORY / path).exists()] == []
