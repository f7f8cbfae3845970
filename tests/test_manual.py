"""The README's commands work as typed and in order, and each link of the manual leads somewhere."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from qey import cli
from qey.host.commands import completion

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "CHANGELOG.md"]


def test_the_readmes_emulated_key(tmp_path, free_port):
    blocks = re.findall(r"```sh\n(.*?)```", PAGES[0].read_text(encoding="utf-8"), re.DOTALL)
    first, second = (
        [shlex.split(line, comments=True) for line in block.splitlines()] for block in blocks[-2:]
    )
    port = str(free_port)  # 8111 may be taken
    assert second.pop(0) == ["export", "QEY_UDP=8111"]

    def start(command):
        assert command[0] == "qey"
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        env = os.environ | {"QEY_UDP": port}
        return subprocess.Popen([sys.executable, "-m", *command], cwd=tmp_path, env=env, **pipes)

    with start([*first[0], "--port", port, "--presence", "auto"]) as key:
        try:
            assert b"ready" in key.stdout.readline()
            outputs = []
            for command in second:
                process = start(command)
                output, errors = process.communicate(
                    outputs[0] if "restore" in command else b"correct horse battery\n"
                )
                assert process.returncode == 0, (command, errors)
                outputs.append(output)
        finally:
            key.kill()
    assert b"work" in output and b"files" in output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_command_and_flag_exists(page):
    script = completion.script(cli._parser(cli.COMMANDS), "fish")
    for line in re.findall(r"(?m)(?:^|`|&& )qey ([^`#\n&|]+)", page.read_text(encoding="utf-8")):
        command, *words = line.split()
        assert command in cli.COMMANDS or command == "--help", line
        assert all(word[2:] in script for word in words if word.startswith("--")), line


def test_each_page_is_in_the_readme_and_the_code_names_none_that_is_gone():
    assert all(f"docs/{page.name}" in PAGES[0].read_text(encoding="utf-8") for page in PAGES[1:-1])
    for file in [*ROOT.glob("qey/**/*.py"), *ROOT.glob("image/*.py"), *ROOT.glob("tools/**/*.py")]:
        for name in re.findall(r"docs/[\w-]+\.md", file.read_text(encoding="utf-8")):
            assert (ROOT / name).exists(), file


def anchors(page):
    text = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text(encoding="utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link
