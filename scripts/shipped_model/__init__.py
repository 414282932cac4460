"""How the shipped model is made. docs/model.md gives the commands and the reasons."""
