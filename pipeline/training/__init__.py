"""Training a network on stored features, the model folder that results, and its predictions."""
