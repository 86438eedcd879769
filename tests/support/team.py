"""A project in a git repository of its own, as a team has it."""

import subprocess

from tests.support.repos import git

LOCK = "pjrt-vendor.lock"


class Team:
    def __init__(self, workspace):
        self.workspace = workspace
        self.git("init", "--quiet", "--initial-branch=main")
        self.git("config", "user.name", "Stand-in")
        self.git("config", "user.email", "stand-in@example.invalid")
        self.git("config", "core.autocrlf", "false")

    def git(self, *args):
        return git(self.workspace.root, *args).decode()

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--no-gpg-sign", "-m", "Change")

    def on_branch(self, name, work):
        """Commit what `work` does on a new branch from main, and stay there."""
        self.git("checkout", "--quiet", "-b", name, "main")
        work()
        self.commit()

    def join(self, how, branch):
        """Merge, rebase or cherry-pick, and give the files in conflict."""
        command = ["git", how, *["--no-edit"] * (how == "merge"), branch]
        subprocess.run(command, cwd=self.workspace.root, capture_output=True)
        return self.git("diff", "--name-only", "--diff-filter=U").split()
