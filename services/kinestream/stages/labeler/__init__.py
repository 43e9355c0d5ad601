"""The labeler gives each step of a path a direction, such as U for up, with a SECoS network."""
