"""Specs as data: the model, the strict loader and the expression language."""
