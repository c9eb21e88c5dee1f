"""The manual's pages, and the code in them."""

import re
from dataclasses import dataclass

import yaml
from markdown_it import MarkdownIt
from support.lab import CHECKOUT

PAGES = [
    "README.md",
    "config/README.md",
    *sorted(str(page.relative_to(CHECKOUT)) for page in CHECKOUT.glob("docs/**/*.md")),
]


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    """Empty for an indented block, or a fence that names none."""
    file: str | None
    """From `title="..."`: the file that the reader is to save it as."""
    text: str

    def lines(self):
        """A shell block's commands and comments."""
        return [line for line in self.text.replace("\\\n", "").splitlines() if line.strip()]

    def configs(self):
        """A YAML block's settings. Lines that all set the same key are alternatives."""
        lines = self.lines()
        is_choice = len({line.partition(":")[0] for line in lines}) == 1
        return [(text, yaml.safe_load(text)) for text in (lines if is_choice else [self.text])]


def tokens(page):
    return MarkdownIt().enable("table").parse((CHECKOUT / page).read_text(encoding="utf-8"))


def blocks(page):
    for token in tokens(page):
        if token.type in ("fence", "code_block"):
            title = re.search(r'title="(.+?)"', token.info)
            yield Block(f"{page}:{token.map[0] + 1}", token.info.partition(" ")[0], title and title[1], token.content)


def inline(page, kind):
    return [child for token in tokens(page) for child in token.children or () if child.type == kind]
