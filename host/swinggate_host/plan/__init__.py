"""Turns a gateway file into a plan: a small Python module that builds the gateway, and a description of it."""
