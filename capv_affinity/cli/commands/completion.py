"""`capv-affinity completion`. The scripts only ask the command for candidates, so they outlast an upgrade."""

import argparse
from collections.abc import Sequence
from typing import Any

from capv_affinity.cli.exits import FINE
from capv_affinity.cli.output import write

ASK = "__complete"
"""The hidden first argument with which the scripts call. When there is no candidate, they offer files."""

_SCRIPTS = {
    "bash": f"""\
_capv_affinity() {{
    local name rest
    COMPREPLY=()
    while read -r name rest; do
        COMPREPLY+=("$name")
    done < <(capv-affinity {ASK} "${{COMP_WORDS[@]:1:COMP_CWORD}}")
}}
complete -o default -F _capv_affinity capv-affinity
""",
    "zsh": f"""\
#compdef capv-affinity
_capv-affinity() {{
    local -a candidates=(${{(f)"$(capv-affinity {ASK} "${{(@)words[2,CURRENT]}}")"}})
    if (( $#candidates )); then
        candidates=("${{(@)candidates/$'\\t'/:}}")
        _describe capv-affinity candidates
    else
        _files
    fi
}}
if [[ $funcstack[1] == _capv-affinity ]]; then _capv-affinity; else compdef _capv-affinity capv-affinity; fi
""",
    "fish": f"""\
function __capv_affinity
    set -l word (commandline --current-token)
    capv-affinity {ASK} (commandline --current-process --tokenize --cut-at-cursor)[2..] "$word" | string match '*'
    or __fish_complete_path "$word"
end
complete --command capv-affinity --no-files --arguments '(__capv_affinity)'
""",
}


def register(commands: Any) -> None:
    summary = "print a script that completes commands and options in a shell"
    parser = commands.add_parser("completion", help=summary, description=summary)
    parser.set_defaults(command=completion)
    parser.add_argument("shell", choices=_SCRIPTS)


def completion(options: argparse.Namespace) -> int:
    write(_SCRIPTS[options.shell])
    return FINE


def answer(parser: argparse.ArgumentParser, words: Sequence[str]) -> int:
    """`words` end with the one under the cursor."""
    *before, current = words or [""]
    found = {name: text for name, text in _candidates(parser, before, current).items() if name.startswith(current)}
    write("".join(f"{name}\t{text}\n" if text else f"{name}\n" for name, text in found.items()))
    return FINE


def _candidates(parser: argparse.ArgumentParser, before: Sequence[str], current: str) -> dict[str, str]:
    """argparse has no public way to list what a parser takes."""
    actions = [action for action in parser._actions if action.help != argparse.SUPPRESS]
    commands = next((action for action in actions if isinstance(action, argparse._SubParsersAction)), None)
    if commands and before:
        return _candidates(commands.choices[before[0]], before[1:], current) if before[0] in commands.choices else {}
    options = {name: action for action in actions for name in action.option_strings}
    if before and before[-1] in options and options[before[-1]].nargs != 0:
        return dict.fromkeys(map(str, options[before[-1]].choices or ()), "")
    if current.startswith("-"):
        return {name: (action.help or "") % vars(action) for name, action in options.items()}
    if commands:
        return {action.dest: action.help or "" for action in commands._choices_actions}
    return {str(choice): "" for action in actions if not action.option_strings for choice in action.choices or ()}
