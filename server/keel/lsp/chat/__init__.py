"""What a client with a chat is sent."""
