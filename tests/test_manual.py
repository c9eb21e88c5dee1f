"""What can be checked in the manual without running it. services/test_manual.py runs it."""

import re
from urllib.parse import urlsplit

import pytest
import typer
from support import manual
from support.lab import CHECKOUT

from seatrial.campaign.config import Config
from seatrial.cli import app

pytestmark = pytest.mark.parametrize("page", manual.PAGES)


def anchors(page):
    found = manual.tokens(page)
    titles = (found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_no_command_hides_in_a_block_that_is_not_run(page):
    for block in manual.blocks(page):
        if not block.file and block.language not in ("sh", "yaml", "python"):
            assert block.language in ("", "text", "toml"), block.place
            assert not re.search(r"^\W*(seatrial|snakemake|make|python3?) [\w./-]+( |$)", block.text, re.M), block.place


def mentions(page):
    lines = [line for block in manual.blocks(page) if block.language == "sh" for line in block.lines()]
    return [*lines, *(code.content for code in manual.inline(page, "code_inline"))]


def test_each_script_and_make_target_that_is_mentioned_exists(page):
    for text in mentions(page):
        if target := re.match(r"make ([a-z-]+)", text):
            assert f"\n{target[1]}:" in (CHECKOUT / "Makefile").read_text(), text
        if script := re.search(r"benchmarks/[\w/]+\.\w+", text):
            source = (CHECKOUT / script[0]).read_text()
            assert all(f'"{option}"' in source for option in re.findall(r"--[\w-]+", text)), text


def test_each_command_that_is_mentioned_has_the_options_that_it_is_given(page):
    for text in mentions(page):
        if mention := re.search(r"(?:^|[ /])seatrial ([a-z-][^#|;&>]*)", text):
            command, words = typer.main.get_command(app), mention[1].split()
            while hasattr(command, "commands") and words and not words[0].startswith("-"):
                assert words[0] in command.commands, text
                command = command.commands[words.pop(0)]
            known = {"-h", "--help", *(name for each in command.params for name in each.opts)}
            assert {word.partition("=")[0] for word in words if re.match("--?[a-z]", word)} <= known, text


def test_each_config_is_valid_as_it_is_written(page):
    for block in manual.blocks(page):
        for _, settings in block.configs() if block.language == "yaml" else ():
            Config.model_validate({"workloads": ["nbody"]} | settings)


def test_each_link_leads_somewhere(page):
    links = [each.attrs["href"] for each in manual.inline(page, "link_open")]
    for link in map(urlsplit, [*links, *(each.attrs["src"] for each in manual.inline(page, "image"))]):
        if not link.scheme:
            target = (CHECKOUT / page).parent / link.path if link.path else CHECKOUT / page
            assert target.exists(), link.geturl()
            assert not link.fragment or link.fragment in anchors(target), link.geturl()
