"""HEAD tracking, thread branches and worktrees."""
