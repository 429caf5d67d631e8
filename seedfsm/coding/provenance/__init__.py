"""Who made each version of a guarded file.

`tracker` is the way in. `activity` records when the agent may have been acting. `refs` notices,
without starting git, that there may be new commits. Each new commit is judged once, by `judge`,
which reads the repository through `commits`, compares versions with `edits`, and keeps its findings
in `record`. All of it is shared by the worktrees of a repository.
"""
