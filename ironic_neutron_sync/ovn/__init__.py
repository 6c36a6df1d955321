"""The proof that OVN serves a port's boot file. It needs the [ovn] extra."""
