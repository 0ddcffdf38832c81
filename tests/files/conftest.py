import pytest

from tests.files.common import LINES, shell


@pytest.fixture(autouse=True)
def identity(project):
    project.write("../home/.gitconfig", "[user]\nname = u\nemail = u@example.com\n[init]\ndefaultBranch = main\n")


@pytest.fixture
def dirty(project, identity):
    """A repository in the middle of a day's work."""
    for name in ("clean.txt", "edited.txt", "staged.txt", "removed.txt", "sub/deep.txt"):
        project.write(name, LINES)
    project.write(".gitignore", "*.secret\nbuild/\n")
    project.commit_all()
    shell(
        project,
        """
        echo stashed >> clean.txt; git stash -q
        echo "the user's edit" >> edited.txt
        echo "the user's staged edit" >> staged.txt; git add staged.txt
        rm removed.txt
        echo "never committed" > notes.md; chmod 600 notes.md
        echo ignored > my.secret
        """,
    )
    return project
