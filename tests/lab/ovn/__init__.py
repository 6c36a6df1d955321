"""Real OVN and Open vSwitch under the lab's Neutron. It needs root."""
