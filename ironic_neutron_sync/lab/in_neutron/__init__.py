"""The part of the lab that runs inside Neutron."""
