"""Outlining the lungs and their opacities with a network, without torch."""
