"""A session, its context and its changes, as the user is shown them."""
