"""The `completion` command, which prints a shell's Tab completion script."""

import click
from click.shell_completion import get_completion_class

from glueman.cli.output import write_document

# Bash also splits words at "=" and ":", which would break up --format=ldif, conditions and URLs.
# This wrapper joins such words again before it calls click's completion function.
_BASH_WRAPPER = """
_glueman_join_words() {
    local words=() remainder=$COMP_LINE word
    for word in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
        if ((${#words[@]})) && [[ $remainder != [[:space:]]* ]]; then
            words[-1]+=$word
        else
            words+=("$word")
        fi
        remainder=${remainder#*"$word"}
    done
    local COMP_WORDS=("${words[@]}") COMP_CWORD=$((${#words[@]} - 1))
    _glueman_completion "$1"
}
complete -o nosort -F _glueman_join_words glueman
"""


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the Tab completion script for a shell.

    \b
    In ~/.bashrc:                   eval "$(glueman completion bash)"
    In ~/.zshrc, after compinit:    eval "$(glueman completion zsh)"
    In ~/.config/fish/config.fish:  glueman completion fish | source
    """
    completion_class = get_completion_class(shell)
    assert completion_class
    script = completion_class(context.find_root().command, {}, "glueman", "_GLUEMAN_COMPLETE").source()
    if shell == "bash":
        script += _BASH_WRAPPER
    write_document([script])
