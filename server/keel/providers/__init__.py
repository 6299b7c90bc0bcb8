"""Model providers: the available models, their prices, and an adapter for each wire format."""
