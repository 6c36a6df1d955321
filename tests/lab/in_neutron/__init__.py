"""What the tests add to the lab's Neutron process."""
