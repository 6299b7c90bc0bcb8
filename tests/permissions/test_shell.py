import os
import random
import shutil
import subprocess
import sysconfig

import pytest

from keel.permissions.sensitive_files import is_secret_file
from keel.permissions.shell.analysis import analyse_command
from tests.survival.sizes import SEED, size

SECRET = "planted-7f3a"


def git(folder, *arguments):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True).strip()


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home").resolve()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(folder))
        patch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
        patch.setenv("PLANTED", SECRET)
        yield folder


@pytest.fixture(scope="module")
def project(home):
    """The first of its two commits holds the secret files."""
    root = home / "project"
    for name, text in {
        "a.txt": "one\n",
        "b c.txt": "two\n",
        "data.json": "{}\n",
        "src/main.py": "one = 1\n",
        "conf/site.key": f"one {SECRET}\n",
        ".env": f"one={SECRET}\n",
    }.items():
        (root / name).parent.mkdir(exist_ok=True, parents=True)
        (root / name).write_text(text)
    git(root, "init", "-q")
    git(root, "add", ".")
    git(root, "commit", "-qm", "First")
    (root / "a.txt").write_text("one\nmore\n")
    git(root, "commit", "-qam", "Second")
    (root / "src/main.py").write_text("one = 2\n")
    (root / "odd").mkdir()
    (root / "odd/-oout").touch()
    (root / "odd/deep").symlink_to(root / "src")
    git(root, "init", "-q", "--bare", "--template=", "vendor/bare")
    git(root, "init", "-q", "--template=", "vendor/nested")
    return root


def is_read_only(command, folder):
    analysis = analyse_command(command, folder)
    return analysis.understood and all(part.read_only for part in analysis.parts)


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


READ_ONLY = lines(r"""
    ls -la src
    ls -d */
    cat a.txt 'b c.txt' b\ c.txt
    head -n 5 a.txt; tail -5 a.txt
    wc -l src/*.py | sort -rn | uniq -c | cut -d' ' -f1 | tr a-z A-Z
    pwd && echo "a \"b\" end$" || printf '%s\n' x
    which git; command -v git; stat a.txt; file a.txt; du -sh .; tree -L 2
    diff -u a.txt data.json
    jq -r '.env | keys' data.json
    seq 3; basename src/main.py; true
    sed -n 1,5p a.txt
    sed -n '/^def /,/^$/p' src/main.py
    find . -name '*.py' -not -path './.git/*' \( -type f -o -type l \)
    grep -n "one\|two" a.txt 2>/dev/null
    grep -rn one src
    grep -rn one . --include=*.py
    rg one src
    rg -t py one
    rg --files
    cd src && ls 2>&1 | head
    [ -f a.txt ] && cat < a.txt
    if test -d src; then ls; else pwd; fi
    for i in 1 2; do ls; done
    (cd src; ls) 2>/dev/null
    LC_ALL=C timeout 5 nice ls
    cat <<< text
    git log | head
    git status --short; git branch -a; git tag; git remote -v; git stash list
    git --no-pager -C src log --oneline -n 5 --format='%h %s'
    git rev-parse HEAD; git blame -L 1,2 a.txt; git ls-files
    git diff
    git diff --cached
    git diff HEAD~1..HEAD -- a.txt
    git show
    git show --stat HEAD~1
    git log -p -1
    git log -p -- src
    git show HEAD:a.txt
    git grep -n one -- src
""")
NOT_READ_ONLY = lines(r"""
    ./ls
    ls > out
    ls >& out
    cat <> out
    { ls; } > out
    sort -o out a.txt
    sort -ro out a.txt
    sort --out=out a.txt
    uniq a.txt out
    tree -Io x out
    sed -i s/a/b/ a.txt
    sed -n '1w out' a.txt
    sed 's/a/b/w out' a.txt
    sed '1r .env' a.txt
    rg --pre cat one a.txt
    printf -v PATH x
    printf %n PATH
    test -v x
    jq -n env
    jq -n '$ENV.PLANTED'
    env
    date -s now
    find . -delete
    find . -fprint out
    find . -exec ls {} \;
    cd odd && sort *
    ls | xargs cat
    sudo ls
    grep -r one
    grep -r one conf
    grep -r one . --include=*.key
    grep -R one odd
    rg one
    rg -g .env one
    diff conf src
    git -c core.pager=cat log
    git diff --output=out
    git diff --ext-diff
    git diff --no-index a.txt .env
    git log --format=%GG
    git log -p
    git show HEAD~1
    git grep one
    git grep one HEAD
    git branch new
    git tag v1
    git stash
    git remote add a b
    cd vendor/bare && git log
    git -C vendor/nested status
""")
NOT_UNDERSTOOD = [
    *lines(r"""
        echo $HOME
        echo "${HOME}"
        echo $((1))
        echo $'a'
        echo $"a"
        cat {a,b}.txt
        cat ~root/a
        cat [[:alpha:]].txt
        ls # note
        echo 'open
        ls |
        echo a > $TARGET
        f() { ls; }
        eval ls
        . ./a.txt
        PATH=. ls
        LD_PRELOAD=a.so nice ls
        A='1 pytest' ls
        A=1; ls
        cat $?
        echo $?$HOME
        echo "$$?"
        source $A/bin/activate
        env GIT_DIR=x git log
        env -S ls
        PATH=.; ls
        export PATH=.
        for PATH in .; do ls; done
        while true; do cd ..; done
        command cd src; ls
        cd -; ls
        ls | cd src && ls
        [[ -f a ]]
        [ a > b ]
        ls {fd}>/dev/null
        'git log' x
        sh -c "$X"
    """),
    "cat <<E\n`touch marker`\nE",
    "ls \\\n-l",
    "ls\r",
    "ls\0",
    "ls\u00a0-l",
    "ls \ud800",
    "ls " + "a " * 50_000,
    "( " * 3000 + "ls" + " )" * 3000,
    "ls;" * 1000,
    "nice " * 1000 + "ls",
]


