"""Carrying Neutron's events from the API to the conductors."""
