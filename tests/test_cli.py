"""What all commands share: examples, completion, and output in any encoding."""

import os
import shlex
import subprocess

import pytest

from qey import cli
from qey.host.commands import completion
from qey.host.commands.examples import EXAMPLES
from tests.support.commands import qey

# For each shell: a program that prints what Tab offers after the words in $LINE.
PRESS_TAB = {
    "bash": """
        eval "$(<script)"
        read -ra COMP_WORDS <<<"$LINE"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        $(complete -p qey | sed 's/.*-F \\([^ ]*\\).*/\\1/'); echo "${COMPREPLY[@]}"
    """,
    "fish": "source ./script; complete --do-complete $LINE",
    "zsh": """
        zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell 'autoload compinit; compinit -D -u; eval "$(<script)"; qey() { echo "<$*>" }'
        zpty -w shell "$LINE"$'\\t'; zpty -w shell exit; zpty -r shell
    """,
}


def test_each_commands_help_has_an_example_that_it_accepts():
    parser = cli._parser(cli.COMMANDS)
    for each in list(completion.parsers(parser))[1:]:
        assert f"\n  {each.prog}" in each.format_help().partition("\nexample")[2], each.prog
    for example in EXAMPLES:
        assert parser.parse_args(shlex.split(example)[1:]).run


@pytest.mark.skipif(os.name == "nt", reason="These shells need Unix.")
@pytest.mark.parametrize("shell", completion.SHELLS)
def test_tab_completes_commands_flags_and_files(shell, tmp_path):
    (tmp_path / "script").write_text(qey("completion", shell).stdout, encoding="utf-8")
    (tmp_path / "key.backup").touch()
    for line, word in [
        ("qey passk", "passkeys"),
        ("qey ssh new --tou", "--touch-lasts"),
        ("qey restore key.b", "key.backup"),
    ]:
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "LINE": line, "TERM": "xterm"}
        command = [shell, "-c", PRESS_TAB[shell]]
        done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, timeout=120)
        assert word.encode() in done.stdout, done


def test_a_name_outside_the_outputs_encoding_is_spelt_out(emulate, tmp_path):
    key = emulate()
    key.passkey()
    key.emulator.unplug()
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = qey(
        "backup", tmp_path / "钥", "--state", tmp_path / "key", input="a passphrase!", env=env
    )
    assert done.returncode == 0 and "\\u94a5" in done.stdout, done.stderr