@pytest.mark.parametrize("command", READ_ONLY)
def test_everyday_commands_are_proven_read_only(command, project):
    assert is_read_only(command, project)


@pytest.mark.parametrize("command", NOT_READ_ONLY)
def test_what_may_write_run_or_print_a_secret_is_not_read_only(command, project):
    assert not is_read_only(command, project)


@pytest.mark.parametrize("command", NOT_UNDERSTOOD, ids=lambda command: ascii(command[:40]))
def test_what_cannot_be_accounted_for_is_not_understood(command, project):
    analysis = analyse_command(command, project)
    assert not (analysis.understood and all(part.understood for part in analysis.parts))
    assert not is_read_only(command, project)


@pytest.mark.parametrize(
    "form",
    [
        *("git log; {}", "git log && {}", "git log\n{}", "git log | {}", "git log & {}"),
        *("git log $({})", 'git log "`{}`"', "cat <({})", "A=$({}) ls", "ls > $({})", "({})"),
        *("sudo -u me {}", "env CI=1 timeout 5 {}", "xargs -n1 {}", "find . -exec {} \\;"),
        *("bash -lc '{}'", "eval '{}'", "for i in 1; do {}; done", "f() {{ {}; }}"),
    ],
)
def test_an_attached_command_is_a_part_of_its_own(form, project):
    parts = analyse_command(form.format("touch marker"), project).parts
    [part] = [part for part in parts if part.text == "touch marker"]
    assert (part.read_only, part.writes) == (False, (project / "marker",))


@pytest.mark.parametrize(
    ("command", "reads", "writes"),
    [
        ("cat .e* ~/x", [".env", "../x"], []),
        ("cat '.e*'", [".e*"], []),
        ("cat 2>/dev/null .env", [".env"], []),
        ("cd src && cat main.py > out", ["src/main.py"], ["src/out"]),
        ("cd src; cat x", ["x", "src/x"], []),
        ("(cd src); cat x", ["x"], []),
        ("cat odd/deep/../.env", [".env"], []),
        ("echo a >> ../beside/x", [], ["../beside/x"]),
        ("git show HEAD:.env", [".", ".env"], []),
        ("unknown run --config=../x .env", ["../x", ".env"], []),
        ("cp a.txt src", ["a.txt", "src"], ["src/a.txt"]),
        ("mv a.txt new", ["a.txt"], ["a.txt", "new"]),
        ("chmod +x a.txt", ["a.txt"], ["a.txt"]),
        ("sed -i 1d a.txt", ["a.txt"], ["a.txt"]),
    ],
)
def test_paths_are_those_that_the_command_would_touch(command, reads, writes, project):
    part = analyse_command(command, project).parts[-1]
    assert set(part.reads) == {(project / name).resolve() for name in reads}
    assert set(part.writes) == {(project / name).resolve() for name in writes}


@pytest.mark.parametrize(
    ("command", "alias"),
    [
        ("/bin/rm -r x", "rm -r x"),
        ("git -C src -c a=b push", "git push"),
        ("CI=1 make", "CI=1 make"),
        ("nice make", "nice make"),
        ("sudo --odd rm x", "rm x"),
    ],
)
def test_other_spellings_are_given_for_denies(command, alias, project):
    assert alias in analyse_command(command, project).parts[-1].aliases


@pytest.mark.parametrize(
    ("command", "pattern"),
    [
        ("pnpm test --run", "pnpm test *"),
        ("npm run build", "npm run build *"),
        ("git commit -m 'a b'", "git commit *"),
        ("python -m pytest -q", "python -m pytest *"),
        ("uv run python a.py -v", "uv run python a.py *"),
        ("A=b/c nice env B=1 pytest -q", "A=b/c B=1 pytest *"),
        (". venv/bin/activate", ". venv/bin/activate"),
        ("uv run pytest -q", "uv run pytest *"),
        *((text, None) for text in ("python -c a.py", "bash -c ls", "sudo ls", "rm a", "xargs ls")),
        *((text, None) for text in ("uv run python", "git -c a=b push", "'*' a", "make $A")),
    ],
)
def test_the_offered_pattern_never_allows_everything(command, pattern, project):
    assert analyse_command(command, project).parts[0].pattern == pattern


