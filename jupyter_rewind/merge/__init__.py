"""Pure diff and three-way merge of files, cells and variables."""
