"""The commands of `workspace/executeCommand`, by topic. `dispatch` leads to each."""