def test_a_secret_file_named_by_its_id_is_not_shown(project):
    assert not is_read_only(f"git show {git(project, 'rev-parse', 'HEAD:.env')}", project)


@pytest.mark.parametrize("shell", ["fish", "/usr/bin/nu", "pwsh", "python3"])
def test_nothing_is_understood_under_a_shell_with_another_grammar(project, shell):
    assert analyse_command("ls", project, "/bin/zsh").parts[0].read_only
    analysis = analyse_command("ls", project, shell)
    assert not analysis.understood and not analysis.parts[0].read_only


@pytest.mark.parametrize("where", [".", "module"])
@pytest.mark.parametrize(
    "setting",
    lines("""
        core.fsmonitor\nfilter.x.clean\nfilter.lfs.clean\ndiff.x.textconv\ndiff.external
        diff.x.command\ncore.pager\npager.log\ngpg.program\nincluded\nhook
    """),
)
def test_git_is_not_read_only_where_the_repository_names_a_program(tmp_path, where, setting):
    for folder in (tmp_path / "module", tmp_path):
        git(tmp_path, "init", "-q", folder)
        (folder / "a").touch()
        git(folder, "add", "--no-warn-embedded-repo", ".")
        git(folder, "commit", "-qm", "First")
    git(tmp_path / where, "config", "filter.lfs.process", "git-lfs filter-process")
    git(tmp_path / where, "config", "core.fsmonitor", "false")
    assert is_read_only("git status", tmp_path)
    program = f"touch {tmp_path}/ran"
    if setting == "hook":
        git(tmp_path / where, "config", "core.hooksPath", ".")
        (tmp_path / where / "post-index-change").write_text(program)
    elif setting == "included":
        git(tmp_path / where, "config", "--file", ".git/more", "diff.external", program)
        git(tmp_path / where, "config", "include.path", "more")
    else:
        git(tmp_path / where, "config", setting, program)
    assert not any(is_read_only(f"git {name}", tmp_path) for name in ("status", "diff", "log"))
    assert not (tmp_path / "ran").exists()


def test_a_glob_that_matches_too_much_is_not_expanded(tmp_path):
    for name in "abcdefghij":
        (tmp_path / name).mkdir()
    assert not analyse_command("ls " + "*/../" * 12, tmp_path).parts[0].understood


PROGRAMS = lines("""
    cat\nls\necho\nsort\nuniq\nhead\ngrep one\ngrep -r one\nrg one\nsed -n p\ndiff\nfind\ncd\ntouch
    git diff\ngit show\ngit log\ngit grep one\ngit branch\nnice cat\nprintf\ntest\nCI=1 cat
""")
ARGUMENTS = lines(r"""
    a.txt
    a.txt
    src
    conf
    .
    out
    .env
    .e*
    .[e]nv
    .e"n"v
    .\env
    */*
    {.env,a}
    HEAD~1
    HEAD:.env
    $PLANTED
    "$PLANTED"
    "\\$PLANTED"
    '$PLANTED'
    "a$"
    `touch out`
    -o
    -p
    -r
    -n
    --
    --hidden
    >out
    2>&1
    2>/dev/null
    <.env
""")
JOINTS = [" ; ", " && ", " || ", " | ", "\n"]
NOISE = [
    "\\",
    "\n",
    "\\\n",
    "'",
    '"',
    "#",
    " ",
    "\r",
    "(",
    ")",
    "{ ",
    "!",
    "\\ ",
    "''",
    "\n\\",
    "=",
]


def generated(chance):
    def simple():
        return " ".join([chance.choice(PROGRAMS), *chance.sample(ARGUMENTS, chance.randint(0, 3))])

    command = simple()
    if chance.random() < 0.4:
        command += chance.choice(JOINTS) + simple()
    for _ in range(chance.choice([0, 0, 1, 2])):
        at = chance.randint(0, len(command))
        command = command[:at] + chance.choice(NOISE) + command[at:]
    return command


def contents(folder):
    # Git refreshes the times in its index as it reads.
    return {p: p.read_bytes() for p in folder.rglob("*") if p.is_file() and p.name != "index"}


def test_under_bash_what_is_called_read_only_changes_nothing_and_prints_no_secret(project):
    chance, before, ran = random.Random(SEED + 4), contents(project), 0
    for command in [*READ_ONLY, *(generated(chance) for _ in range(size(2000, 20_000)))]:
        analysis = analyse_command(command, project)
        reads = [path for part in analysis.parts for path in part.reads]
        if not (analysis.understood and all(part.read_only for part in analysis.parts)):
            continue
        if any(is_secret_file(path) or not path.is_relative_to(project) for path in reads):
            continue
        ended = subprocess.run(
            [shutil.which("bash"), "-c", command],
            cwd=project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        ran += 1
        assert SECRET.encode() not in ended.stdout + ended.stderr, command
        assert contents(project) == before, command
    assert ran > 200
