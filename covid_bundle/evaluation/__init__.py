"""How good a model is, how sure we can be of that, and where its threshold belongs."""
