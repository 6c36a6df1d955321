"""Stands in for the prover; tests/unit and the OVN tier test the real one."""

from ironic_neutron_sync.model import proofs
from ironic_neutron_sync.model import rules

PROVEN = proofs.ProofResult(rules.State.READY)
LATE = proofs.ProofResult(rules.State.PENDING, 'gateway-1 is behind')
SILENT = None
_READ_EVERY = 0.25


class Ovn:
    def __init__(self, clock, neutron):
        self._clock, self._neutron = clock, neutron
        #: By MAC or network name, what each read finds.
        self.findings = {}
        #: For each watch: its ports as Neutron had them then, and its options.
        self.asked = []
        self.watches = set()

    def watch(self, port_ids, options, on_read):
        def read():
            if read in self.watches:
                found = {id_: self._finding(id_) for id_ in port_ids}
                if SILENT not in found.values():
                    on_read(found)
                self._clock.later(_READ_EVERY, read)

        self.asked.append((self._neutron.ports(id=port_ids), options))
        self.watches.add(read)
        self._clock.later(0, read)
        return lambda: self.watches.discard(read)

    def _finding(self, port_id):
        for port in self._neutron.ports(id=[port_id]):
            for key in port['mac_address'], port['network']:
                if key in self.findings:
                    return self.findings[key]
        return PROVEN
