"""The full tier: Neutron's real DHCP agent and dnsmasq, and a PXE client.

``tier`` runs in the driving process, ``in_agent`` inside the DHCP agent, and
``firmware`` in a process with a network namespace of its own.
"""
