"""What is particular to one kind of model, for make_references.py."""
