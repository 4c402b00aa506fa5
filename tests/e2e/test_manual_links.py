"""The manual hangs together."""

import re

from support.machine import SOURCE

PAGES = sorted([*SOURCE.glob("*.md"), *(SOURCE / "docs").rglob("*.md")])


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.M | re.S)


def links(page):
    """Each link within the project, as a file and a heading's anchor."""
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / name).resolve() if name else page, anchor


def anchors(page):
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", prose(page), re.M)}


def test_every_link_leads_somewhere():
    assert not [f"{page.name}: {target.name}#{anchor}"
                for page in PAGES for target, anchor in links(page)
                if not target.exists() or anchor and anchor not in anchors(target)]


def test_the_readme_leads_to_every_page():
    readme = SOURCE / "README.md"
    assert set(PAGES) - {target for target, _ in links(readme)} == {readme}
