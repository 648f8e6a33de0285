"""Sends a store's points on to a broker or database."""
