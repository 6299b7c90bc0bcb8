"""The parts of one step, which `keel.agent.loop` calls in order."""
