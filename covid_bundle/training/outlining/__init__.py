"""Training the outlining network on masks."""
