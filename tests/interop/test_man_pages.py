"""The installed man pages and completions, read by man and by the shells, against --help."""

import re

import pytest

from support.machine import PROGRAMS, SOURCE

SHARE = PROGRAMS.parent / "share"
NAMES = ["chock", "chockctl", "chock-agentd", "chock-policyd"]

# Each reads command lines, and prints on one line what completes each.
BASH = f"""
source {SHARE}/bash-completion/completions/$1
while IFS= read -r line; do
    read -ra COMP_WORDS <<<"$line"
    [[ $line != *' ' ]] || COMP_WORDS+=('')
    COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
    "$(complete -p "$1" | awk '{{ print $(NF - 1) }}')"
    echo "${{COMPREPLY[*]}}"
done
"""
FISH = f"""
source {SHARE}/fish/vendor_completions.d/$argv[1].fish
while read line
    echo (complete --do-complete "$line" | string replace --regex '\\t.*' '')
end
"""
# zsh completes only at a terminal, so a second one is typed at, and tells what it would offer.
ZSH = f"""
cat >setup <<'END'
fpath=({SHARE}/zsh/site-functions $fpath)
autoload compinit && compinit -u -D
compadd() {{
    local -a offered
    [[ ${{@[1,(i)(-|--)]}} == *-[OAD]\\ * ]] || builtin compadd -O offered "$@"
    print -rn -- " $offered" >>~/offered
    builtin compadd "$@"
}}
try() {{ zle complete-word; BUFFER=; print >>~/offered; print FINI''SHED; }}
unsetopt auto_list
zle -N try && bindkey '^T' try
print STAR''TED
END
zmodload zsh/zpty
zpty inner zsh -f -i
zpty -w inner 'source setup'
zpty -r inner output '*STARTED*'
while IFS= read -r line; do
    zpty -w -n inner "$line"$'\\C-t'
    zpty -r inner output '*FINISHED*'
done
zpty -d inner
cat offered
"""
SHELLS = {"bash": ["bash", "-c", BASH, "bash"], "fish": ["fish", "--no-config", "-c", FISH],
          "zsh": ["zsh", "-f", "-c", ZSH]}


def commands(machine, *words):
    """Each command's words, subcommands and options."""
    text = machine.run(*words, "--help").stdout
    listed = re.search(r"^Commands:\n(.*?)\n\n", text, re.M | re.S)
    children = re.findall(r"^  (\S+)", listed[1], re.M) if listed else []
    yield " ".join(words), set(children), set(re.findall(r"^  (--[\w-]+)", text, re.M))
    for child in children:
        yield from commands(machine, *words, child)


def manual(machine, name):
    result = machine.run("man", "--warnings", "--no-hyphenation", "--manpath", SHARE / "man", name,
                         env={"MANWIDTH": "200"})
    assert result.stderr == ""
    return result.stdout


@pytest.mark.parametrize("name", NAMES)
def test_the_man_page_has_every_command_with_its_options(machine, name):
    pieces = re.split(rf"^   ({name}(?: .*)?)\n", manual(machine, name), flags=re.M)
    sections = dict(zip(pieces[1::2], pieces[2::2]))
    expected = {words: options - {"--help", "--version"}
                for words, _, options in commands(machine, name)}
    if not expected[name]:
        del expected[name]
    assert set(sections) == set(expected)
    for words, options in expected.items():
        for option in options:
            assert re.search(rf"^ +{option}\b", sections[words], re.M), (words, option)


def test_the_policy_page_has_every_field_and_action_of_the_reference(machine):
    reference = (SOURCE / "docs/policy.md").read_text().split("## config.zon")[0]
    page = manual(machine, "chock.zon")
    cells = " ".join(re.findall(r"^\| (`.*?) \|", reference.split("\n## Rules\n")[1], re.M))
    names = re.findall(r"`(\.[a-z_.]+|[a-z]+\.[a-z_.]*[A-Za-z_.]+)`", cells)
    assert len(names) > 40 and [name for name in names if name not in page] == []
    example = re.search(r"^ +\.\{\n.*?\n\n", page, re.M | re.S)[0]
    machine.project({"chock.zon": example})
    machine.run("chock", "policy", "check")


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shell", SHELLS)
def test_a_shell_completes_every_command_and_option(machine, shell, name):
    expected = {}
    for words, children, options in commands(machine, name):
        expected[f"{words} --"] = options
        if children:
            expected[f"{words} "] = children
    lines = machine.run(*SHELLS[shell], name, input="\n".join(expected) + "\n").stdout.splitlines()
    assert dict(zip(expected, (set(line.split()) for line in lines))) == expected
